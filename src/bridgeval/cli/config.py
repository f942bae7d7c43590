"""Reading a TOML study file, whose keys are the flags' names."""

import tomllib
from collections.abc import Collection
from difflib import get_close_matches
from os.path import expanduser
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

from ..core.errors import FileError, SettingsError
from .options import ColumnOptions, FileOptions, Format, PolicyOptions, SettingOptions, given
from .study import Study

_Options = TypeVar("_Options")
_SECTIONS = {"file": Format, "columns": ColumnOptions, "settings": SettingOptions, "policy": PolicyOptions}
# Pydantic's kinds of fault, in the terms of TOML.
_EXPECTED = {
    "string_type": "text in quotes",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a [list]",
    "dict_type": "a table",
}


def read_study(path: Path | None) -> Study:
    """The study that the file describes, or an empty one if there is no file."""
    if path is None:
        return Study()
    path = Path(expanduser(path))
    try:
        # Text pasted from a web page has spaces that only look like spaces.
        document = tomllib.loads(path.read_text(encoding="utf-8-sig").replace("\N{NO-BREAK SPACE}", " "))
        return _study(document, path.parent)
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}. Give the path of a study file.") from error
    except UnicodeDecodeError as error:
        raise FileError(f"Cannot read {path}: it is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise FileError(
            f"{path} is not valid TOML: {error}. Put text in quotes, and Windows paths in single quotes."
        ) from error
    except SettingsError as error:
        raise SettingsError(f"In {path}: {error}") from error


def _study(document: dict[str, Any], folder: Path) -> Study:
    _check_keys(document, ["log", "policies", *_SECTIONS], "at the top")
    log = _checked(document.get("log", ""), str, "log")
    named = _checked(document.get("policies", {}), dict[str, Any], "policies")
    policies = {name: _section(PolicyOptions, table, f"policies.{name}") for name, table in named.items()}
    if "policy" in document:
        if policies:
            raise SettingsError("there are both [policy] and [policies.NAME] sections. Name every policy.")
        policies = {"policy": _section(PolicyOptions, document["policy"], "policy")}
    return Study(
        log=folder / expanduser(log) if log else None,
        file=FileOptions(**given(_section(Format, document.get("file", {}), "file"))),
        columns=_section(ColumnOptions, document.get("columns", {}), "columns"),
        settings=_section(SettingOptions, document.get("settings", {}), "settings"),
        policies=policies,
    )


def _section(options: type[_Options], table: Any, title: str) -> _Options:
    hints = get_type_hints(options)
    given = _checked(table, dict[str, Any], title)
    values = {key.replace("-", "_"): value for key, value in given.items()}
    if len(values) < len(given):
        raise SettingsError(f"[{title}] has a key twice, spelled with '-' and with '_'. Keep one.")
    _check_keys(values, hints, f"in [{title}]")
    return options(**{key: _checked(value, hints[key], f"{title}.{key}") for key, value in values.items()})


def _check_keys(table: dict[str, Any], known: Collection[str], place: str) -> None:
    for key in table:
        if key not in known:
            homes = [name for name, options in _SECTIONS.items() if key in get_type_hints(options)]
            close = get_close_matches(key, known, n=1)
            hint = ""
            if homes:
                hint = f" It belongs in [{homes[0]}]."
            elif close:
                hint = f" Did you mean {close[0]!r}?"
            choices = ", ".join(map(repr, known))
            raise SettingsError(f"unknown key {key!r} {place}.{hint} Choose among {choices}.")


def _checked(value: Any, hint: Any, key: str) -> Any:
    from pydantic import TypeAdapter, ValidationError

    if hint in (list[str] | None, list[str | float] | None) and isinstance(value, str) and "," not in value:
        return [value]  # one name needs no brackets
    try:
        TypeAdapter(hint).validate_python(value, strict=True)
    except ValidationError as error:
        faults = error.errors()
        # A fault inside a list or a table says more than that the whole is of another type.
        culprit = max(faults, key=lambda fault: len(fault["loc"]))["input"]
        remedies = dict.fromkeys(
            _EXPECTED.get(fault["type"], fault["msg"].removeprefix("Input should be "))
            for fault in faults
            if fault["input"] == culprit
        )
        verb = "be" if culprit == value else "hold"
        raise SettingsError(f"{key} cannot {verb} {culprit!r}. Make it {', or '.join(remedies)}.") from error
    return value
