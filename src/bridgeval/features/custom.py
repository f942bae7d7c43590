"""A feature map supplied by the user."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.arrays import Floats
from ..core.errors import SettingsError
from .scaling import Scaling


@dataclass(frozen=True)
class CustomFeatures:
    """A function or fitted transformer of the proxy columns and then the state, in the user's units."""

    transform: Callable[[Floats], Any]
    scaling: Scaling

    @classmethod
    def fit(cls, feature_map: Any, proxy: Floats, state: Floats) -> "CustomFeatures":
        inputs = np.hstack([proxy, state])
        if hasattr(feature_map, "transform"):
            fitted = deepcopy(feature_map)  # each step fits its own, and the user's object stays as it was
            fitted.fit(inputs)
            feature_map = fitted.transform
        return cls(feature_map, Scaling.fit(_apply(feature_map, inputs)))

    def __call__(self, proxy: Floats, state: Floats) -> Floats:
        if not len(state):  # scikit-learn refuses an empty matrix
            return np.empty((len(self.scaling), 0))
        return self.scaling(_apply(self.transform, np.hstack([proxy, state])))

    def normaliser(self) -> Floats:
        """Gives the features a total variance of 1, as a kernel's have."""
        result: Floats = np.eye(len(self.scaling)) / np.sqrt(max(len(self.scaling), 1))
        return result


def _apply(transform: Callable[[Floats], Any], inputs: Floats) -> Floats:
    output = transform(inputs)
    features = np.asarray(output.toarray() if hasattr(output, "toarray") else output, dtype=np.float64)
    if features.ndim != 2 or len(features) != len(inputs) or not np.isfinite(features).all():
        raise SettingsError(
            f"A feature map must return finite numbers shaped (rows, features). For {len(inputs)} rows it "
            f"returned shape {features.shape}, or a value that is not finite."
        )
    return features
