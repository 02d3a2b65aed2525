"""The built-in studies."""

from pathlib import Path

BUILT_IN = Path(__file__).parent / "built_in"


def built_in_studies() -> dict[str, str]:
    """Each with the summary in its first line."""
    return {file.stem: file.read_text("utf-8").splitlines()[0].lstrip("# ") for file in sorted(BUILT_IN.glob("*.toml"))}
