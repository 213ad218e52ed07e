"""Text literals for engines that read backslashes, or ignore trailing spaces."""

from __future__ import annotations

import re

KEY_END = "\x01"
"""Sorts below a space, so that "New" still comes before "New York"."""


PLACEHOLDER = r"%|(?<![:\w]):(?=\w)|(?<=\\):"
"""What a driver, or SQLAlchemy's text(), would take for a parameter even inside quotes."""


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
    return spliced(text, rf"\\|{KEY_END}", "", "CHR", " || ")
