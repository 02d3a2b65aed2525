"""What a report says."""

import csv
import re

from sensorium.report import build_report


def verdict(folder):
    report = build_report(folder)
    assert not re.search(r"\b(nan|inf|None)\b", report.verdict + report.path.read_text(encoding="utf-8"))
    return report.verdict


def table(folder, name):
    [path] = (folder / "tables").glob(f"*{name}.csv")
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))
