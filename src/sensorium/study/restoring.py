"""What a study file must get back in order to cover the begun runs that it no longer lists."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from sensorium.settings import Table
from sensorium.storage.study import PlannedRun
from sensorium.study.grid import StudyGrid
from sensorium.study.paths import MODELS, is_file, names, rebased


def restoring(grid: StudyGrid, dropped: Sequence[PlannedRun], earlier: Mapping[str, Any], earlier_base: Path) -> Table:
    """Changes by dotted key. `earlier` is a study file that covered the `dropped` runs."""
    if not dropped:
        return {}
    spec = grid.spec
    changes: Table = {}

    def extend(key: str, listed: Iterable[Any], more: Iterable[Any]) -> None:
        listed = list(listed)
        if added := [value for value in dict.fromkeys(more) if value not in listed]:
            changes[key] = listed + added

    def as_written(key: str) -> dict[str, str]:
        """Each earlier entry, by the name that a run has for it."""
        files = {name: rebased(name, earlier_base, spec.base) for name in names(earlier, key) if is_file(key, name)}
        return {Path(name).name if name in files else name: files.get(name, name) for name in names(earlier, key)}

    envs = as_written("envs")
    extend("envs", spec.grid.envs, (envs.get(run.env, run.env) for run in dropped if run.env not in grid.inputs))
    # Without `inputs`, an environment that comes back brings its own default.
    inputs = [run.input for run in dropped if spec.grid.inputs or "inputs" in earlier]
    extend("inputs", next(iter(grid.inputs.values())), inputs)
    extend("agents", grid.agents, (run.agent for run in dropped))
    extend("seeds", spec.grid.seeds, (run.seed for run in dropped))
    for key in spec.sweep:
        levels = dict.fromkeys(cell.swept[key] for cell in grid.cells if key in cell.swept)
        extend(f"sweep.{key}", levels, (run.swept[key] for run in dropped if key in run.swept))

    # An input or an environment may have left together with the code or the model that it needs.
    imports = names(spec.table, "imports")
    present = {Path(name).name for name in imports}
    extend("imports", imports, (text for name, text in as_written("imports").items() if name not in present))
    for key, value in earlier.get("perception", {}).items():
        if key not in spec.table.get("perception", {}):
            changes[f"perception.{key}"] = rebased(value, earlier_base, spec.base) if key in MODELS and value else value
    return changes
