"""Feature names: legal on every engine, readable, unique and stable."""

import functools
import hashlib
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

MAX_BYTES = 63
_STEM_BYTES = 36
_CLEAN = re.compile("[a-z0-9]+(_[a-z0-9]+)*")


@dataclass(frozen=True)
class Suffix:
    """The end of a name. `identity` tells apart suffixes whose text comes out the same."""

    text: str
    identity: str = ""

    @classmethod
    def of_level(cls, level: Any, prefix: str = "") -> Suffix:
        parts = level if isinstance(level, tuple) else (level,)
        text = "_".join(_level_text(part) for part in parts)
        # Text that is a name already has the first claim to it, as `us` has over `US`.
        plain = text == level and text != "null"
        return cls(prefix + text, "" if plain or level is None else repr(level))


@dataclass(frozen=True)
class Numbered:
    """The names stem_0, stem_1 and so on; there may be millions, so none is stored."""

    stem: str
    count: int

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[str]:
        return (f"{self.stem}_{number}" for number in range(self.count))


Names = tuple[str, ...] | Numbered


def slug(text: str) -> str:
    """Lower-case letters of any script and digits, with one `_` for each run of anything else."""
    if _CLEAN.fullmatch(text):
        return text
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    words = "".join(map(_kept, folded)).split()
    if words:
        return "_".join(words)
    return slug(unicodedata.name(text[0], "symbol")) if text else "empty"


@functools.lru_cache(maxsize=1024)
def _kept(letter: str) -> str:
    """Itself, or else a space."""
    # MySQL cannot store characters beyond the basic plane in a name.
    if ord(letter) > 0xFFFF or "\ufe00" <= letter <= "\ufe0f":
        return " "
    return letter if unicodedata.category(letter) in ("Ll", "Lo", "Lm", "Mn", "Mc", "Nd") else " "


def _level_text(level: Any) -> str:
    if level is None:
        return "null"
    if isinstance(level, float) and level.is_integer() and abs(level) < 1e15:
        level = int(level)
    sign = r"^-(?=\d)" if isinstance(level, str) else r"(?<!e)-(?=\d)"
    return slug(re.sub(sign, "minus ", str(level)))


def _cut(name: str, size: int) -> str:
    return name.encode()[:size].decode(errors="ignore").rstrip("_")


def _tagged(name: str, identity: str, size: int = MAX_BYTES) -> str:
    tag = hashlib.sha256(identity.encode()).hexdigest()[:6]
    return f"{_cut(name, size - 7)}_{tag}"


@dataclass(frozen=True)
class Request:
    """What one encoder's features of one key are named from. Its place in the plan is no part."""

    stem: str
    suffixes: Sequence[Suffix] | Numbered
    ending: str
    variants: Sequence[Callable[[], str]]
    """Words that tell it from another encoder that wants the same names, the best first. They
    are seldom needed, and may spell out a whole table."""
    identity: str
    """Differs between any two encoders that give different features."""


@dataclass(frozen=True)
class _Claim:
    """The wish of one feature for a name, or of numbered features for a stem."""

    name: str
    request: Request
    feature: str
    size: int = MAX_BYTES

    @property
    def identity(self) -> str:
        return self.request.identity + self.feature

    def fallbacks(self) -> Iterator[str]:
        for variant in self.request.variants:
            name = f"{self.name}_{slug(variant())}"
            fits = len(name.encode()) <= self.size
            yield name if fits else _tagged(self.name, self.identity, self.size)
        yield _tagged(self.name, self.identity, self.size)


def _claims(request: Request) -> list[_Claim]:
    key, suffixes, stem = request.stem, request.suffixes, slug(request.stem)
    if len(stem.encode()) > _STEM_BYTES:
        stem = _tagged(stem, key, _STEM_BYTES)
    if isinstance(suffixes, Numbered):
        return [_Claim(f"{stem}_{suffixes.stem}", request, key, MAX_BYTES - 11)]
    ending = f"_{slug(request.ending)}" if request.ending else ""
    wishes = [f"{stem}_{suffix.text}{ending}" for suffix in suffixes]
    repeats, claims = Counter(wishes), []
    for wish, suffix in zip(wishes, suffixes, strict=True):
        feature = key + (suffix.identity or suffix.text) + ending
        needs_tag = (repeats[wish] > 1 and suffix.identity) or len(wish.encode()) > MAX_BYTES
        claims.append(_Claim(_tagged(wish, feature) if needs_tag else wish, request, feature))
    return claims


def _granted(
    claims: Sequence[_Claim], kept: set[str], is_taken: Callable[[str], bool]
) -> list[str]:
    """A name that two different features want goes to neither, so none changes its meaning."""
    names, contested = [claim.name for claim in claims], set(kept)
    fallbacks = [claim.fallbacks() for claim in claims]
    for _ in range(1 + max((len(claim.request.variants) for claim in claims), default=0)):
        wishes = {(name, claim.request.identity) for name, claim in zip(names, claims, strict=True)}
        contested |= {name for name, times in Counter(n for n, _ in wishes).items() if times > 1}
        if contested.isdisjoint(names):
            break
        names = [next(fallbacks[at], n) if n in contested else n for at, n in enumerate(names)]
    given = set(kept)
    for at, claim in enumerate(claims):  # what is left clashes with an input, or is a repeat
        name, identity = names[at], claim.feature
        while name in given or is_taken(name):
            identity += "+"
            name = _tagged(names[at], identity, claim.size)
        given.add(name)
        names[at] = name
    return names


def _stem_of(name: str) -> str | None:
    stem, _, number = name.rpartition("_")
    return stem if number.isdigit() else None


def choose_names(
    requests: Sequence[Request], columns: Iterable[str], kept: Collection[Names]
) -> list[Names]:
    """Names that differ from each other, from the input's columns and from those `kept`."""
    inputs = {name.casefold() for name in columns}
    kept_names = {*own for own in kept if not isinstance(own, Numbered)}
    stems = {own.stem for own in kept if isinstance(own, Numbered)}
    numbered = [c for r in requests if isinstance(r.suffixes, Numbered) for c in _claims(r)]
    listed = [c for r in requests if not isinstance(r.suffixes, Numbered) for c in _claims(r)]
    # A level such as `bin 0` can want a name that numbered features want too.
    stems |= {claim.name for claim in numbered} & {_stem_of(claim.name) or "" for claim in listed}
    new_stems = _granted(numbered, stems, set(map(_stem_of, inputs | kept_names)).__contains__)
    stems |= set(new_stems)
    names = _granted(listed, kept_names, lambda name: name in inputs or _stem_of(name) in stems)
    each_stem, each_name = iter(new_stems), iter(names)
    return [
        Numbered(next(each_stem), len(request.suffixes))
        if isinstance(request.suffixes, Numbered)
        else tuple(itertools.islice(each_name, len(request.suffixes)))
        for request in requests
    ]
