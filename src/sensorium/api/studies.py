"""Running studies."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sensorium.api.runs import Options
from sensorium.settings import parse
from sensorium.storage.files import slug
from sensorium.storage.study import StudyFolder
from sensorium.study.plan import Plan
from sensorium.study.running import Study, StudyResult
from sensorium.study.spec import built_in_studies, load_spec
from sensorium.system.cores import usable_cores

Specification = str | Path | Mapping[str, Any]


def run_study(
    spec: Specification,
    out: str | Path | None = None,
    *,
    cores: int | None = None,
    settings: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> StudyResult:
    """Train every run that is not finished yet, and write the report.

    `spec` is a study file, a built-in study's name, a study's folder, or a file's content as a dict. `settings` are
    laid over it. `out` is `results/NAME` by default. A failed run raises nothing, and is in the result's `failures`.
    """
    return _study(spec, out, cores, settings).run(quiet)


def plan_study(
    spec: Specification,
    out: str | Path | None = None,
    *,
    cores: int | None = None,
    settings: Mapping[str, Any] | None = None,
) -> str:
    """Check a study, and describe its grid and its size. Nothing is trained or written."""
    return _study(spec, out, cores, settings).describe()


def _study(spec: Specification, out: str | Path | None, cores: int | None, settings: Mapping[str, Any] | None) -> Study:
    cores = parse(Options, {"cores": cores}).cores or usable_cores()
    loaded = load_spec(spec, settings or {})
    if out is None and not isinstance(spec, Mapping) and str(spec) not in built_in_studies():
        out = spec if Path(spec).expanduser().is_dir() else None
    default = Path("results", loaded.name if loaded.name.strip(".") else slug(loaded.name))
    return Study(Plan(loaded, StudyFolder(Path(out).expanduser() if out else default), cores), cores)
