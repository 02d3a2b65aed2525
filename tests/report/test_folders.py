import csv
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from report.synthetic import Synthetic

from sensorium.errors import UserError
from sensorium.report import build_report

pytestmark = pytest.mark.usefixtures("without_drawing")


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_every_kind_of_unfinished_run_is_shown_and_none_counts(study):
    study.cell("gray", [200, 202])
    study.run("gray", 2, 900, status="failed", error="The loss diverged.")
    study.run("gray", 3, 900, status="running")
    study.run("gray", 4, None)
    study.run("gray", 5, 900).record_file.write_text("{")
    study.run("gray", 6, 900).evaluations.path.write_text("step,episode,score\n0,0,oops\n")
    study.run("gray", 7, 900).evaluations.path.unlink()
    study.run("labels", 0, None)
    study.run("gray", 8, 900)
    study.planned.pop()
    report = build_report(study.plan())
    assert "gray, 201 " in report.verdict
    assert "No finished run: labels." in report.verdict
    assert "2 of 9 runs finished (1 failed, 1 unfinished, 2 missing, 3 damaged)" in report.verdict
    assert "The loss diverged." in report.path.read_text(encoding="utf-8")
    statuses = [row["status"] for row in rows(study.path / "tables/unfinished-runs.csv")]
    assert statuses == ["failed", "unfinished", "missing", *["damaged"] * 3, "missing", "not in the plan"]
    assert [row["score"] for row in rows(study.path / "results.csv")] == ["200.0", "202.0"]


def test_a_study_that_has_not_started(study):
    study.run("gray", 0, None)
    study.run("labels", 0, None, swept={"labels.miss": 0.5})
    assert build_report(study.plan()).verdict.count("No verdict: no run has finished.") == 1


def test_a_half_written_evaluation_is_ignored(study):
    run = study.run("gray", 0, [100, 250], status="running")
    with run.evaluations.path.open("a") as file:
        file.write("700000,0,999,50\n700000,1,9")
    build_report(study.plan())
    assert rows(study.path / "tables/runs.csv")[0]["score"] == "250.0"
    assert list(study.path.glob("figures/*curves.png"))


@pytest.mark.parametrize("lost_rows", [1, 2])
def test_a_finished_run_whose_evaluations_stop_early_does_not_count(study, lost_rows):
    study.cell("gray", [200, 202])
    file = study.run("gray", 2, [100, 900, 204]).evaluations.path
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:-lost_rows]))
    report = build_report(study.plan())
    assert "gray, 201 " in report.verdict
    assert "2 of 3 runs finished (1 damaged)" in report.verdict
    assert "runs/2 is damaged. evaluations.csv is cut short" in report.verdict
    assert "at step 300,000 of 600,000. Restore" in report.damaged["runs/2"]


def test_evaluation_turned_off(study):
    study.episodes = 0
    study.cell("gray", [0, 0])
    assert "evaluation was turned off" in build_report(study.plan()).verdict
    assert [row["score"] for row in rows(study.path / "results.csv")] == ["", ""]


def test_a_single_run_needs_only_its_record_and_evaluations(study):
    run = study.run("gray", 0, 250)
    run.floor.path.unlink()
    run.progress.path.write_text("step,train_seconds\n1,broken\n")
    report = build_report(str(run.path))
    assert report.path == run.path / "report.html"
    assert "gray, 250" in report.verdict


def test_loose_runs_pool_only_with_their_like(study):
    first, _ = study.cell("gray", [200, 202])
    study.run("gray", 2, 900, settings={"steps": 50_000})
    shutil.copytree(first.path, study.path / "z-copy")
    hidden = study.run("gray", 3, 900)
    (study.path / ".tuning").mkdir()
    hidden.path.rename(study.path / ".tuning/run")
    text = build_report(study.path).verdict
    assert "maze (ppo, 600k steps, 2 seeds)\n  Final score: gray, 201 " in text
    assert "maze (ppo, 50k steps, 1 seed)" in text
    assert "differ in steps" in text
    assert [row["status"] for row in rows(study.path / "tables/runs.csv")] == ["done", "done", "done", "duplicate"]
    assert [row["duplicate"] for row in rows(study.path / "results.csv")] == ["", "", "", "true"]


def test_a_folder_above_one_study_gives_that_studys_verdict(tmp_path):
    study = Synthetic(tmp_path / "results/study")
    study.cell("gray", [200, 201, 202, None])
    study.cell("labels", [203, 204, 205])
    own = build_report(study.plan(exploratory="it was grown after a look", baseline="gray", margin=25)).verdict
    assert "labels is as good as gray" in own
    assert build_report(tmp_path).verdict == own


def test_different_studies_in_one_folder_are_named_and_keep_their_marks(tmp_path):
    one, other = Synthetic(tmp_path / "one"), Synthetic(tmp_path / "other")
    one.cell("gray", [200, 201, 202, None])
    other.cell("labels", [203, 204, 205])
    one.plan(margin=25), other.plan(exploratory="it was grown after a look", margin=25)
    text = build_report(tmp_path).verdict
    assert "This pools different studies: one and other. Report" in text
    assert "labels is as good as gray" in text
    assert text.endswith("Exploratory: 6 of 7 runs finished (1 missing), and it was grown after a look (other).")
    other.plan(margin=50)
    assert "Their [compare] tables differ, so none is used." in build_report(tmp_path).verdict


def test_shards_are_confirmed_from_a_folder_that_has_the_study(tmp_path):
    shard = Synthetic(tmp_path.resolve() / "shards/1")
    shard.cell("gray", [200, None])
    shutil.copytree(shard.plan(), tmp_path / "shards/2")
    words = shlex.split(build_report(tmp_path / "shards").verdict.splitlines()[-1])
    assert (words[2], words[-1]) == (str(shard.path), f"{shard.path.parent}-confirm")


def test_folders_with_nothing_of_ours(tmp_path):
    with pytest.raises(UserError, match="There is no folder"):
        build_report(tmp_path / "absent")
    with pytest.raises(UserError, match="no study and no run"):
        build_report(tmp_path)
    (tmp_path / "run.json").write_text('{"another": "tool"}')
    with pytest.raises(UserError, match="not written by Sensorium"):
        build_report(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["run.json"]


def test_stale_files_go_and_the_users_stay(study):
    study.cell("gray", [200, 201])
    study.cell("gray", [200, 201], env="arena")
    build_report(study.plan())
    assert list(study.path.glob("*/arena*"))
    mine = study.path / "figures/mine.png"
    mine.touch()
    del study.planned[2:]
    build_report(study.plan())
    assert not list(study.path.glob("*/arena*"))
    assert mine.exists()


def test_the_report_needs_no_training_library():
    check = "import sys, sensorium.report; sys.exit(bool({'torch', 'vizdoom', 'gymnasium'} & sys.modules.keys()))"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize(
    "made_with",
    [
        lambda text: {"code": {"task.py": text}},
        lambda text: {"settings": {"perception.labels": text} if text == "new" else {}},
    ],
    ids=["code", "model"],
)
def test_runs_of_other_code_or_another_model_are_neither_pooled_nor_duplicates(study, made_with):
    study.cell("predicted_labels", [44], **made_with("old"))
    study.cell("predicted_labels", [440, 460], **made_with("new"))
    text = build_report(study.path).verdict
    assert all(words in text for words in (", 450 (", "Runs that differ are never pooled"))
    assert "not counted" not in text


@pytest.mark.parametrize("name", ["results.csv", "report.html"])
def test_a_report_never_replaces_a_file_of_the_users(study, name):
    study.cell("gray", [200])
    (study.path / name).write_text("mine")
    with pytest.raises(UserError, match=f"would overwrite .*{name}"):
        build_report(study.path)
    assert (study.path / name).read_text() == "mine"
    (study.path / name).unlink()
    first = build_report(study.path)
    (study.path / ".report-files").unlink()  # As after cp -r folder/*
    files = set(study.path.glob("*/*"))
    assert build_report(study.path) == first
    assert set(study.path.glob("*/*")) == files


def test_a_table_of_the_users_keeps_its_name(study):
    study.cell("gray", [200])
    (study.path / "tables").mkdir()
    (study.path / "tables/runs.csv").write_text("mine")
    for _ in range(2):
        build_report(study.plan())
    assert (study.path / "tables/runs.csv").read_text() == "mine"
    assert sorted(file.name for file in study.path.glob("tables/runs*.csv")) == ["runs-2.csv", "runs.csv"]


def test_a_table_keeps_its_name_beside_the_users_copy_in_another_format(study):
    study.cell("gray", [200])
    build_report(study.plan())
    (study.path / "tables/runs.xlsx").touch()
    build_report(study.path)
    assert sorted(file.name for file in study.path.glob("tables/runs*")) == ["runs.csv", "runs.tex", "runs.xlsx"]


def test_a_tree_counts_linked_runs_once_and_follows_no_link_out_to_its_surroundings(study, tmp_path):
    linked, moved, _outside = study.cell("gray", [200, 202, 900])
    (tree := tmp_path / "tree").mkdir()
    moved.path.rename(tree / "real")
    for name, target in {"a": linked.path, "b": linked.path, "best": "real", "up": "..", "loop": "loop"}.items():
        (tree / name).symlink_to(target)
    assert "gray, 201 " in build_report(tree).verdict
    assert [row["score"] for row in rows(tree / "results.csv")] == ["200.0", "202.0"]
    assert not (tree / "tables/unfinished-runs.csv").exists()


def test_a_linked_study_keeps_its_plan_and_its_own_links_lead_nowhere(study, tmp_path):
    run = study.cell("gray", [200, 202, None])[0]
    (other := Synthetic(tmp_path / "other")).cell("labels", [900])
    (run.path / "previous").symlink_to(other.plan())
    (tree := tmp_path / "tree").mkdir()
    (tree / "link").symlink_to(study.plan())
    assert "2 of 3 runs finished" in build_report(tree).verdict


def test_a_run_that_cannot_be_read_is_not_called_missing(study, monkeypatch):
    closed = study.cell("gray", [200, 202])[1]

    def refusing(method):  # File modes would not stop root.
        def call(path, *arguments, **options):
            if path == closed.record_file:
                raise PermissionError(13, "Permission denied", str(path))
            return method(path, *arguments, **options)

        return call

    for name in "stat", "open":
        monkeypatch.setattr(Path, name, refusing(getattr(Path, name)))
    assert "is damaged. [Errno 13] Permission denied" in build_report(study.plan()).verdict


@pytest.mark.parametrize(("given", "second", "pooled"), [(0, "mean", True), (1, "zeros", True), (1, "mean", False)])
def test_a_default_that_goes_with_the_release_parts_runs_only_if_one_was_given_another(study, given, second, pooled):
    key = "network.padding"
    study.run("gray", 0, 200, settings={"network.hidden": 64})
    study.run("gray", 1, 202, settings={"network.hidden": 64, key: second}, given=[key] * given)
    assert ("gray, 201 " in build_report(study.plan()).verdict) == pooled
