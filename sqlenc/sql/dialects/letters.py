"""Ways to make small letters. Each engine's LOWER knows other letters, so ours are spelled out."""

from collections.abc import Callable

from sqlenc import sql
from sqlenc.sql import Expr
lazy from sqlenc.sql.dialects.base import Dialect

SPACES = " \t\n\r\xa0"
SPACES_AT_ENDS = rf"\A[{SPACES}]+|[{SPACES}]+\z"
_BLOCKS = (range(0x41, 0x5B), range(0xC0, 0x180), range(0x386, 0x3AC), range(0x400, 0x430))
"""ASCII, Latin-1 with Latin Extended-A, Greek and Cyrillic."""
CAPITALS = "".join(
    letter
    for letter in map(chr, (*block for block in _BLOCKS))
    if letter.lower() != letter and len(letter.lower()) == 1
)
SMALLS = "".join(map(str.lower, CAPITALS))
Lower = Callable[["Dialect", Expr], Expr]


def by_template(template: str) -> Lower:
    """Over the text `x`, the `capitals` and their `smalls`."""
    return lambda dialect, text: dialect.apply(template, text, capitals=CAPITALS, smalls=SMALLS)


def by_replacing(is_ascii: str) -> Lower:
    """For an engine without TRANSLATE."""

    def lower(dialect: Dialect, text: Expr) -> Expr:
        replaced = "REPLACE(" * len(CAPITALS) + dialect.one_line(text)
        replaced += "".join(f", '{a}', '{b}')" for a, b in zip(CAPITALS, SMALLS, strict=True))
        nested = sql.verbatim(replaced)  # as a tree it would be too deep to print
        return sql.case((dialect.apply(is_ascii, text), sql.call("LOWER", text)), otherwise=nested)

    return lower
