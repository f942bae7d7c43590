"""From tables to episodes. Rows are handled part by part, and what they mean is decided for the whole log.

A table in memory is a log of one part, so every input is checked and encoded by this one path.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from ..core.arrays import Ints
from ..core.errors import DataError
from ..core.scalars import make_fields_plain
from ..core.shards import Shards, apply, gather, total
from ..schema.limits import require_count
from ..schema.schema import ROLES, Column, Schema, require_finite
from ..schema.step import Step
from ..tables.categories import Categories
from ..tables.labels import Label, Names, as_label
from ..tables.table import Table
from ..tables.values import as_numbers
from . import encoding
from .clusters import cluster_codes, count_clusters, require_clusters
from .encoding import Small, Values
from .endings import censored_rows, check_ending, note_censoring, settle_endings
from .episode_index import EpisodeIndex, count_lengths
from .missing import Missing, choose_by_column, find_gaps, settle_missing
from .ordering import order_rows, require_complete
from .past import Baseline, Past, plan_past
from .roles import Roles, resolve_roles

Part = TypeVar("Part")
"""What the caller builds of each part's fields: `Episodes`."""


@dataclass(frozen=True)
class Request:
    """The keywords of `Episodes.from_frame`."""

    roles: Mapping[str, Names]
    baseline: Baseline
    lead_in: int | None
    short_episodes: str | None
    horizon: int | None
    missing: Missing
    step_size: int

    def __post_init__(self) -> None:
        make_fields_plain(self)

    def resolve(self, header: Table) -> "Plan":
        """Refuse whatever can be refused from the columns' names and types alone."""
        require_count(self.step_size, "step_size")
        roles, lags = resolve_roles(header, self.roles)
        features = [name for role in ROLES for name in roles[role]]
        past = plan_past(header, roles, lags, self.baseline, self.lead_in)
        encoding.check_width(len(features))
        check_ending(header, self.short_episodes, self.horizon)
        (action,), (reward,) = roles["action"], roles["reward"]
        episode, step, cluster = (next(iter(roles[role]), None) for role in ("episode", "step", "cluster"))
        outline = Schema(
            action, reward, (), roles["state"], roles["reward_proxy"], roles["action_proxy"],
            episode, step, cluster, lead_in=past.lead_in,
        )  # fmt: skip
        choices = choose_by_column(header, [*features, action, reward], self.missing, lags)
        return Plan(self, roles, features, past, choices, header.all_categories(), outline)


@dataclass(frozen=True)
class Plan:
    """A request, in the spelling of one log's columns."""

    request: Request
    roles: Roles
    features: list[str]
    past: Past
    choices: Mapping[str, str]
    """What to do about each column's missing values."""
    category_types: Mapping[str, Categories]
    outline: Schema
    """The schema, without what must be learned from the rows."""

    @property
    def keys(self) -> tuple[str, ...]:
        """What `Table.keys` must be in the tables to read."""
        return self.roles["episode"] + self.roles["step"]

    def read(self, tables: Shards[Table], build: Callable[..., Part]) -> Shards[Part]:
        """Each table must hold whole episodes and whole clusters. Parts that are left with no rows vanish."""
        request, past, outline = self.request, self.past, self.outline
        if outline.cluster:
            require_complete(tables, outline.cluster, "cluster")
        ordering = order_rows(tables, outline.episode, outline.step, request.step_size)
        index, step_values, uneven = ordering.index, ordering.step_values, ordering.notes
        del ordering
        lengths = count_lengths(index)
        logged = past.logged_steps(max(lengths), request.horizon) or max(lengths)
        index = settle_endings(tables, index, lengths, request.short_episodes, logged)
        tables, absent = past.add_columns(tables, index)
        index = apply(past.skip_lead_in, index) if past.lead_in else index

        converted, numeric = encoding.read_features(tables, self.features, self.roles["categorical"])
        gaps = apply(find_gaps, tables, converted, absent, list(numeric), outline)
        index, flagged, notes = settle_missing(tables, index, gaps, self.choices, outline)
        notes += note_censoring(index)
        # A value before the first step is flagged, but is no gap in the log.
        flagged = [name for name in numeric if name in flagged or name in past.unknown_at_first]
        del gaps, absent

        kept = gather(_has_rows, index)
        tables, converted, index = tables.where(kept), converted.where(kept), index.where(kept)
        rows = apply(EpisodeIndex.rows, index)
        categories = [name for name in self.features if name not in numeric]
        levels, codes = encoding.learn_levels(tables, converted, rows, outline.action, categories)
        own = {name: labels for name, labels in levels.items() if name not in past.lags}
        notes += encoding.check_spellings(own, outline.action, self.roles["categorical"])
        fills = encoding.learn_fills(tables, converted, rows, flagged)
        columns = {name: self._category(name, levels[name]) for name in categories}
        for name, dtype in numeric.items():
            columns[name] = Column(name, fill=fills.get(name), whole=dtype.is_integer() and name not in fills)
        columns |= {n: replace(columns[n], source=lag.source, lag=lag.steps) for n, lag in past.lags.items()}
        schema = replace(
            outline,
            actions=tuple(map(as_label, levels[outline.action])),
            columns=tuple(columns[name] for name in self.features),
            step_values=None if step_values is None else tuple(step_values[past.lead_in : logged].tolist()),
        )
        encoding.check_width(sum(len(column.encoded_names) for column in schema.columns))

        shared = {"schema": schema, "notes": (*uneven, *past.notes(lengths), *notes)}
        parts = apply(self._assemble, tables, converted, index, rows, *codes, build, shared)
        if outline.cluster:
            require_clusters(outline.cluster, total(count_clusters, tables, rows, outline.cluster))
        return parts

    def _category(self, name: str, levels: tuple[Label | None, ...]) -> Column:
        source = self.past.lags[name].source if name in self.past.lags else name
        declared = self.category_types.get(source, Categories())
        return Column(name, levels, categories=declared.labels, ordered=declared.ordered)

    def _assemble(
        self,
        table: Table,
        converted: Values,
        index: EpisodeIndex,
        rows: Ints,
        own_codes: Mapping[str, Small],
        lookups: Mapping[str, Ints],
        build: Callable[..., Part],
        shared: Mapping[str, Any],
    ) -> Part:
        schema, (ranking, bounds) = shared["schema"], index.by_step()
        rewards = as_numbers(table[schema.reward], table.locate)[rows]
        require_finite(rewards, schema.reward, lambda i: table.locate(rows[i]))
        codes = {name: lookup.astype(np.uint8)[own_codes[name]] for name, lookup in lookups.items()}
        matrices = encoding.encode_log(table, converted, schema, rows, codes)
        log = Step(
            matrices["state"], matrices["reward_proxy"], matrices["action_proxy"],
            codes[schema.action].astype(np.intp), rewards, censored_rows(index.censored[ranking], bounds),
        )  # fmt: skip
        spans = [slice(start, stop) for start, stop in pairwise(bounds)]
        table_rows = tuple(rows[span] for span in spans)
        return build(
            steps=tuple(log.take(span) for span in spans),
            ids=index.ids.gather(ranking),
            clusters=None if schema.cluster is None else cluster_codes(table, schema.cluster, table_rows),
            table=table.without({*self.features, schema.action, schema.reward}),
            table_rows=table_rows,
            before=self.past.before(table, index, ranking, self.roles),
            **shared,
        )


def require_rows(count: int) -> None:
    if count == 0:
        raise DataError("The log has no rows. Check the file or the filter that produced it.")


def _has_rows(index: EpisodeIndex) -> bool:
    return bool(index.lengths.any())
