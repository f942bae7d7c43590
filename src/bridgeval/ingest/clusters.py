"""Groups of episodes that are not independent, such as the stays of one patient."""

import numpy as np

from ..core.arrays import Ints
from ..core.errors import DataError
from ..tables.table import Table
from ..tables.values import factorize


def cluster_codes(table: Table, cluster: str, table_rows: tuple[Ints, ...]) -> Ints:
    """Each episode's group, numbered from 0."""
    codes = factorize(table[cluster])[1]
    first = codes[table_rows[0]]
    for rows in table_rows[1:]:
        changed = codes[rows] != first[: len(rows)]
        if changed.any():
            raise changed_cluster(cluster, table.locate(rows[changed.argmax()]))
    return np.unique(first, return_inverse=True)[1]


def changed_cluster(cluster: str, place: str) -> DataError:
    return DataError(
        f"The cluster column {cluster!r} changes within an episode, at {place}. Put each episode in one "
        "cluster; if episode ids restart in each cluster, make them unique."
    )


def count_clusters(table: Table, rows: Ints, cluster: str) -> int:
    return table[cluster].gather(rows).n_unique()


def require_clusters(cluster: str, count: int) -> None:
    if count < 2:
        raise DataError(
            f"The cluster column {cluster!r} has one value in the episodes that are used, and standard "
            "errors need many clusters. Name a finer grouping, or leave the cluster out."
        )
