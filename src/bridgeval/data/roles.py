"""Match the requested roles to a table's columns."""

from collections.abc import Mapping

from ..errors import DataError
from .labels import Names, as_names, listing
from .schema import ROLES
from .table import Table

_SINGLE = ("episode", "step", "action", "reward", "cluster")
# Calendar time and the group can be observed state too, and episodes may be their own clusters.
_COMPATIBLE = ({"step", "state"}, {"cluster", "state"}, {"cluster", "episode"})


def resolve_roles(table: Table, requested: Mapping[str, Names]) -> dict[str, tuple[str, ...]]:
    """Each role's columns, in the table's own spelling."""
    roles = {
        role: tuple(table.resolve(n, role) for n in as_names(names)) for role, names in requested.items()
    }
    for role in _SINGLE:
        if len(roles[role]) > 1 or (role in ("action", "reward") and not roles[role]):
            raise DataError(f"The {role} must be exactly one column, not {len(roles[role])}.")
    taken: dict[str, str] = {}
    for role in (*_SINGLE, *ROLES):
        for name in roles[role]:
            if taken.get(name) == role:
                raise DataError(f"Column {name!r} is listed twice as {role}. List it once.")
            if name in taken and {taken[name], role} not in _COMPATIBLE:
                raise DataError(f"Column {name!r} has two roles, {taken[name]} and {role}. Give it one.")
            taken[name] = role
    idle = [name for name in roles["categorical"] if taken.get(name, "reward") == "reward"]
    if idle:
        raise DataError(
            f"{listing(idle)} is declared categorical, but is no state or proxy. Give it one of those "
            "roles, or remove it from categorical."
        )
    return roles
