"""Showing a user's labels as plain text. Free of the numerical stack, as the command line imports it."""

import re

# Control characters other than the line feed, and those that reverse the direction of text.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Spell out the characters that a terminal or a browser would act on."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def brief(number: float) -> str:
    """Two significant digits, or all those before the point."""
    if number == 0:
        return "0"
    return f"{number:,.0f}" if 9.95 <= abs(number) < 1e9 else f"{number:#.2g}"


def p_value(p: float) -> str:
    if p < 0.001:
        return "p < 0.001"
    return "p > 0.99" if p > 0.99 else f"p = {p:.2g}"


def cell(value: object) -> str:
    """One value of a table, on one line."""
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"
    return printable(str(value).replace("\n", " "))
