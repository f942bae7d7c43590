"""Values that are split by episode, and the few ways to compute with them.

The estimator reaches row-sized arrays only through these functions. So where the parts live, in memory, on
disk or on a cluster, is a matter for the engine alone.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import compress
from typing import Any, Generic, TypeAlias, TypeVar

_Part = TypeVar("_Part", covariant=True)
_Value = TypeVar("_Value")

Calls: TypeAlias = Sequence[Sequence[Any]]
"""For each part, the handles of a function's arguments."""


def add(one: Any, other: Any) -> Any:
    """Adds tuples, named or not, item by item."""
    if not isinstance(one, tuple):
        return one + other
    items = map(add, one, other)
    return one._make(items) if hasattr(one, "_make") else tuple(items)


class Engine:
    """Holds parts in memory, where a handle is the value itself.

    Other engines hold them elsewhere, and also take a small value in place of a handle.
    """

    def slots(self) -> int:
        """How many parts it takes to keep the engine busy."""
        return 1

    def apply(self, function: Callable[..., Any], calls: Calls) -> list[Any]:
        """Handles of the results."""
        return list(self.gather(function, calls))

    def spread(self, function: Callable[..., Any], calls: Calls) -> list[Any]:
        """Like `apply`, for new parts, which should be shared out evenly wherever their inputs are."""
        return self.apply(function, calls)

    def gather(self, function: Callable[..., _Value], calls: Calls) -> Iterable[_Value]:
        """The results themselves, in order."""
        return (function(*call) for call in calls)

    def total(self, function: Callable[..., _Value], calls: Calls) -> _Value:
        return reduce(add, self.gather(function, calls))

    def split(self, function: Callable[..., Sequence[Any]], counts: Sequence[int], calls: Calls) -> Calls:
        """For each call, a handle of each of its results, whose number is in `counts`."""
        return self.apply(function, calls)


IN_MEMORY = Engine()


@dataclass(frozen=True, eq=False)
class Shards(Generic[_Part]):
    """One value for each part of a log."""

    handles: Sequence[Any]
    engine: Engine = IN_MEMORY

    def where(self, kept: Iterable[object]) -> "Shards[_Part]":
        """The parts whose entry in `kept` is true."""
        return Shards(list(compress(self.handles, kept)), self.engine)

    def beside(self, values: Iterable[_Value]) -> "Shards[_Value]":
        """A small value for each part, to pass along with these."""
        return Shards(list(values), self.engine)


class _Bound:
    """A function with its small arguments filled in. Not a dataclass, which Dask would take apart."""

    def __init__(self, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        self.function = function
        self.places = [place for place, argument in enumerate(arguments) if isinstance(argument, Shards)]
        self.arguments = [None if isinstance(argument, Shards) else argument for argument in arguments]

    def __call__(self, *parts: Any) -> Any:
        arguments = self.arguments.copy()
        for place, part in zip(self.places, parts, strict=True):
            arguments[place] = part
        return self.function(*arguments)


def _plan(function: Callable[..., Any], arguments: Sequence[Any]) -> tuple[Engine, _Bound, Calls]:
    bound = _Bound(function, arguments)
    handles = [arguments[place].handles for place in bound.places]
    return arguments[bound.places[0]].engine, bound, list(zip(*handles, strict=True))


def apply(function: Callable[..., _Value], *arguments: Any) -> Shards[_Value]:
    """Call `function` for each part, with that part of every `Shards` argument. Results stay in place."""
    engine, bound, calls = _plan(function, arguments)
    return Shards(engine.apply(bound, calls), engine)


def split(function: Callable[..., Sequence[Any]], count: int, *arguments: Any) -> list[Shards[Any]]:
    """Like `apply`, for a function with `count` results."""
    engine, bound, calls = _plan(function, arguments)
    results = engine.split(bound, [count] * len(calls), calls)
    return [Shards([handles[index] for handles in results], engine) for index in range(count)]


def gather(function: Callable[..., _Value], *arguments: Any) -> list[_Value]:
    """Like `apply`, but brings back each part's result, which should be small."""
    engine, bound, calls = _plan(function, arguments)
    return list(engine.gather(bound, calls))


def fetch(shards: Shards[_Value]) -> list[_Value]:
    """Bring back the values themselves, which should be small."""
    return gather(_itself, shards)


def _itself(value: _Value) -> _Value:
    return value


def total(function: Callable[..., _Value], *arguments: Any) -> _Value:
    """Like `gather`, but adds the results up."""
    engine, bound, calls = _plan(function, arguments)
    result: _Value = engine.total(bound, calls)
    return result
