"""Text literals that engines and drivers pass on unchanged."""

import re
from collections.abc import Callable

KEY_END = "\x01"
"""Sorts below a space, so that "New" still comes before "New York"."""

NAMED_PARAMETER = r"%(?=\()|(?<![:\w]):(?=\w)|(?<=\\):"
"""What SQLAlchemy would take for a parameter, or for an escape, even inside quotes."""
PLACEHOLDER = f"%|{NAMED_PARAMETER}"
"""The same for drivers that put parameters into the text themselves."""


def by_code(awkward: str, code: str, quote: str = "'") -> Callable[[str], str | None]:
    """For engines in which a backslash and a `code`, such as x{:02x}, spell a character."""

    def escaped(text: str) -> str | None:
        if not re.search(awkward, text):
            return None
        special = rf"{awkward}|[\\{quote}\n\r]"
        return quote + re.sub(special, lambda own: "\\" + code.format(ord(own[0])), text) + quote

    return escaped


def unicode_escaped(awkward: str, quote: str = "'") -> Callable[[str], str | None]:
    """The standard's U&'\\0025'."""
    escaped = by_code(awkward, "{:04x}", quote)
    return lambda text: (own := escaped(text)) and f"U&{own}"


def by_function(name: str) -> Callable[[str], str | None]:
    """For engines without escapes, whose drivers send parameters apart from the text."""
    return lambda text: (
        spliced(text, NAMED_PARAMETER, "", name, " || ")
        if re.search(NAMED_PARAMETER, text)
        else None
    )


def spliced(text: str, awkward: str, prefix: str, character: str, plus: str) -> str:
    """A literal in which each match of `awkward` is spelled by its code."""
    parts = [
        f"{character}({ord(piece)})" if at % 2 else prefix + "'" + piece.replace("'", "''") + "'"
        for at, piece in enumerate(re.split(f"({awkward})", text))
        if piece or not text
    ]
    return parts[0] if len(parts) == 1 else f"({plus.join(parts)})"


def without_backslashes(text: str) -> str:
    """Doubled quotes and CHR mean the same however backslashes are read."""
    return spliced(text, rf"\\|{KEY_END}|{PLACEHOLDER}", "", "CHR", " || ")
