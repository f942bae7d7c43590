"""The options of an evaluation, checked once and then frozen."""

import re
from dataclasses import dataclass
from math import inf
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias, TypedDict

from ..core.errors import SettingsError
from ..features.kernels import Gaussian, Linear, Matern, Polynomial
from .methods import METHODS, PROXIMAL, Method, MethodName

Space: TypeAlias = Any
"""A kernel or its name, a transformer with `fit` and `transform`, or a function of a matrix."""

KERNELS = {"gaussian": Gaussian, "matern": Matern, "polynomial": Polynomial, "linear": Linear}


class Options(TypedDict, total=False):
    """The keywords of `evaluate` and `compare` that become `Settings`."""

    method: MethodName
    discount: float
    stationary: bool
    seed: int
    device: str
    reward_range: tuple[float, float] | None
    bridge_space: Space
    instrument_space: Space
    landmarks: int | Literal["all"] | None
    penalty: float | None
    instrument_penalty: float | None
    weight_penalty: float | None
    screening: bool | None


@dataclass(frozen=True)
class Settings:
    """None leaves a tuning value to the method. The API page of the docs describes each."""

    method: MethodName = "proximal"
    discount: float = 1.0
    stationary: bool = False
    seed: int = 0
    device: str = "cpu"
    reward_range: tuple[float, float] | None = None
    bridge_space: Space = None
    instrument_space: Space = None
    landmarks: int | Literal["all"] | None = None
    penalty: float | None = None
    instrument_penalty: float | None = None
    weight_penalty: float | None = None
    screening: bool | None = None

    @classmethod
    def of(cls, options: Options) -> "Settings":
        if unknown := sorted(set(options) - set(Options.__annotations__)):
            raise SettingsError(
                f"There is no option {unknown[0]!r}. Use {', '.join(Options.__annotations__)}."
            )
        return cls(**options)

    def __post_init__(self) -> None:
        if not isinstance(self.method, str) or self.method not in METHODS:
            raise SettingsError(f"There is no method {self.method!r}. Use {', '.join(METHODS)}.")
        for name in sorted({*PROXIMAL.options} - {*self.estimator.options}):
            if getattr(self, name) is not None:
                raise SettingsError(f"Method {self.method!r} has no use for {name}. Leave it out.")
        self._require("discount", "a number from 0 to 1", _is_between(self.discount, 0, 1))
        self._require("seed", "a whole number, 0 or more", _is_count(self.seed, 0))
        self._require("stationary", "True or False", isinstance(self.stationary, bool))
        self._require("screening", "True or False", isinstance(self.screening, bool | None))
        named = isinstance(self.device, str) and re.fullmatch(r"cpu|torch|cuda(:\d+)?", self.device)
        self._require("device", '"cpu", "cuda", a card such as "cuda:1", or "torch"', bool(named))
        known = self.landmarks is None or str(self.landmarks) == "all" or _is_count(self.landmarks, 1)
        self._require("landmarks", 'a positive whole number or "all"', known)
        for name in ("penalty", "instrument_penalty", "weight_penalty"):
            value = getattr(self, name)
            self._require(name, "a positive number", value is None or _is_between(value, 1e-300, 1e300))
        for name in ("bridge_space", "instrument_space"):
            object.__setattr__(self, name, _as_space(name, getattr(self, name)))
        if self.reward_range is not None:
            ends = tuple(self.reward_range) if hasattr(self.reward_range, "__len__") else ()
            ordered = (
                len(ends) == 2 and all(_is_between(end, -inf, inf) for end in ends) and ends[0] < ends[1]
            )
            self._require("reward_range", "two numbers, the lower first, such as (0, 1)", ordered)
            object.__setattr__(self, "reward_range", tuple(map(float, ends)))

    @property
    def estimator(self) -> Method:
        """The method that `method` names."""
        return METHODS[self.method]

    def _require(self, name: str, expected: str, holds: bool) -> None:
        if not holds:
            raise SettingsError(f"{name} must be {expected}, not {getattr(self, name)!r}.")


def _is_between(value: object, low: float, high: float) -> bool:
    return isinstance(value, Real) and low <= float(value) <= high


def _is_count(value: object, least: int) -> bool:
    return isinstance(value, Integral) and int(value) >= least


def _as_space(name: str, space: Space) -> Space:
    if isinstance(space, str) and space.lower() in KERNELS:
        return KERNELS[space.lower()]()
    usable = space is None or isinstance(space, Linear) or callable(space) or hasattr(space, "transform")
    if not usable or isinstance(space, type):
        raise SettingsError(
            f"{name} must be one of {', '.join(KERNELS)}, a kernel such as Matern(), a transformer with fit "
            f"and transform, or a function of a matrix, not {space!r}."
        )
    return space
