"""Sensorium finds out what a reinforcement-learning agent should see."""

import importlib
from typing import TYPE_CHECKING, Any

from sensorium.errors import RunError, UserError

if TYPE_CHECKING:
    from sensorium.api.listing import catalog
    from sensorium.api.playing import load_policy, look, make, watch
    from sensorium.api.runs import evaluate, perceive, train
    from sensorium.api.studies import estimate_study, plan_study, run_study
    from sensorium.api.tables import exact_values, td_values
    from sensorium.doom.engine import Buffers
    from sensorium.features.base import Feature
    from sensorium.report import build_report

__all__ = [
    "Buffers",
    "Feature",
    "RunError",
    "UserError",
    "build_report",
    "catalog",
    "estimate_study",
    "evaluate",
    "exact_values",
    "load_policy",
    "look",
    "make",
    "perceive",
    "plan_study",
    "run_study",
    "td_values",
    "train",
    "watch",
]

# Imported when first used, so that no command waits for libraries that it does not need.
_HOMES = {
    "api.listing": ("catalog",),
    "api.playing": ("load_policy", "look", "make", "watch"),
    "api.runs": ("evaluate", "perceive", "train"),
    "api.studies": ("estimate_study", "plan_study", "run_study"),
    "api.tables": ("exact_values", "td_values"),
    "doom.engine": ("Buffers",),
    "features.base": ("Feature",),
    "report": ("build_report",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
