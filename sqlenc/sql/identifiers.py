"""Names for sqlenc's own use in SQL."""

import re


def ascii_slug(text: str) -> str:
    """A name for sqlenc's own use in SQL, which needs no quotes once it has a suffix."""
    words = re.findall("[a-z0-9]+", text.lower())
    name = "_".join(words)[:30].strip("_") or "column"
    return name if name[0].isalpha() else f"c{name}"


def unique(wish: str, taken: set[str]) -> str:
    """The first of wish, wish_2, wish_3 and so on that is free; it is then taken."""
    name, number = wish, 1
    while name in taken:
        number += 1
        name = f"{wish}_{number}"
    taken.add(name)
    return name
