"""Running studies."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypedDict, Unpack

from pydantic import Field

from sensorium.api.runs import Options
from sensorium.errors import UserError
from sensorium.settings import parse
from sensorium.storage.files import slug
from sensorium.storage.study import StudyFolder
from sensorium.study.known import built_in_studies
from sensorium.study.plan import OvertakenError, Plan
from sensorium.study.running import Study, StudyResult
from sensorium.study.shard import Shard
from sensorium.study.spec import load_spec
from sensorium.system.cluster import joined
from sensorium.system.cores import usable_cores

Specification = str | Path | Mapping[str, Any]


class _Supposed(Options):
    """A plan may be for more cores than one machine has."""

    cores: int | None = Field(default=None, ge=1, le=10**6)


class StudyOptions(TypedDict, total=False):
    cores: int | None
    """In all, on this machine."""
    ray: str | None
    """The address of a Ray cluster to train on."""
    shard: str | None
    """Such as "2/8": train only that slice of the runs."""
    settings: Mapping[str, Any] | None
    """Laid over the study's file."""


def run_study(
    spec: Specification, out: str | Path | None = None, *, quiet: bool = False, **options: Unpack[StudyOptions]
) -> StudyResult:
    """Train every run that is not finished yet, and write the report.

    `spec` is a study file, a built-in study's name, a study's folder, or a file's content as a dict. `out` is
    `results/NAME` by default. A failed run raises nothing, and is in the result's `failures`.
    """
    # Shards start together, perhaps on unlike machines. The first to write its plan settles what all of them keep.
    with contextlib.suppress(OvertakenError), _study(spec, out, False, **options) as study:
        return study.run(quiet)
    with _study(spec, out, False, **options) as study:
        return study.run(quiet)


def plan_study(spec: Specification, out: str | Path | None = None, **options: Unpack[StudyOptions]) -> str:
    """Check a study, and describe its grid and its size. Nothing is trained or written."""
    with _study(spec, out, True, **options) as study:
        return study.describe()


def estimate_study(spec: Specification, out: str | Path | None = None, **options: Unpack[StudyOptions]) -> str:
    """Train up to six cells for a few seconds each, and say what the rest of the study takes. Nothing is written."""
    with _study(spec, out, True, **options) as study:
        return study.estimate()


@contextlib.contextmanager
def _study(
    spec: Specification,
    out: str | Path | None,
    supposed: bool,
    cores: int | None = None,
    ray: str | None = None,
    shard: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Iterator[Study]:
    part, loaded = Shard.parse(shard), load_spec(spec, settings or {})
    cores = parse(_Supposed if supposed else Options, {"cores": cores}).cores
    if cores and ray is not None:
        raise UserError("With a cluster, Ray shares out the cores. The setting `cores` gives those of one run.")
    if out is None and not isinstance(spec, Mapping) and str(spec) not in built_in_studies():
        out = spec if Path(spec).expanduser().is_dir() else None
    default = Path("results", loaded.name if loaded.name.strip(".") else slug(loaded.name))
    folder = StudyFolder(Path(out).expanduser() if out else default)
    with joined(ray) as cluster:
        cores = cluster.cores if cluster else cores or usable_cores()
        plan = Plan(loaded, folder, cores, cluster)
        if not out and loaded.name == "study":
            _check_related(plan)
        yield Study(plan, cores, cluster, part)


def _check_related(plan: Plan) -> None:
    """Many files are named study.toml, and each dict is named so too."""
    envs = dict.fromkeys(run.env for run in plan.earlier.runs) if plan.earlier else {}
    if envs and envs.keys().isdisjoint(plan.grid.inputs):
        raise UserError(
            f"{plan.folder.path} holds a study of {', '.join(envs)}. Name another folder with --out, "
            "or that one to add to its study."
        )
