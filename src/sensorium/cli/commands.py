"""The commands. Each calls the public function that does the same."""

import gc
import json
import textwrap
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import sensorium
from sensorium.errors import RunError, UserError

app = typer.Typer(
    help="Find out what your reinforcement-learning agent should see.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Env = Annotated[str, Option(help="A Doom scenario, the path of a .cfg file, or a Gymnasium id.")]
Run = Annotated[Path, Argument(help="The folder of a finished run.")]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting of the study file, such as ppo.epochs=1.")
]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Train on this Ray cluster: HOST:PORT, or auto.")]
OtherInput = Annotated[str | None, Option(help="Other options than in training, such as labels:miss=0.3.")]

_REMARKS = {"agents": ", with basic defaults. Each kind of environment changes some, and run.json holds a run's."}


@app.command()
def study(
    spec: Annotated[str, Argument(help="A TOML file, a built-in study, or a study's folder.")],
    out: Annotated[Path | None, Option(help="The study's folder.  [default: results/NAME]")] = None,
    cores: Annotated[int | None, Option(help="Cores to use in all.  [default: all]")] = None,
    changes: Changes = None,
    ray: Ray = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Train only slice I of N, from 1.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only print the grid, and estimate time and memory.")] = False,
) -> None:
    """Train a study's runs and write its report. Run again, it goes on where it stopped."""
    options: dict[str, Any] = {"cores": cores, "ray": ray, "shard": shard, "settings": _settings(changes)}
    if dry_run:
        print(sensorium.plan_study(spec, out, **options), flush=True)
        print(sensorium.estimate_study(spec, out, **options))
        return
    result = sensorium.run_study(spec, out, **options)
    print(f"{result.verdict}\n\nReport: {result.report.absolute()}")
    if result.failures:
        raise RunError(
            f"{len(result.failures)} of the runs. The report gives the cause, and log.txt a crash's details."
        )


@app.command()
def train(
    env: Env,
    out: Annotated[Path, Option(help="The run's folder.")],
    input: Annotated[str | None, Option(help="Such as gray+labels.  [default: gray, or raw outside Doom]")] = None,
    agent: Annotated[str | None, Option(help="The learner.  [default: ppo]")] = None,
    steps: Annotated[str | None, Option(help="Agent decisions in all.  [default: 1M]")] = None,
    seed: Annotated[int | None, Option(help="[default: 0]")] = None,
    cores: Annotated[int | None, Option(help="[default: as many as help]")] = None,
    device: Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    ray: Ray = None,
    changes: Changes = None,
) -> None:
    """Train one run. Run again, it goes on where it stopped."""
    run = sensorium.train(
        env,
        input,
        out=out,
        agent=agent,
        steps=steps,
        seed=seed,
        cores=cores,
        device=device,
        ray=ray,
        settings=_settings(changes),
    )
    score = "" if run.score is None else f"Score {run.score:.4g}. "
    rate = run.steps / max(run.train_seconds, 0.001)
    print(f"{score}{run.steps:,} steps in {run.train_seconds:.1f} s ({rate:,.0f} a second). Run: {run.folder}")


@app.command()
def evaluate(
    run: Run,
    episodes: Annotated[str | None, Option(help="[default: as in training]")] = None,
    input: OtherInput = None,
    cores: Annotated[int | None, Option(help="[default: all]")] = None,
    changes: Changes = None,
    as_json: Annotated[bool, Option("--json", help="Print the mean and every score as JSON.")] = False,
) -> None:
    """Score a trained agent."""
    result = sensorium.evaluate(run, episodes, input, cores=cores, settings=_settings(changes))
    scores = result.scores
    if as_json:
        print(json.dumps({"score": result.score, "scores": scores, "input": result.input, "episodes": result.episodes}))
    else:
        print(f"Score {result.score:.4g} over {len(scores)} episodes (from {min(scores):.4g} to {max(scores):.4g}).")


@app.command()
def report(folder: Annotated[Path, Argument(help="A study's folder, or any folder of runs.")]) -> None:
    """Rebuild the report, also of a study that is still running."""
    result = sensorium.build_report(folder)
    print(f"{result.verdict}\n\nReport: {result.path.absolute()}")


@app.command()
def look(
    env: Env,
    out: Annotated[Path, Option(help="A .png file.")],
    input: Annotated[list[str] | None, Option(help="Give it again for more inputs.")] = None,
    seed: Annotated[int | None, Option(help="The episode.")] = None,
    step: Annotated[int | None, Option(help="Random steps before the picture.")] = None,
    changes: Changes = None,
) -> None:
    """Draw inputs side by side, as the network gets them."""
    print(sensorium.look(env, input, out=out, seed=seed, step=step, settings=_settings(changes)))


@app.command()
def watch(
    run: Run,
    out: Annotated[Path, Option(help="A .mp4 or .gif file.")],
    episode: Annotated[int, Option(help="Which of the evaluation episodes.")] = 0,
    input: OtherInput = None,
    changes: Changes = None,
) -> None:
    """Film an episode: the game beside the agent's inputs."""
    score = sensorium.watch(run, out, episode=episode, input=input, settings=_settings(changes))
    print(f"{'The episode outlasts the film' if score is None else f'Score {score:.4g}'}. Film: {out}")


@app.command()
def perceive(
    env: Env,
    out: Annotated[Path, Option(help="The model's .safetensors file.")],
    target: Annotated[str, Option(help="labels or depth.")] = "labels",
    seed: int = 0,
    changes: Changes = None,
) -> None:
    """Train a small network to predict labels or depth from gray."""
    print(f"Predicts {sensorium.perceive(env, target, out=out, seed=seed, settings=_settings(changes))}.\nModel: {out}")


@app.command("list")
def list_choices() -> None:
    """List environments, inputs with their options, agents and built-in studies."""
    meanings: dict[tuple[str, str], list[str]] = {}
    for section, entries in sensorium.catalog().items():
        print(section.capitalize() + _REMARKS.get(section, ""))
        width = max(map(len, entries)) + 4
        for name, entry in entries.items():
            print(_wrapped(f"  {name}".ljust(width), entry.summary))
            if entry.options:
                shown = (key if o.default is None else f"{key}={o.default}" for key, o in entry.options.items())
                print(_wrapped(" " * width, " ".join(shown)))
            for key, option in entry.options.items():
                if option.meaning:
                    meanings.setdefault((key, option.meaning), []).append(name)
        print()
    print("Options of inputs, written as in gray+labels:miss=0.3,delay=2")
    keys = [key for key, _ in meanings]
    for (key, meaning), names in sorted(meanings.items()):
        print(_wrapped(f"  {key}".ljust(12), f"{', '.join(names)}: {meaning}" if keys.count(key) > 1 else meaning))
    gc.freeze()  # It spares the exit a fifth of the time. After a user's code, it would leave their files unflushed.


def _wrapped(start: str, text: str) -> str:
    return textwrap.fill(text, 110, initial_indent=start, subsequent_indent=" " * len(start))


def _settings(changes: list[str] | None) -> dict[str, Any]:
    settings = {}
    for change in changes or ():
        key, equals, text = (part.strip() for part in change.partition("="))
        if not (key and equals):
            raise UserError(f"--set takes KEY=VALUE, such as ppo.epochs=1, and {change!r} is not that.")
        try:
            settings[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key] = text
    return settings
