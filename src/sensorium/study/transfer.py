"""Trained clean, met the noise later: the runs at an option's default level, scored at the sweep's other levels."""

from collections.abc import Iterator, Sequence

from sensorium.errors import UserError
from sensorium.study.grid import is_setting
from sensorium.study.spec import Axes
from sensorium.training.side_jobs import EvaluateJob
from sensorium.training.train_job import TrainJob
from sensorium.training.trained import Trained


def transfer_jobs(runs: Sequence[TrainJob], sweep: Axes) -> Iterator[EvaluateJob]:
    for run in runs:
        config, features = run.config, run.config.task.input
        if not config.evaluation.episodes:
            continue
        at_default = [key for key in config.swept if not is_setting(key) and key not in features.changed()]
        for key in at_default:
            feature, _, option = key.rpartition(".")
            for level in sweep[key]:
                other = features.with_option(feature, option, level).deployed()
                if other != features.deployed() and _is_due(run, str(other)):
                    label = f"{run.label} on {other}"
                    yield EvaluateJob(label, run.folder, str(other), {}, config.evaluation.episodes, config.run.cores)


def _is_due(run: TrainJob, text: str) -> bool:
    try:
        return len(Trained(run.folder, text).transfer_scores()) < run.config.evaluation.episodes
    except UserError:
        return False  # The run failed or has lost its weights, or that level changes the input's shape.
