"""Groups of episodes that are not independent, such as the stays of one patient."""

import numpy as np
import polars as pl

from ..core.arrays import Ints
from ..core.errors import DataError
from ..core.shards import Shards, gather
from ..tables.marks import USUAL_MARKS
from ..tables.table import Table
from ..tables.values import as_labels, factorize
from .spellings import check_labels

# Among more clusters than this, some ids look alike by chance.
_MOST_CHECKED = 10_000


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


def check_clusters(tables: Shards[Table], rows: Shards[Ints], cluster: str, *, spelling: bool) -> None:
    names = pl.concat(gather(_some_names, tables, rows, cluster)).sort()
    if spelling:
        checked = (
            names if len(names) <= _MOST_CHECKED else pl.concat(gather(_suspects, tables, rows, cluster))
        )
        check_labels(cluster, "cluster", as_labels(checked))
    if len(names) < 2:
        raise DataError(
            f"The cluster column {cluster!r} has one value in the episodes that are used, and standard "
            "errors need many clusters. Name a finer grouping, or leave the cluster out."
        )


def _some_names(table: Table, rows: Ints, cluster: str) -> pl.Series:
    return table[cluster].gather(rows).unique().head(_MOST_CHECKED + 1)


def _suspects(table: Table, rows: Ints, cluster: str) -> pl.Series:
    """The usual marks among texts. Among numbers, the outermost, where a code would be."""
    names = table[cluster].gather(rows).unique()
    if names.dtype == pl.String:
        return names.filter(names.is_in(USUAL_MARKS))
    return pl.concat([names.bottom_k(3), names.top_k(3)]).unique()
