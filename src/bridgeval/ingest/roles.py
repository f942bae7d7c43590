"""Match the requested roles to a table's columns, and refuse those that contradict the assumptions."""

from collections.abc import Mapping
from itertools import count
from typing import TypeAlias

from ..core.errors import DataError
from ..schema.lags import Lag, read_lags
from ..schema.schema import ROLES
from ..tables.labels import Names, as_names, listing
from ..tables.table import Table

Roles: TypeAlias = dict[str, tuple[str, ...]]

FEATURES = (*ROLES, "observation")
"""The keywords that name the columns a bridge is fitted on."""
_SINGLE = ("episode", "step", "action", "reward", "cluster")
# Calendar time and the group can be observed state too, and episodes may be their own clusters.
_COMPATIBLE = ({"step", "state"}, {"cluster", "state"}, {"cluster", "episode"})


def resolve_roles(table: Table, requested: Mapping[str, Names]) -> tuple[Roles, dict[str, Lag]]:
    """Each role's columns, in the table's own spelling, and which of these are earlier values."""
    found = {
        role: [lag for name in as_names(names) for lag in resolve_lags(table, name, role)]
        for role, names in requested.items()
    }
    for role in _SINGLE:
        if len(found[role]) > 1 or (role in ("action", "reward") and not found[role]):
            raise DataError(
                f"The {role} must be exactly one column, not {len(found[role])}. Name one; if it takes "
                "several, join them into one first."
            )
    for role in (*_SINGLE, "observation"):
        for lag in found[role]:
            if lag.steps:
                raise DataError(
                    f"The {role} cannot be an earlier value ({lag.name!r}). Name the column itself, or "
                    "shift it in the table."
                )
    _assign_observations(found)
    roles = {role: tuple(lag.name for lag in lags) for role, lags in found.items()}
    taken: dict[str, str] = {}
    for role in (*_SINGLE, *ROLES):
        for name in roles[role]:
            if taken.get(name) == role:
                raise DataError(f"Column {name!r} is listed twice as {role}. List it once.")
            if name in taken and {taken[name], role} not in _COMPATIBLE:
                raise DataError(f"Column {name!r} has two roles, {taken[name]} and {role}. Give it one.")
            taken[name] = role
    lags = {lag.name: lag for role in ROLES for lag in found[role] if lag.name not in table.names}
    for lag in lags.values():
        if lag.source in roles["episode"] + roles["step"] + roles["cluster"]:
            raise DataError(f"{lag.name!r} says nothing that {lag.source!r} does not. Leave it out.")
        _check_lag(lag, taken)

    sources = {lag.source for lag in lags.values()}
    idle = [n for n in roles["categorical"] if taken.get(n, "reward") == "reward" and n not in sources]
    if idle:
        raise DataError(
            f"{listing(idle)} is declared categorical, but is no state or proxy. Give it one of those "
            "roles, or remove it from categorical."
        )
    roles["as_is"] += roles["categorical"]  # declared categories are meant as they stand
    coded = roles["categorical"] + roles["action"]
    roles["categorical"] += tuple(
        name for name, lag in lags.items() if lag.source in coded or table.has_category_type(lag.source)
    )
    return roles, lags


def resolve_lags(table: Table, name: str, purpose: str) -> list[Lag]:
    return [Lag(table.resolve(source, purpose), steps) for source, steps in read_lags(name, table.names)]


def _assign_observations(found: dict[str, list[Lag]]) -> None:
    """An observation is a reward proxy. Its latest value outside the state is an action proxy."""
    observations = found.pop("observation")
    found["reward_proxy"] += observations
    for source, _ in observations and observations + found["action"]:
        latest = next(lag for steps in count(1) if (lag := Lag(source, steps)) not in found["state"])
        if latest not in found["action_proxy"]:
            found["action_proxy"].append(latest)


def _check_lag(lag: Lag, taken: Mapping[str, str]) -> None:
    """A value passes through each smaller lag first, and so through the roles that these have."""
    role = taken[lag.name]
    for steps in range(lag.steps):
        later = Lag(lag.source, steps).name
        before = taken.get(later)
        if role == "reward_proxy" and before:
            raise DataError(
                f"{lag.name!r} cannot be a reward proxy: it was the {before} {later!r} at an earlier step, "
                "and a reward proxy must be a fresh measurement that is independent of the past, given the "
                "state and the hidden state. Leave it out, or make it an action proxy."
            )
        if role == "state" and before == "action_proxy":
            raise DataError(
                f"The action proxy {later!r} would come back as the state {lag.name!r}, but an action proxy "
                f"must have no effect on later states. Move {later!r} to the state, or make {lag.name!r} an "
                "action proxy too."
            )
        if role == "state" and steps and not before:
            raise DataError(
                f"The state has {lag.name!r} but not {later!r}, which would be forgotten and then come "
                f"back. Name '{lag.source}[-{lag.steps}:]', which includes the steps between."
            )
