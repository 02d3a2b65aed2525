"""Reading an input as a run's record spells it. The features' own parser needs Gymnasium, which the report avoids."""

import re

_PLUS = re.compile(r"(?<!\de)\+")


def feature_names(text: str) -> set[str]:
    return {part.partition(":")[0] for part in _PLUS.split(text)}


def written_options(text: str) -> dict[str, str]:
    """Under keys such as `labels.miss`."""
    return {
        f"{feature}.{option}": value
        for feature, _, options in (part.partition(":") for part in _PLUS.split(text))
        for option, _, value in (pair.partition("=") for pair in options.split(",") if pair)
    }


def written_number(text: str, key: str) -> float | None:
    try:
        return float(written_options(text)[key])
    except KeyError, ValueError:
        return None
