"""From tables to episodes. Rows are handled part by part, and what they mean is decided for the whole log.

A table in memory is a log of one part, so every input is checked and encoded by this one path.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from ..core.arrays import Ints
from ..core.errors import DataError
from ..core.scalars import make_fields_plain
from ..core.shards import Shards, apply, gather
from ..schema.limits import require_count
from ..schema.schema import ROLES, Column, Schema, require_finite
from ..schema.step import Step
from ..tables.categories import Categories
from ..tables.dtypes import Types
from ..tables.labels import Label, Names, as_label
from ..tables.table import Table
from ..tables.values import as_numbers
from . import encoding
from .clusters import check_clusters, cluster_codes
from .codes import refuse_codes
from .encoding import Codes, Small, Values
from .endings import censored_rows, check_ending, check_outcome_reached, note_censoring, settle_endings
from .episode_index import EpisodeIndex, count_lengths
from .keys import require_complete
from .missing import Missing, choose_by_column, find_gaps, settle_missing
from .ordering import order_rows
from .past import Baseline, Past, plan_past
from .rewards import check_reward_is, pay_at_end, refuse_repeated_outcome
from .roles import Roles, resolve_roles
from .spellings import check_labels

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
    reward_is: str | None

    def __post_init__(self) -> None:
        make_fields_plain(self)

    def resolve(self, header: Table) -> "Plan":
        """Refuse whatever can be refused from the columns' names and types alone."""
        require_count(self.step_size, "step_size")
        check_reward_is(self.reward_is)
        roles, lags = resolve_roles(header, self.roles)
        features = [name for role in ROLES for name in roles[role]]
        past = plan_past(header, roles, lags, self.baseline, self.lead_in)
        encoding.check_width(len(features))
        check_ending(header, self.short_episodes, self.horizon)
        (action,), (reward,) = roles["action"], roles["reward"]
        episode, step, cluster = (next(iter(roles[role]), None) for role in ("episode", "step", "cluster"))
        outline = Schema(
            action, reward, (), roles["state"], roles["reward_proxy"], roles["action_proxy"],
            episode, step, cluster, lead_in=past.lead_in, reward_is=self.reward_is or "per step",
        )  # fmt: skip
        choices = choose_by_column(header, [*features, action, reward], self.missing, lags)
        singles = set(filter(header.is_single_precision, header.names))
        return Plan(self, roles, features, past, choices, header.all_categories(), singles, outline)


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
    single_precision: set[str]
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
        check_ids = all(map(self._is_checked, self.roles["episode"]))
        ordering = order_rows(tables, outline.episode, outline.step, request.step_size, check_ids=check_ids)
        lengths = count_lengths(ordering.index)
        logged = past.logged_steps(max(lengths), request.horizon) or max(lengths)
        check_outcome_reached(outline, logged - past.lead_in, max(lengths) - past.lead_in)
        if request.reward_is is None and logged - past.lead_in > 1:
            refuse_repeated_outcome(tables, ordering.index, outline.reward)
        index = settle_endings(tables, ordering.index, lengths, request.short_episodes, logged)
        step_values, notes = ordering.step_values, [*ordering.notes, *past.notes(lengths)]
        del ordering
        if outline.reward_is == "final":
            tables = apply(pay_at_end, tables, index, outline.reward)
            notes.append(
                f"{outline.reward!r} is each episode's final outcome, counted once, at its last step."
            )
        tables, absent = past.add_columns(tables, index)
        index = apply(past.skip_lead_in, index) if past.lead_in else index

        converted, numeric = encoding.read_features(tables, self.features, self.roles["categorical"])
        gaps = apply(find_gaps, tables, converted, absent, list(numeric), outline)
        index, flagged, gap_notes = settle_missing(tables, index, gaps, self.choices, outline)
        notes += [*gap_notes, *note_censoring(index)]
        # A value before the first step is flagged, but is no gap in the log.
        flagged = [name for name in numeric if name in flagged or name in past.unknown_at_first]
        del gaps, absent

        kept = gather(_has_rows, index)
        tables, converted, index = tables.where(kept), converted.where(kept), index.where(kept)
        rows = apply(EpisodeIndex.rows, index)
        schema, codes = self._learn_schema(tables, converted, rows, numeric, flagged)
        if step_values is not None:
            schema = replace(schema, step_values=tuple(step_values[past.lead_in : logged].tolist()))
        shared = {"schema": schema, "notes": tuple(notes)}
        parts = apply(self._assemble, tables, converted, index, rows, *codes, build, shared)
        if cluster := outline.cluster:
            check_clusters(
                tables, rows, cluster, spelling=cluster != outline.episode and self._is_checked(cluster)
            )
        return parts

    def _learn_schema(
        self,
        tables: Shards[Table],
        converted: Shards[Values],
        rows: Shards[Ints],
        numeric: Types,
        flagged: Sequence[str],
    ) -> tuple[Schema, Codes]:
        """How each column is encoded, going by the rows that are used."""
        outline, lags = self.outline, self.past.lags
        categories = [name for name in self.features if name not in numeric]
        levels, codes = encoding.learn_levels(tables, converted, rows, outline.action, categories)
        for name in filter(self._is_checked, levels):
            check_labels(name, "action" if name == outline.action else "level", levels[name])
        measured = [name for name in (outline.reward, *numeric) if name != outline.step]
        refuse_codes(tables, converted, rows, list(filter(self._is_checked, measured)))

        fills = encoding.learn_fills(tables, converted, rows, flagged)
        columns = {name: self._category(name, levels[name]) for name in categories}
        for name, dtype in numeric.items():
            columns[name] = Column(name, fill=fills.get(name), whole=dtype.is_integer() and name not in fills)
        columns |= {
            name: replace(columns[name], source=lag.source, lag=lag.steps) for name, lag in lags.items()
        }
        columns |= {
            name: replace(column, single=True)
            for name, column in columns.items()
            if self._source(name) in self.single_precision
        }
        encoding.check_width(sum(len(column.encoded_names) for column in columns.values()))
        declared = self.category_types.get(outline.action, Categories())
        outline = replace(outline, action_order=declared.labels if declared.ordered else None)
        actions = tuple(map(as_label, levels[outline.action]))
        return replace(outline, actions=actions, columns=tuple(columns[n] for n in self.features)), codes

    def _source(self, name: str) -> str:
        return self.past.lags[name].source if name in self.past.lags else name

    def _is_checked(self, name: str) -> bool:
        """Whether the user has yet to say that the column's values are what they seem."""
        return not {name, self._source(name)} & set(self.roles["as_is"])

    def _category(self, name: str, levels: tuple[Label | None, ...]) -> Column:
        declared = self.category_types.get(self._source(name), Categories())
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
