"""The options of an evaluation, checked once and then frozen.

The fields of `Settings` are also the keywords of `evaluate`, the commands' flags and a study file's keys.
Help reads them, so this module must load without the numerical stack.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from math import inf
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias, get_args

from ..core.errors import SettingsError
from ..core.scalars import make_fields_plain, plain
from .methods import METHODS, PROXIMAL, Method, MethodName

KernelName: TypeAlias = Literal["gaussian", "matern", "polynomial", "linear"]
Space: TypeAlias = Any
"""A kernel or its name, a transformer with `fit` and `transform`, or a function of a matrix."""


def _option(default: Any, meaning: str, written: object = None) -> Any:
    """`written` is the option's type in a flag or a study file, if that is not its type in Python."""
    return field(default=default, metadata={"meaning": meaning, "written": written})


@dataclass(frozen=True)
class Settings:
    """None leaves a tuning value to the method. The API page of the docs says more about each."""

    method: MethodName = _option("proximal", "The estimator.")
    discount: float = _option(1.0, "The weight of each step's reward relative to the step before.")
    stationary: bool = _option(
        False, "The process does not change over time, so fit every step on the rows of all steps."
    )
    seed: int = _option(0, "The seed of the estimator's random choices.")
    device: str = _option("cpu", "Where to compute, such as cpu or cuda.")
    reward_range: tuple[float, float] | None = _option(
        None, "Bounds on one step's reward, which limit the interval.", list[float]
    )
    bridge_space: Space = _option(None, "The kernel of the bridge functions.", KernelName)
    instrument_space: Space = _option(None, "The kernel of the instruments.", KernelName)
    landmarks: int | Literal["all"] | None = _option(
        None, "The number of rows on which kernel features are centred."
    )
    penalty: float | None = _option(None, "The penalty on the bridge functions.")
    instrument_penalty: float | None = _option(None, "The penalty on the instruments.")
    weight_penalty: float | None = _option(None, "The penalty on the weights behind the interval.")
    screening: bool | None = _option(None, "Focus the kernel on the columns that matter.")

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Settings":
        names = [option.name for option in fields(cls)]
        if unknown := sorted(set(options) - set(names)):
            raise SettingsError(f"There is no option {unknown[0]!r}. Use {', '.join(names)}.")
        return cls(**options)

    def __post_init__(self) -> None:
        make_fields_plain(self)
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
            ends = tuple(map(plain, self.reward_range)) if hasattr(self.reward_range, "__len__") else ()
            two_numbers = len(ends) == 2 and all(_is_between(end, -inf, inf) for end in ends)
            ordered = two_numbers and ends[0] < ends[1]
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
    from ..features import kernels

    names = get_args(KernelName)
    if isinstance(space, str) and space.lower() in names:
        return getattr(kernels, space.capitalize())()
    usable = isinstance(space, kernels.Linear | None) or callable(space) or hasattr(space, "transform")
    if not usable or isinstance(space, type):
        raise SettingsError(
            f"{name} must be one of {', '.join(names)}, a kernel such as Matern(), a transformer with fit "
            f"and transform, or a function of a matrix, not {space!r}."
        )
    return space
