"""The sizes beyond which a log is refused before any large array is made."""

from numbers import Integral

from ..core.errors import SettingsError

MAX_ACTIONS = 50
MAX_LEVELS = 100
MAX_ENCODED_COLUMNS = 1_000
MAX_STEPS = 10_000
MAX_LAG = 100


def require_count(value: object, name: str, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise SettingsError(f"{name} must be a whole number, at least {least}, not {value!r}.")
    return int(value)
