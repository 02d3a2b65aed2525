"""Every Doom feature by name, in the order in which inputs are written and stacked."""

from sensorium.features.base import Feature
from sensorium.features.depth import Depth
from sensorium.features.direct import Direct
from sensorium.features.labels import Labels
from sensorium.features.predicted import PredictedDepth, PredictedLabels
from sensorium.features.screen import RGB, Gray
from sensorium.features.top_down import TopDown
from sensorium.features.variables import Variables

BUILT_IN: dict[str, type[Feature]] = {
    kind.name: kind for kind in (Gray, RGB, Depth, Labels, Direct, Variables, TopDown, PredictedDepth, PredictedLabels)
}


def known_features() -> dict[str, type[Feature]]:
    return BUILT_IN | dict(sorted(Feature.registry.items()))
