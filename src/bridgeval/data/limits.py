"""The sizes beyond which a log is refused before any large array is made."""

MAX_ACTIONS = 50
MAX_LEVELS = 100
MAX_ENCODED_COLUMNS = 1_000
MAX_STEPS = 10_000
MAX_LAG = 100
