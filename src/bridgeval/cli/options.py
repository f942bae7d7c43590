"""The options that commands share. Each class is a group of flags and a section of a study file.

None means "not given", so that a study file or the library's own default applies.
"""

import csv
from collections.abc import Callable, Sequence
from dataclasses import Field, dataclass, fields, make_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter, Token

from ..estimator.methods import PROXIMAL
from ..estimator.settings import Settings


def as_typed(_: object, tokens: Sequence[Token]) -> str:
    return tokens[0].value


def split_items(_: object, tokens: Sequence[Token]) -> list[str]:
    """Split at commas, except within double quotes. A repeated flag adds to the list."""
    rows = csv.reader((token.value.replace("\n", " ") for token in tokens), skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]


def split_pairs(_: object, tokens: Sequence[Token]) -> dict[str, str]:
    pairs = {}
    for item in split_items(_, tokens):
        key, equals, value = (part.strip() for part in item.rpartition("="))
        if not (key and equals and value) or key in pairs:
            raise ValueError(f"Write NAME=VALUE,NAME=VALUE with each name once; {item!r} does not fit.")
        pairs[key] = value
    return pairs


def _word_or_pairs(_: object, tokens: Sequence[Token]) -> str | dict[str, str]:
    return tokens[0].value if len(tokens) == 1 and "=" not in tokens[0].value else split_pairs(_, tokens)


def _two_numbers(_: object, tokens: Sequence[Token]) -> list[float]:
    try:
        low, high = map(float, split_items(_, tokens))
    except ValueError:
        raise ValueError("Write two numbers with a comma between them, such as 0,1.") from None
    return [low, high]


def _steps(_: object, tokens: Sequence[Token]) -> int | float:
    word = tokens[0].value
    if word != "inf" and not word.isdecimal():
        raise ValueError("Write a whole number of steps, or inf.")
    return float(word) if word == "inf" else int(word)


def _packed(converter: Callable[..., Any], metavar: str) -> Parameter:
    """A flag whose one word holds several values."""
    return Parameter(
        converter=converter,
        metavar=metavar,
        n_tokens=1,
        accepts_keys=False,
        json_list=False,
        json_dict=False,
    )


def _flags(title: str, place: int) -> Parameter:
    return Parameter(name="*", group=Group(title, sort_key=place))


LogPath = Annotated[
    Path | None,
    Parameter(
        help="A CSV, TSV, Parquet, Feather, Excel, JSON Lines, Stata, SPSS, SAS or R file, a Parquet folder, "
        "or - for standard input; or see --config."
    ),
]
Config = Annotated[
    Path | None, Parameter(help="A TOML study file with any of these options. Flags override it.")
]
PolicyName = Annotated[
    str | None, Parameter(metavar="NAME", help="Use only this one of the study file's policies.")
]
_TUNING = Parameter(group=Group("Tuning (automatic unless given)", sort_key=4))
_LARGE = Parameter(group=Group("Large logs", sort_key=6))
Column = Annotated[str | None, Parameter(metavar="COLUMN")]
ColumnList = Annotated[list[str] | None, _packed(split_items, "COLUMN,...")]


@_flags("Columns", 1)
@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    episode: Column = None
    """Episode ids. Leave out this and --step for one decision per row."""
    step: Column = None
    """Numbers, dates or ordered categories that order an episode's rows."""
    action: Column = None
    """The action taken."""
    reward: Column = None
    """The reward that followed."""
    reward_is: Literal["per step", "final"] | None = None
    """With final, it is one outcome for each episode, on its last row or repeated on all."""
    state: ColumnList = None
    """What is observed before the action; a policy may read it."""
    reward_proxy: ColumnList = None
    """Measures of the hidden state that neither drive the action nor are moved by it."""
    action_proxy: ColumnList = None
    """Related to the hidden state, with no effect of their own on what follows; `lab[-1]` is a past value."""
    observation: ColumnList = None
    """Noisy readings of the hidden state, for a log with no proxies: their past serves as action proxy."""
    baseline: Annotated[dict[str, str] | None, _packed(split_pairs, "COLUMN=STAND-IN,...")] = None
    """Columns that stand in for earlier values, such as `lab[-1]`, at the first step."""
    lead_in: int | None = None
    """How many first steps only supply earlier values; as many as they need by default."""
    categorical: ColumnList = None
    """State or proxy columns whose numbers are category codes."""
    as_is: ColumnList = None
    """Columns whose values are real, though they look like a missing code or two spellings of a label."""
    cluster: Column = None
    """Groups of episodes that are not independent."""
    short_episodes: Annotated[str | None, Parameter(metavar="WHY")] = None
    """Why lengths differ: ended, censored, "ended if COLUMN", "censored if COLUMN", or a column."""
    horizon: Annotated[int | float | None, Parameter(metavar="STEPS", converter=_steps)] = None
    """Use the first steps only. With --stationary it may exceed the log's length, or be inf."""
    step_size: int | None = None
    """The distance between whole-number steps, if not 1."""
    missing: Annotated[str | dict[str, str] | None, _packed(_word_or_pairs, "CHOICE")] = None
    """For missing numbers: indicator, censor or drop; or COLUMN=CHOICE,..."""
    wide: bool | None = None
    """The table has one row per episode, and the roles name stems: bp for bp_1, bp_2, ..."""
    pattern: Annotated[str | None, Parameter(metavar="REGEX")] = None
    """How --wide columns are named, with the groups name and step."""


@_flags("Policy", 2)
@dataclass(frozen=True, kw_only=True)
class PolicyOptions:
    always: Annotated[
        str | int | float | bool | None,
        Parameter(metavar="ACTION", converter=as_typed),
    ] = None
    """Take this action at every step."""
    rule: Annotated[str | None, Parameter(metavar="EXPR", allow_leading_hyphen=True)] = None
    """A rule over the state, such as '"high" if bp < 65 else "low"'."""
    policy_columns: Annotated[dict[str, str] | None, _packed(split_pairs, "ACTION=COLUMN,...")] = None
    """Columns that hold each action's probability."""
    sequence: Annotated[
        list[Any] | None, _packed(split_items, "ACTION,..."), Parameter(allow_leading_hyphen=True)
    ] = None
    """One action for each step."""
    epsilon: float | None = None
    """With this probability, take a uniformly random action instead of the rule's."""


def _as_flag(option: Field[Any]) -> tuple[str, Any, None]:
    """One of the estimator's settings, as a field that is None unless given."""
    kind: Any = option.metadata["written"] or option.type
    meaning = option.metadata["meaning"]
    has_default = option.default is not None and option.default is not False
    extras = [Parameter(help=f"{meaning} [default: {option.default}]" if has_default else meaning)]
    if option.name in PROXIMAL.options:
        extras.append(_TUNING)
    if kind == bool | None:  # neither on nor off is the default
        extras.append(Parameter(negative="--no-" + option.name.replace("_", "-")))
    if kind == list[float]:
        extras += [_packed(_two_numbers, "LOW,HIGH"), Parameter(allow_leading_hyphen=True)]
    return option.name, Annotated[kind | None, *extras], None


_EstimatorFlags = make_dataclass(
    "_EstimatorFlags", map(_as_flag, fields(Settings)), frozen=True, kw_only=True
)


@_flags("Settings", 3)
@dataclass(frozen=True, kw_only=True)
class SettingOptions(_EstimatorFlags):  # type: ignore[misc, valid-type]
    level: float | None = None
    """The interval's confidence level. [default: 0.95]"""


@dataclass(frozen=True, kw_only=True)
class Format:
    separator: str | None = None
    """The character between cells, or tab."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    encoding: str | None = None
    """The text encoding, if not UTF-8, UTF-16 or Windows-1252."""
    header_row: int | None = None
    """The row of column names, counted from 1."""
    sheet: str | None = None
    """The name of the Excel sheet or R data frame."""
    missing_marks: Annotated[
        list[str | float] | None, _packed(split_items, "MARK,..."), Parameter(allow_leading_hyphen=True)
    ] = None
    """Words and codes for a missing value, or COLUMN=MARK; NA, NULL and the like by default."""
    unlabelled: ColumnList = None
    """Columns of a Stata or SPSS file to read as codes, not as value labels. The reward always is."""


@_flags("File", 5)
@dataclass(frozen=True, kw_only=True)
class FileOptions(Format):
    """Adds where the log is held. A study file cannot say that, so that it never sends a log anywhere."""

    workers: Annotated[int | None, _LARGE, Parameter(metavar="N")] = None
    """Start a Dask cluster of this many processes on this machine."""
    scheduler: Annotated[str | None, _LARGE, Parameter(metavar="ADDRESS")] = None
    """Use a running Dask cluster, such as tcp://HOST:8786."""
    scratch: Annotated[Path | None, _LARGE, Parameter(metavar="FOLDER")] = None
    """Where a large log's temporary files go."""
    part_rows: Annotated[int | None, _LARGE, Parameter(metavar="ROWS")] = None
    """About how many rows to work on at a time; fewer take less memory."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Outputs:
    """What every command that fits can give. These are flags only, so that a study file writes nothing."""

    json: bool = False
    """Print one JSON object instead of the summary."""
    report: Path | None = None
    """Write a self-contained HTML page with the diagnostics."""
    report_ids: bool = False
    """Let the report name the most influential episodes by id, and give the log's path."""


SUMMARY_ONLY = Outputs()


def given(options: Any, group: type[Any] | None = None) -> dict[str, Any]:
    """The options that were set, as keyword arguments; all of them, or those of a base class."""
    if options is None:
        return {}
    values = {option.name: getattr(options, option.name) for option in fields(group or type(options))}
    return {name: value for name, value in values.items() if value is not None}
