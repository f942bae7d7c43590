"""Where the feature maps and their products are computed: in NumPy, or through PyTorch on a device."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from .arrays import Floats
from .errors import SettingsError

Array: TypeAlias = Any
"""A NumPy array or a PyTorch tensor, to be used through the array API."""


def namespace(array: Array) -> Any:
    if isinstance(array, np.ndarray):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)


def beside(other: Array, values: Floats) -> Array:
    """`values` on the device that holds `other`."""
    return values if isinstance(other, np.ndarray) else namespace(other).asarray(values, device=other.device)


def to_numpy(array: Array) -> Floats:
    result: Floats = array if isinstance(array, np.ndarray) else array.cpu().numpy()
    return result


@dataclass(frozen=True)
class Device:
    name: str = "cpu"
    """"cpu" is NumPy. "torch" is PyTorch on the CPU, and "cuda" or "cuda:1" is PyTorch on that card."""

    @cached_property
    def _anchor(self) -> Array:
        if self.name == "cpu":
            return np.empty(0)
        try:
            import array_api_compat  # noqa: F401
            import torch
        except ImportError:
            raise SettingsError(
                f"Device {self.name!r} needs PyTorch. Install bridgeval with its gpu extra, or leave it out."
            ) from None
        cards = torch.cuda.device_count()
        if self.name != "torch" and int(self.name.partition(":")[2] or 0) >= cards:
            raise SettingsError(
                f"There is no device {self.name!r}: PyTorch sees {cards} CUDA card{'s' * (cards != 1)}. "
                "Check the driver and that PyTorch was built for CUDA, or leave the device out."
            )
        return torch.empty(0, device="cpu" if self.name == "torch" else self.name)

    def put(self, values: Floats) -> Array:
        return beside(self._anchor, values)

    @property
    def block_rows(self) -> int | None:
        """A card needs large blocks to be kept busy, whereas a core wants them to fit in its cache."""
        return 65_536 if self.name.startswith("cuda") else None

    def __reduce__(self) -> tuple[type["Device"], tuple[str]]:
        return Device, (self.name,)  # each worker looks for its own card


CPU = Device()
