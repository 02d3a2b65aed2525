"""Check studies and Gorila on a real Ray cluster of two nodes that have no folder in common.

Each node has its own network, processes and scratch folder. Their only link is to each other, so nothing that Ray
tries can leave this machine, and nothing outlives the script. It needs util-linux and `ip`.
"""

import argparse
import contextlib
import csv
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from sensorium.storage.run import RunFolder

EXAMPLES = Path(__file__).absolute().parents[1] / "examples"
HEAD, WORKER, ADDRESS = "10.77.0.1", "10.77.0.2", "10.77.0.1:6379"
OWN_WORLD = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
ENDS_WITH_ME = ["setpriv", "--pdeathsig=KILL"]
RAY = [sys.executable, "-m", "ray.scripts.scripts", "start", "--disable-usage-stats", "--object-store-memory=200000000"]
SPEC = """
envs = ["maps/room.cfg"]
imports = ["own.py"]
inputs = ["paced"]
agents = {agents}
seeds = {seeds}
steps = {steps}
evaluation = {{ every = {every}, episodes = 2 }}
doom = {{ buttons = ["MOVE_FORWARD", "TURN_LEFT"], reward = {{ HEALTH = 1 }}, score = {{ ITEMCOUNT = 1 }} }}
ppo = {{ envs = 4 }}
dqn = {{ envs = 2, rollout = 32, warm_up = 200, batch = 32, priority = 0.5 }}
"""
# On the worker node, a run waits after its first checkpoint past step 0, so that it cannot end before it is killed.
OWN_CODE = """
import glob, os, time, edges

class Paced(edges.Edges):
    name = "paced"

    def observe(self, frame, chance):
        while (sign := os.environ.get("WAIT_AT")) and glob.glob(sign):
            time.sleep(1)
        return super().observe(frame, chance)
"""


def run(*words):
    subprocess.run(list(map(str, words)), check=True, stdout=subprocess.DEVNULL)


def sensorium(*words):
    return subprocess.Popen([sys.executable, "-m", "sensorium", *map(str, words)], stdout=subprocess.DEVNULL)


def finish(command):
    require(command.wait() == 0, f"{command.args} failed")


def timed(*words):
    began = time.monotonic()
    finish(sensorium(*words))
    return time.monotonic() - began


def require(condition, fault):
    if not condition:
        sys.exit(f"FAILED: {fault}.")


def wait_for(condition, command):
    deadline = time.monotonic() + 600
    while not condition():
        require(time.monotonic() < deadline, "it waited in vain")
        require(command.poll() is None, f"{command.args} ended before it could be disturbed")
        time.sleep(0.05)


def start_cluster(scratch, cores, wait_at=""):
    """Gives the process whose end is the worker node's."""
    hide = f"cd / && mount -t tmpfs none {scratch} && mount -t tmpfs none /dev/shm && read go"
    link = f"ip link set lo up && ip address add {WORKER}/24 dev worker && ip link set worker up"
    join = [*RAY, f"--address={ADDRESS}", f"--node-ip-address={WORKER}", f"--num-cpus={cores}", "--block"]
    node = subprocess.Popen(
        [*OWN_WORLD, "sh", "-c", f'echo && {hide} && {link} && exec "$@" >/dev/null', "sh", *join],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        env=os.environ | {"WAIT_AT": wait_at},
    )
    node.stdout.readline()
    run("ip", "link", "set", "worker", "netns", node.pid)
    head = ["--head", f"--node-ip-address={HEAD}", f"--num-cpus={cores}", "--include-dashboard=false"]
    subprocess.run([*RAY, *head], check=True, stdout=subprocess.DEVNULL, cwd="/")
    node.stdin.write(b"\n")
    wait_for(lambda: sum("raylet" in process.name() for process in family(node)) == 1, node)
    time.sleep(2)
    return node


def family(process):
    with contextlib.suppress(psutil.Error):
        return [child for child in psutil.Process(process.pid).children(recursive=True) if child.is_running()]
    return []


def titled(processes, words):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            found += [process] * (words in " ".join(process.cmdline()))
    return found


def results(folder):
    files = [*folder.rglob("policy.safetensors"), *folder.rglob("evaluations.csv")]
    return {file.parts[file.parts.index("runs") :]: file.read_bytes() for file in files}


def has_sent_a_checkpoint(node, scratch):
    """Whether the study's folder has one, from after step 0, of the run that the node is at."""
    with contextlib.suppress(OSError):
        for record in Path(f"/proc/{node.pid}/root{scratch}").glob("sensorium-*/run/run.json"):
            config = json.loads(record.read_text())["config"]
            return any(Path("broken").glob(f"runs/*/*/{config['agent']}/seed-{config['seed']}/checkpoint-[1-9]*"))
    return False


def check_ctrl_c(scratch, node):
    endless = ["--set=steps=100M", "--set=evaluation.every=100M"]
    study = sensorium("study", "study.toml", "--out=stopped", f"--ray={ADDRESS}", *endless)
    wait_for(lambda: len(list(Path("stopped").rglob("checkpoint-0*"))) == 2, study)
    study.send_signal(signal.SIGINT)
    require(study.wait() == 130, "Ctrl-C did not stop the study in order")
    logs = "".join(file.read_text() for file in Path("stopped").rglob("log.txt"))
    require(logs.count("Stopped and saved") == 2, "what was saved at Ctrl-C did not come back")
    wait_for(lambda: not list(Path(f"/proc/{node.pid}/root{scratch}").glob("sensorium-*")), node)


def check_study(scratch, args):
    shutil.copytree(EXAMPLES / "own_map", "maps")
    shutil.copy(EXAMPLES / "own_feature/edges.py", ".")
    Path("own.py").write_text(OWN_CODE)
    Path("study.toml").write_text(SPEC.format(every=args.steps // args.evaluations, **vars(args)))
    local = timed("study", "study.toml", "--out=local", "--cores=2")
    expected = results(Path("local"))
    require(len(expected) == 2 * args.seeds * len(args.agents), "the local study lacks results")
    node = start_cluster(
        scratch, cores=1, wait_at="" if args.overhead else f"{scratch}/sensorium-*/run/checkpoint-[1-9]*"
    )
    if args.overhead:
        remote = timed("study", "study.toml", "--out=calm", f"--ray={ADDRESS}")
        require(results(Path("calm")) == expected, "the cluster's results differ")
        print(f"One machine: {local:.0f} s. Two nodes: {remote:.0f} s ({remote / local - 1:+.1%}).", flush=True)
        return

    check_ctrl_c(scratch, node)
    study = sensorium("study", "study.toml", "--out=broken", f"--ray={ADDRESS}")
    wait_for(lambda: has_sent_a_checkpoint(node, scratch), study)
    node.kill()
    finish(study)
    logs = "".join(file.read_text() for file in Path("broken").rglob("log.txt"))
    require("was lost" in logs and "Resuming at step" in logs, "no run went on from a checkpoint")
    require(results(Path("broken")) == expected, "the results differ after the loss of a node")
    require(not list(Path("broken").rglob("checkpoint*")), "checkpoints were left")
    finish(sensorium("evaluate", next(Path("broken").rglob("run.json")).parent))
    print(f"With the worker node killed, all {len(expected)} files equal the local study's.", flush=True)


def check_gorila(scratch, args):
    where = [f"--ray={ADDRESS}"] if args.on_cluster and start_cluster(scratch, cores=2) else []
    options = [f"--env={args.env}", f"--steps={args.steps}", f"--seed={args.seed}", *where, *args.options]
    command = sensorium("train", "--agent=gorila", "--out=run", *options)
    wait_for(lambda: max(RunFolder(Path("run")).progress.read().get("step", [0])) > 0.3 * args.steps, command)
    if not where:
        addresses = {c.laddr.ip for c in psutil.net_connections("inet") if c.status == psutil.CONN_LISTEN}
        require(addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}, f"Ray listens on {addresses}")
    titled(psutil.process_iter(), "ray::Playing")[0].send_signal(signal.SIGKILL)
    finish(command)
    log, record = Path("run/log.txt").read_text(), json.loads(Path("run/run.json").read_text())
    require("A new one takes its place" in log and "Starting again" not in log, "the actor was not replaced")
    require(record["steps"] == args.steps, "the budget was not spent exactly")
    with Path("run/evaluations.csv").open() as file:
        scores = [float(row["score"]) for row in csv.DictReader(file) if int(row["step"]) == args.steps]
    print(f"With an actor killed: score {sum(scores) / len(scores):.4g}, {record['train_seconds']:.0f} s of training.")
    require(sum(scores) / len(scores) >= args.score, f"the score is under {args.score}")
    require(where or not titled(psutil.process_iter(), "raylet"), "Ray is still running")


def inside(args):
    scratch = Path(args.scratch)
    run("mount", "-t", "tmpfs", "none", "/dev/shm")
    run("ip", "link", "set", "lo", "up")
    run("ip", "link", "add", "name", "head", "type", "veth", "peer", "name", "worker")
    run("ip", "address", "add", f"{HEAD}/24", "dev", "head")
    run("ip", "link", "set", "head", "up")
    run("ip", "address", "add", f"{HEAD}/32", "dev", "lo")  # The link goes when the worker node does.
    os.environ |= {"TMPDIR": str(scratch), "RAY_TMPDIR": str(scratch), "RAY_USAGE_STATS_ENABLED": "0"}
    os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    os.chdir(scratch)
    try:
        {"study": check_study, "gorila": check_gorila}[args.check](scratch, args)
    except SystemExit:
        for log in [*scratch.glob("run/log.txt"), *scratch.glob("*/runs/**/log.txt")]:
            print(log, log.read_text()[-3000:], sep="\n")
        raise


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scratch", help=argparse.SUPPRESS)
    checks = parser.add_subparsers(dest="check", required=True)
    study = checks.add_parser("study", help="a study equals the local one, though the worker node is killed")
    study.add_argument("--agents", nargs="+", default=["ppo", "dqn"])
    study.add_argument("--seeds", type=int, default=1)
    study.add_argument("--steps", type=int, default=20_000)
    study.add_argument("--evaluations", type=int, default=10)
    study.add_argument("--overhead", action="store_true", help="instead, time an undisturbed study on the cluster")
    gorila = checks.add_parser("gorila", help="a run reaches its score, though an actor is killed")
    gorila.add_argument("--env", default="CartPole-v1")
    gorila.add_argument("--steps", type=int, default=200_000)
    gorila.add_argument("--seed", type=int, default=0)
    gorila.add_argument("--score", type=float, default=475)
    gorila.add_argument("--on-cluster", action="store_true", help="on the two nodes, not on a Ray of its own")
    gorila.add_argument("options", nargs="*", help="for `sensorium train`, after --")
    args = parser.parse_args()
    if args.scratch:
        inside(args)
    else:
        # Ray's sockets need a short path.
        with tempfile.TemporaryDirectory(prefix="", dir="/tmp") as scratch:
            again = [sys.executable, __file__, f"--scratch={scratch}", *sys.argv[1:]]
            sys.exit(subprocess.run([*ENDS_WITH_ME, *OWN_WORLD, "--map-root-user", *again]).returncode)
