"""Reading an input as a run's record spells it. The features' own parser needs Gymnasium, which the report avoids."""

import re

_PLUS = re.compile(r"(?<!\de)\+")


def feature_names(text: str) -> set[str]:
    return {part.partition(":")[0] for part in _PLUS.split(text)}


def written_number(text: str, key: str) -> float | None:
    """The value of an option such as `labels.miss`, if the text gives a number for it."""
    for part in _PLUS.split(text):
        feature, _, options = part.partition(":")
        for option, _, value in (pair.partition("=") for pair in options.split(",")):
            if f"{feature}.{option}" == key:
                try:
                    return float(value)
                except ValueError:
                    return None
    return None
