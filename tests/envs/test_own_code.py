"""Every process of a study must run the same code of the user's, and the code that the user means."""

import dataclasses
import itertools
import os
import sys

import gymnasium
import numpy as np
import pytest

import sensorium
from sensorium import RunError, UserError
from sensorium.envs import registration
from sensorium.storage.run import RunFolder
from sensorium.storage.study import StudyFolder
from sensorium.study.plan import Plan
from sensorium.study.spec import load_spec
from sensorium.training.cluster.bundle import Bundle
from sensorium.training.placing import train_all
from sensorium.training.resolving import resolve, resolve_source

pytestmark = [pytest.mark.usefixtures("forked_workers"), pytest.mark.filterwarnings("ignore:.*Overriding environment")]
TABLE = {"agent": "q_learning", "steps": 8, "cores": 1, "evaluation": {"episodes": 1, "every": 8}}
PAYING = """
import gymnasium, toys, {helper}
class Paying(toys.Constant):
    def __init__(self, **_): ...
    def step(self, action):
        return super().step(action)[0], {helper}.pay(), True, False, {{}}
gymnasium.register("{env}", Paying, kwargs={kwargs})
"""
_seconds = itertools.count(10**9)


@pytest.fixture(autouse=True)
def _own_folder_and_modules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    monkeypatch.setattr("sensorium.envs.imports._projects", {})
    yield
    forget_modules(tmp_path)


def forget_modules(folder):
    for name, module in list(sys.modules.items()):
        parts = getattr(module, "__dict__", {})
        if str(folder) in f"{parts.get('__file__')} {parts.get('__path__')}":  # A namespace package has only a path.
            del sys.modules[name]
    sys.path[:] = [entry for entry in sys.path if not entry.startswith(str(folder))]
    gymnasium.registry.pop("Pay-v0", None)


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    os.utime(file, (next(_seconds),) * 2)  # Python's own cache sees no edit within a second.


def project(folder, pay, env="Pay-v0", file="task.py", helper="params", kwargs="{}"):
    write(folder / f"{helper.replace('.', '/')}.py", f"def pay(): return {pay}")
    write(folder / file, PAYING.format(env=env, helper=helper, kwargs=kwargs))
    return {"imports": [str(folder / file)]}


def pay_of(env):
    with env:
        env.reset(seed=0)
        return env.step(0)[1]


def train(out, settings):
    return sensorium.train("Pay-v0", "bins", out=out, settings=TABLE | settings, quiet=True).score


def study(settings, folder, seeds):
    spec = {"envs": "Pay-v0", "inputs": "bins", "agents": "q_learning", "seeds": seeds}
    spec |= {key: value for key, value in TABLE.items() if key != "agent"} | settings
    return Plan(load_spec(spec, {}), StudyFolder(folder), 1)


def carry_out(plan):
    plan.write()
    return train_all(plan.jobs(plan.configs), 1, None, quiet=True)


def test_two_projects_with_the_same_names_take_turns_in_one_process(tmp_path):
    easy, hard = project(tmp_path / "easy", 1), project(tmp_path / "hard", 100)
    assert [train("one", easy), train("two", hard), train("one", easy)] == [1, 100, 1]
    policy = sensorium.load_policy("one")
    assert pay_of(sensorium.make("Pay-v0", settings=hard)) == 100
    assert pay_of(policy.make_env()) == 1


def test_an_edit_reaches_the_callers_own_process(tmp_path):
    for pay in (1, 2):
        assert pay_of(sensorium.make("Pay-v0", settings=project(tmp_path, pay))) == pay


def test_a_neighbour_is_never_taken_for_another_of_its_name(tmp_path):
    easy, hard = project(tmp_path / "easy", 1), project(tmp_path / "hard", 100, "Hard-v0", "hard.py")
    with pytest.raises(UserError, match=r"hard\.py imports its neighbour params, but .*easy/params\.py"):
        sensorium.make("Hard-v0", settings={"imports": easy["imports"] + hard["imports"]})
    write(tmp_path / "scripts/params.py", "def pay(): return -7")
    sys.path.insert(0, str(tmp_path / "scripts"))
    with pytest.raises(UserError, match=r"scripts/params\.py has that name too"):
        sensorium.make("Hard-v0", settings=hard)


@pytest.mark.parametrize(
    ("file", "helper", "other"),
    [
        ("game/game.py", "game.params", "game/__init__.py"),
        ("game/task.py", "game.game", "game/__init__.py"),
        ("tasks/task.py", "mine.params", "tasks/mine/README"),
        ("original/task.py", "params", "original/params.py"),
    ],
)
def test_its_own_package_a_clone_or_a_copy_is_no_rival(file, helper, other, tmp_path):
    write(tmp_path / other, "def pay(): return 3")
    sys.path.insert(0, str(tmp_path))
    assert pay_of(sensorium.make("Pay-v0", settings=project(tmp_path, 3, file=file, helper=helper))) == 3


def test_a_neighbour_hides_no_library(tmp_path):
    settings = project(tmp_path, 0)
    write(tmp_path / "colorsys.py", "1 / 0")
    write(tmp_path / "params.py", "from colorsys import ONE_THIRD\ndef pay(): return 3 * ONE_THIRD")
    assert pay_of(sensorium.make("Pay-v0", settings=settings)) == 1


@pytest.mark.parametrize("name", ["task.py", "task"])
def test_projects_take_turns_and_are_edited_although_gymnasium_imports_their_class(name, tmp_path):
    def pay_in(folder, pay=None):
        if pay:
            code = PAYING.format(env="World-v0", helper="os", kwargs={})
            write(folder / "world.py", code.replace("os.pay()", pay))
            write(folder / "task.py", "import gymnasium\ngymnasium.register('Pay-v0', 'world:Paying')")
        return pay_of(resolve_source({"env": "Pay-v0", "imports": name}, folder).task(None).build(None))

    assert [pay_in(tmp_path / "a", "1"), pay_in(tmp_path / "b", "2"), pay_in(tmp_path / "a")] == [1, 2, 1]
    write(tmp_path / "a/world.py", (tmp_path / "b/world.py").read_text())
    assert pay_in(tmp_path / "a") == 2


def test_another_project_leaves_what_is_in_use_alone(tmp_path):
    one = project(tmp_path / "one", "__import__('late').PAY")
    write(tmp_path / "one/late.py", "PAY = 1")
    env = sensorium.make("Pay-v0", settings=one)
    assert pay_of(sensorium.make("Pay-v0", settings=project(tmp_path / "two", 2, helper="others"))) == 2
    assert pay_of(env) == 1
    assert type(sensorium.make("Pay-v0", settings=one).env.unwrapped) is type(env.env.unwrapped)


def test_an_argument_may_round_differently_in_each_process():
    def registered(numbers):
        with registration.by_import("file.py"):
            gymnasium.register("Pay-v0", "never:made", kwargs={"mix": numbers, "list": numbers[:5].tolist()})
        return registration.Registration.of("Pay-v0")

    numbers = np.random.default_rng(0).normal(size=40_000)
    assert registered(numbers) == registered(numbers * (1 + 1e-14)) != registered(np.r_[numbers[:5], numbers[:4:-1]])


def test_a_package_beside_the_study_is_found_also_when_its_run_is_opened_elsewhere(tmp_path, monkeypatch):
    project(tmp_path, 5, file="mine/task.py", helper="mine.params")
    (tmp_path / "mine/__init__.py").touch()
    with pytest.raises(UserError, match="named as a module"):
        train("run", {"imports": ["mine/task.py"]})
    assert train("run", {"imports": ["mine.task"]}) == 5
    forget_modules(tmp_path)
    monkeypatch.chdir(tmp_path / "run")
    assert sensorium.evaluate(".", cores=1, quiet=True).score == 5


def test_a_task_that_is_drawn_at_each_import_is_refused(tmp_path):
    settings = project(tmp_path, 1, kwargs="{'map': list(__import__('os').urandom(8))}")
    config = resolve(TABLE | settings | {"env": "Pay-v0", "input": "bins"}, tmp_path, {})
    project(tmp_path, 1, kwargs="{'map': list(__import__('os').urandom(8))}")
    sensorium.make("Pay-v0", settings=settings)
    with pytest.raises(UserError, match="fix the seed"):
        config.source.task("bins")


@pytest.mark.parametrize(("first", "second"), [("10x10", "10x20"), ("/maps/a.txt", "/maps/b.txt")])
def test_a_scripts_registration_is_told_from_a_like_one(first, second, tmp_path):
    gymnasium.register("Pay-v0", lambda **_: gymnasium.make("CartPole-v1"), kwargs={"map": first})
    source = resolve({"env": "Pay-v0"}, tmp_path, {}).source
    gymnasium.spec("Pay-v0").kwargs["map"] = second
    with pytest.raises(UserError, match="registered in another way"):
        source.task(None)


def test_a_run_that_crashed_before_it_learned_starts_over_with_the_mended_code(tmp_path):
    crashing = "3 if next(calls) < 1500 else 1 / 0\nimport itertools; calls = itertools.count()"
    longer = {"steps": 4000, "evaluation": {"episodes": 1, "every": 4000}}
    with pytest.raises(RunError, match="ZeroDivisionError"):
        train("run", project(tmp_path, crashing) | longer)
    assert RunFolder(tmp_path / "run").final("score") == 3
    train("run", project(tmp_path, 4) | longer)
    assert RunFolder(tmp_path / "run").evaluations.read()["score"].tolist() == [4, 4]


def test_an_edit_in_mid_study_trains_nothing_and_can_be_taken_back(tmp_path):
    plan = study(settings := project(tmp_path, 1), tmp_path / "out", seeds=1)
    project(tmp_path, 50)
    [outcome] = carry_out(plan)
    assert (outcome.status, outcome.result[:37]) == ("failed", "params.py has changed since the study")
    project(tmp_path, 1)
    assert [outcome.result for outcome in carry_out(study(settings, tmp_path / "out", seeds=1))] == [1]


@pytest.mark.parametrize("edited", ["params.py", "params/__init__.py"])
def test_a_helper_is_watched_beside_installed_packages_and_as_a_package(edited, tmp_path):
    write(tmp_path / "other-1.dist-info/RECORD", "other.py,,\n")
    carry_out(study(settings := project(tmp_path, 1), tmp_path / "out", seeds=1))
    (tmp_path / "params.py").unlink()
    write(tmp_path / edited, "def pay(): return 50")
    with pytest.raises(UserError, match=r"params\.py has changed"):
        study(settings, tmp_path / "out", seeds=2)


def test_code_moves_for_a_cluster_only_where_it_is_not_in_place(tmp_path):
    settings = project(tmp_path / "task", 1)
    write(tmp_path / "common/far.py", "")
    write(tmp_path / "task/params.py", f"import sys; sys.path.append({str(tmp_path / 'common')!r}); import far")
    config = resolve(TABLE | settings | {"env": "Pay-v0", "input": "bins"}, tmp_path, {})
    bundle = Bundle.of(config)
    assert {file.name for file in bundle.files} >= {"task.py", "params.py", "far.py"}
    assert bundle.unpack(config).source.files == config.source.files
    newer = dataclasses.replace(bundle, files=bundle.files | {tmp_path / "task/params.py": b"# newer"})
    assert not newer.unpack(config).source.files["task.py"].startswith(str(tmp_path))
