"""From a folder of runs to the page, its files and the verdict."""

from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from sensorium.errors import UserError
from sensorium.report import study_tables
from sensorium.report.cautions import Exploratory, damaged_runs, exploratory, provenance_warnings, several_studies
from sensorium.report.cells import make_cells, unequal_settings, unfair_settings
from sensorium.report.comparison import compare_cells, unmet_requests
from sensorium.report.evidence import read_evidence
from sensorium.report.exports import Exports
from sensorium.report.sections import Section, make_section, table_block
from sensorium.report.style import Palette
from sensorium.report.toml import toml
from sensorium.report.wording import printable
from sensorium.storage.files import write_atomically
from sensorium.storage.study import StudyFolder

_TEMPLATES = Environment(
    loader=PackageLoader("sensorium.report", "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Report:
    path: Path
    """The page."""
    verdict: str
    """A few lines of plain text for each environment."""
    damaged: dict[str, str] = field(default_factory=dict)
    """For each run that ended but cannot count, by its folder within the report's: why, and how to mend it."""


def build_report(folder: str | Path) -> Report:
    """Write `report.html`, `results.csv`, `figures/` and `tables/` into a study, a tree of runs or one run."""
    evidence = read_evidence(Path(folder))
    exports = Exports(files := StudyFolder(evidence.folder))
    is_ours = exports.earlier or files.record_file.exists()
    for file in files.results_file, files.report_file:
        if file.exists() and not is_ours:
            raise UserError(f"The report would overwrite {file}. Move that, or name a folder with only the runs.")
    cells = make_cells(evidence)
    comparisons = compare_cells(cells, evidence.compare)
    palette = Palette(cell.input for cell in cells)
    sections = [make_section(comparison, palette, exports) for comparison in comparisons]
    warnings = [*several_studies(evidence), *unfair_settings(cells), *unmet_requests(comparisons)]
    warnings += provenance_warnings(evidence)
    damaged = damaged_runs(evidence)
    warnings += [f"The run {name} is damaged. {cause}" for name, cause in damaged.items()]
    caution = exploratory(evidence)
    page = _TEMPLATES.get_template("report.html").render(
        name=evidence.name,
        finished=sum(run.status == "done" for run in evidence.counted),
        planned=len(evidence.counted),
        exploratory=caution,
        warnings=warnings,
        sections=sections,
        spec=toml(evidence.study.whole_spec) if evidence.study else "",
        troubled_runs=table_block(study_tables.troubled_runs(evidence), exports),
        all_runs=table_block(study_tables.all_runs(evidence), exports),
        tuning=table_block(study_tables.tuning(evidence), exports),
        perception=table_block(study_tables.perception(evidence), exports),
        settings=table_block(study_tables.settings(evidence), exports),
        versions=table_block(study_tables.versions(evidence), exports),
    )
    try:
        exports.write()
        write_atomically(files.results_file, study_tables.results_csv(evidence, unequal_settings(cells)))
        write_atomically(files.report_file, page.encode(errors="backslashreplace"))
    except OSError as error:
        raise UserError(f"Cannot write the report into {files.path}: {error.strerror}.") from None
    return Report(files.report_file, _plain_text(sections, warnings, caution), damaged)


def _plain_text(sections: list[Section], warnings: list[str], caution: Exploratory | None) -> str:
    paragraphs = [
        [f"{section.env} ({section.setup})", *(f"  {line}" for line in section.verdict)] for section in sections
    ]
    closing = list(warnings)
    if caution:
        closing.append(f"Exploratory: {caution.reason}.")
        if caution.command:
            closing += ["To confirm it on fresh seeds:", f"  {caution.command}"]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in (*paragraphs, closing) if lines)
