"""Keeping new work consistent with the runs that a folder has already."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from sensorium.errors import UserError
from sensorium.settings import Table, flatten
from sensorium.storage.run import IDENTITY, RunRecord
from sensorium.training.config import MACHINE, RunConfig


def kept_settings(earlier: RunRecord) -> Table:
    """What a run settled for itself, and keeps although defaults or the machine change."""
    left_out = {*earlier.given, *IDENTITY, "imports"} - set(MACHINE)
    return {key: value for key, value in flatten(earlier.config) if key not in left_out}


def check_same(config: RunConfig, earlier: RunRecord, where: Path, apart_from: Collection[str] = ()) -> None:
    """Refuse to mix results that were made with other settings, other code or another map."""
    old, new = dict(flatten(earlier.config)), dict(flatten(config.table()))
    # A setting that a later release added counts only if the user sets it.
    keys = [key for key in old | new if (key in old or key in config.given) and key not in apart_from]
    differing = [key for key in keys if old.get(key) != new.get(key) and _bears_on_both(key, old, new)]
    # Another learner or environment brings other defaults, which would bury the cause.
    differing = [key for key in differing if key in IDENTITY] or differing
    changes = [f"{key} was {_shown(old, key)} and is now {_shown(new, key)}" for key in differing]
    changes += [f"{name} has changed" for name in config.edited_since(earlier) if earlier.steps]
    if not changes and earlier.task.map_sha256 != config.task.facts.map_sha256:
        changes = [f"the files of {config.run.env} have changed"]
    if changes:
        raise UserError(
            f"{where} was made with other settings: {'; '.join(changes)}. Restore that, or use a new folder."
        )


def _bears_on_both(key: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """A study may grow by an input that brings its own code or model."""
    if key in ("perception.labels", "perception.depth"):
        return all(key.replace("perception.", "predicted_") in table["input"] for table in (old, new))
    if key.startswith("perception."):
        return all("perception.frames" in table for table in (old, new))
    return key != "imports"


def _shown(values: Mapping[str, Any], key: str) -> str:
    return repr(values[key]) if key in values else "not set"
