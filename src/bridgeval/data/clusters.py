"""Groups of episodes that are not independent, such as the stays of one patient."""

import numpy as np

from ..arrays import Ints
from ..errors import DataError
from .runs import factorize_complete
from .table import Table


def cluster_codes(table: Table, cluster: str, table_rows: tuple[Ints, ...]) -> Ints:
    """Each episode's group, numbered from 0."""
    codes = factorize_complete(table, table[cluster], "cluster")[1]
    first = codes[table_rows[0]]
    for rows in table_rows[1:]:
        changed = codes[rows] != first[: len(rows)]
        if changed.any():
            raise DataError(
                f"The cluster column {cluster!r} changes within an episode, at "
                f"{table.locate(rows[changed.argmax()])}. Put each episode in one cluster; if episode ids "
                "restart in each cluster, make them unique."
            )
    groups, codes = np.unique(first, return_inverse=True)
    if len(groups) < 2:
        raise DataError(f"The cluster column {cluster!r} has one value. Standard errors need many clusters.")
    return codes
