import pytest
from report.synthetic import Synthetic


@pytest.fixture
def study(tmp_path):
    return Synthetic(tmp_path / "study")


@pytest.fixture
def without_drawing(monkeypatch):
    """Figures are built but not drawn, which is most of a small report's time."""
    monkeypatch.setattr("sensorium.report.sections.render", lambda figure: (b"", b""))
