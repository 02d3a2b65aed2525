import re

import pytest
from helpers import HEALTH

import sensorium
from sensorium import UserError
from sensorium.storage.study import StudyFolder
from sensorium.study.known import built_in_studies
from sensorium.study.plan import Plan
from sensorium.study.spec import load_spec

PLAIN = f'# Café\nenvs = ["{HEALTH}"]\ninputs = ["gray", "gray+labels"]\nseeds = 2\nsteps = "1M"\n\n[ppo]\nepochs = 3\n'


@pytest.fixture
def plan(tmp_path):
    def _plan(content, cores=2, **changes):
        file = tmp_path / "study.toml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Plan(load_spec(file, changes), StudyFolder(tmp_path / "out"), cores)

    return _plan


def tables(plan):
    return [job.config.table() for job in plan.jobs(plan.configs)]


@pytest.mark.parametrize(
    "content",
    [
        *(PLAIN.encode(encoding) for encoding in ("utf-8-sig", "utf-16")),
        *(PLAIN.replace("\n", ending) for ending in ("\r\n", "\r")),
        *(PLAIN.replace('"1M"', steps) for steps in ("1000000", "1_000_000", "1e6", '"1000k"', '"1,000,000"', '"1 m"')),
        PLAIN.replace(" = ", "\N{NO-BREAK SPACE}= "),
        PLAIN.replace("gray+labels", "Labels + Gray").replace(HEALTH, HEALTH.upper()),
        PLAIN.replace("seeds = 2", "seeds = [0, 1]"),
        PLAIN + "[evaluation]\nactions = 'Sample'",
        PLAIN.replace("[ppo]\nepochs", "ppo.epochs"),
        PLAIN.replace(f'["{HEALTH}"]', f'"{HEALTH}"'),
    ],
)
def test_a_file_as_people_save_it_means_the_same(plan, content):
    found = tables(plan(content))
    assert found == tables(plan(PLAIN))
    assert (len(found), found[0]["steps"], found[0]["ppo"]["epochs"]) == (4, 10**6, 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN.replace("seeds", "seed"), "Did you mean 'seeds'"),
        (PLAIN.replace("epochs", "epoch"), "Did you mean 'ppo.epochs'"),
        (PLAIN.replace("[ppo]\n", ""), "Did you mean 'ppo.epochs'"),
        (PLAIN.replace('"1M"', "1M"), "Text needs quotes"),
        (PLAIN.replace('"1M"', "“1M”"), "left double quotation mark"),
        (PLAIN.replace('"1M"', '"1.000"'), "thousands or decimals"),
        (PLAIN.replace('"1M"', "1.5"), "steps cannot be 1.5"),
        (PLAIN.replace("3", "true"), "ppo.epochs cannot be True"),
        (PLAIN.encode("cp1252"), "Save it as UTF-8"),
        (PLAIN.replace('"gray"', '"labels+gray"'), "'gray+labels' more than once"),
        (PLAIN.replace("seeds = 2", "seeds = [1, 1]"), "seeds has 1 more than once"),
        (PLAIN.replace("seeds = 2", "seeds = 6000"), "the limit is 10,000"),
        (PLAIN + "envs = 5000", "less than or equal to 1024"),
        (PLAIN + "envs = 1000\nrollout = '10M'", "GB of memory"),
        (PLAIN + "[evaluation]\nevery = 1", "the limit is 10,000"),
        (PLAIN + "[compare]\nbaseline = 'depth'", "not among the inputs"),
        (PLAIN + "[compare]\nbaseline = 'ppo'", "the study compares inputs"),
        (PLAIN + "[compare]\nbaseline = 'dqn'", "not among the agents"),
        (PLAIN + "[compare]\nmetric = 'lenght'", "Did you mean 'length'"),
        (PLAIN + "[sweep]\n'labels.mis' = [0, 1]", "Did you mean 'labels.miss'"),
        (PLAIN + "[sweep]\n'labels.miss' = [0, 2]", "labels.miss cannot be 2"),
        (PLAIN + "[sweep]\n'labels.miss' = 0.5", "must be a list"),
        (PLAIN + "[sweep]\n'ppo.epochs' = [1, 2]", "Remove one of the two"),
        (PLAIN + "#" * 2**20, "larger than 1 MB"),
        ("", "envs is missing"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_mistake_is_named_and_nothing_is_written(plan, content, message, tmp_path):
    with pytest.raises(UserError, match=re.escape(message)):
        plan(content)
    assert not (tmp_path / "out").exists()


def test_the_2017_study_is_the_protocol_and_its_cells_differ_only_in_input(tmp_path):
    study = Plan(load_spec("kanervisto2017", {}), StudyFolder(tmp_path), 2)
    runs = tables(study)
    assert [run["seed"] for run in runs] == [seed for seed in range(5) for _ in range(14)]
    rest = [{key: value for key, value in run.items() if key not in ("env", "input", "seed")} for run in runs]
    assert rest == [rest[0]] * 70
    assert (rest[0]["steps"], rest[0]["evaluation"]["every"], rest[0]["evaluation"]["episodes"]) == (32e6, 640e3, 200)
    by_default = tables(Plan(load_spec({"envs": HEALTH, "agents": "ga3c"}, {}), StudyFolder(tmp_path), 2))[0]
    assert (by_default["ga3c"], by_default["network"]) == (rest[0]["ga3c"], rest[0]["network"])


@pytest.mark.parametrize("name", built_in_studies())
def test_a_dry_run_prints_the_grid_and_writes_nothing(name, tmp_path):
    assert re.search(r"\d+ cells × \d+ seeds = \d+ runs", sensorium.plan_study(name, tmp_path / "out"))
    assert not (tmp_path / "out").exists()


def test_a_sweep_multiplies_only_the_cells_that_it_applies_to(plan):
    study = plan(PLAIN + "[sweep]\n'labels.miss' = [0, 0.5]\n'ga3c.batch' = [16, '32']", agents=["ppo", "ga3c"])
    cells = [(config.run.input, config.run.agent, *config.swept.values()) for config in study.configs]
    assert [cell for cell in cells if cell[1] == "ppo"] == [
        ("gray", "ppo"),
        ("gray+labels", "ppo", 0),
        ("gray+labels:miss=0.5", "ppo", 0.5),
    ]
    assert len(cells) == 9
    assert cells[-1] == ("gray+labels:miss=0.5", "ga3c", 32, 0.5)


def test_with_one_input_a_learner_can_be_the_baseline(plan):
    assert plan(PLAIN, inputs="gray", agents=["a2c", "ppo"], compare={"baseline": "PPO"}).compare.baseline == "ppo"


def test_spare_cores_go_to_the_runs_and_the_study_keeps_that(plan):
    first = plan(PLAIN, cores=8)
    assert {run["cores"] for run in tables(first)} == {2}
    first.write()
    assert {run["cores"] for run in tables(plan(PLAIN, cores=1, seeds=9, inputs=["depth"]))} == {2}
