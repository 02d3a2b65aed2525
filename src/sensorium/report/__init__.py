"""Statistics, figures and the page that turn a folder of runs into a verdict."""

from sensorium.report.build import Report, build_report

__all__ = ["Report", "build_report"]
