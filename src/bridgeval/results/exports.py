"""Files and notebook display for anything that can give a table, a dict and a summary."""

import json
import os
from abc import ABC, abstractmethod
from html import escape
from typing import Any

import polars as pl

from ..core.text import cell, printable
from ..core.writing import atomic_write


class Exports(ABC):
    @abstractmethod
    def to_frame(self) -> pl.DataFrame: ...

    @abstractmethod
    def to_dict(self) -> dict[str, Any]: ...

    @abstractmethod
    def summary(self) -> str: ...

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write `to_frame()`."""
        write_csv(self.to_frame(), path)

    def to_json(self, path: str | os.PathLike[str]) -> None:
        """Write `to_dict()`."""
        with atomic_write(path) as draft:
            draft.write_text(json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n", encoding="utf-8")

    def _repr_html_(self) -> str:
        return notebook_html(self.summary().splitlines())


def write_csv(frame: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    inert = pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'${1}")
    with atomic_write(path) as draft:
        frame.with_columns(inert).write_csv(draft)


def html_table(frame: pl.DataFrame) -> str:
    sides = ["right" if kind.is_numeric() else "left" for kind in frame.dtypes]

    def row(tag: str, values: Any) -> str:
        cells = zip(sides, (escape(cell(value)) for value in values), strict=True)
        return (
            "<tr>" + "".join(f'<{tag} style="text-align:{s}">{text}</{tag}>' for s, text in cells) + "</tr>"
        )

    head = row("th", (name.replace("_", " ") for name in frame.columns))
    return f"<table><thead>{head}</thead><tbody>{''.join(row('td', r) for r in frame.rows())}</tbody></table>"


def notebook_html(sentences: list[str], table: pl.DataFrame | None = None) -> str:
    """The first sentence in bold, then the others, then the table."""
    first, *rest = (escape(printable(sentence)) for sentence in sentences)
    body = f"<p>{'<br>'.join([f'<b>{first}</b>', *rest])}</p>" + ("" if table is None else html_table(table))
    # These classes keep MathJax from reading a label's dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def plain_rows(frame: pl.DataFrame) -> list[dict[str, Any]]:
    """The rows as JSON holds them: dates as text, and null for what is not finite."""
    rows: list[dict[str, Any]] = json.loads(frame.write_json())
    return rows
