"""Works out a column's spelling from its levels. There may be millions, so Arrow does the loops."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlenc.columns.canonical.spelling import ISO_DATE, TIME_FIELD, Notation, NumberFormat, Spelling
from sqlenc.columns.text_search import places_among
from sqlenc.columns.types import FALSE_TEXTS, MARKERS, TRUE_TEXTS, ColumnType

MOST_ALIASES = 500
"""Each is a branch in the SQL. Past this, numbers are refused for the column."""
_MOST_STRAY_ALIASES = 20
"""The same where most levels are no numbers, as with hex ids of which a few look like 12e45."""

_TRUTHS = {
    **{word: "true" for word in TRUE_TEXTS if word.isalpha()},
    **{word: "false" for word in FALSE_TEXTS if word.isalpha()},
}
_BITS = {"true": "1", "false": "0"}
WORDS = tuple(
    sorted({*MARKERS, *(case(word) for word in _TRUTHS for case in (str, str.upper, str.title))})
)
"""Every other text that has a reading starts with a byte below the colon, or is a UUID."""

_DATE_LIKE = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}"
_TIME_LIKE = rf"^(({_DATE_LIKE})([ T]\d.*)?|\d\d?:\d\d(:[\d.]+)?)$"
_UPPER_UUID = r"^[0-9A-F]{8}(-[0-9A-F]{4}){3}-[0-9A-F]{12}$"
_ADDRESS = r"^(\d+(\.\d+){3}|[0-9a-f]*(:[0-9a-f.]*){2,7})(/\d+)?$"
_CLOCKS = ("%H:%M:%S", "%H:%M", "%-H:%M:%S", "%-H:%M")
_DIGITS = {
    "Y": r"\d{4}",
    "y": r"\d\d",
    "m": "(0[1-9]|1[0-2])",
    "d": r"(0[1-9]|[12]\d|3[01])",
    "H": r"([01]\d|2[0-3])",
    "M": r"[0-5]\d",
    "S": r"[0-5]\d",
}

Aliases = dict[str, list[str]]


def _matches(texts: pa.Array, pattern: str) -> pa.Array:
    """Compiling a pattern takes longer than most columns' few candidates do."""
    return pc.match_substring_regex(texts, pattern) if len(texts) else pa.array([], pa.bool_())


def _like(texts: pa.Array, pattern: str) -> pa.Array:
    return texts.filter(_matches(texts, pattern))


def _all_like(texts: pa.Array, pattern: str) -> bool:
    """False if there are none. The first text mostly settles it, by a pattern that re keeps."""
    is_possible = len(texts) and re.search(pattern, texts[0].as_py())
    return bool(is_possible and pc.all(_matches(texts, pattern)).as_py())


def _among(texts: pa.Array, wanted: Sequence[str]) -> list[str]:
    places = places_among(texts, wanted)
    return sorted(wanted[at] for at in places[places >= 0])


def spelling_of(levels: pa.Array, kind: ColumnType, notation: Notation) -> Spelling:
    """From a column's distinct values, among which may be NULL."""
    if kind is ColumnType.NUMBER:
        return _of_fractions(levels.drop_null().to_numpy())
    if kind not in (ColumnType.TEXT, ColumnType.NUMERAL, ColumnType.TRUTH):
        return Spelling(is_long=kind is ColumnType.BIGINT)
    texts = levels.drop_null()
    markers = [text for text in _among(texts, MARKERS) if text not in notation.nulls]
    nulls = [text for text in MARKERS if text not in markers] if levels.null_count else []
    is_indented = _all_like(texts, "^ ([^ ]|$)")
    has_spaces = notation.is_spaced and pc.any(pc.starts_with(texts, " ")).as_py()
    return replace(
        _readings(
            _thinned(texts), notation.decimal or ".", notation.date_format, " " * is_indented
        ),
        is_strict=len(texts) > 0,
        null_levels=() if levels.null_count else tuple(markers),
        beside_null=tuple(filter(None, markers)) if levels.null_count and notation.is_csv else (),
        nulls=tuple(dict.fromkeys([*nulls, *_absent(notation.nulls, texts)])),
        trim="LTRIM" if notation.is_spaced and not has_spaces else None,
        is_indented=is_indented,
        is_printed=_is_printed(texts),
    )


def _thinned(texts: pa.Array) -> pa.Array:
    """Whole numbers in plain digits all read alike, so a few and the longest stand for many."""
    if len(texts) < 20 or not texts[0].as_py().isdigit() or pc.ascii_is_decimal(texts).false_count:
        return texts
    if texts.filter(pc.starts_with(texts, "0")).to_pylist() not in ([], ["0"]):
        return texts
    return texts.take([*range(10), int(np.argmax(pc.binary_length(texts)))])


def _absent(wanted: Sequence[str], texts: pa.Array) -> list[str]:
    present = _among(texts, wanted) if wanted else []
    return [text for text in wanted if text not in present]


def _is_printed(texts: pa.Array) -> bool:
    """Padded to one length, as CHAR(n) is, or network addresses."""
    if pc.any(pc.ends_with(texts, " ")).as_py():
        return len(pc.unique(pc.utf8_length(texts))) == 1
    return _all_like(texts, _ADDRESS)


def _readings(texts: pa.Array, mark: str, date_format: str | None, indent: str) -> Spelling:
    plain = pc.utf8_slice_codeunits(texts, 1) if indent else texts
    candidates = plain.filter(pc.less(plain, ":"))
    known, is_upper = _among(plain, WORDS), _all_like(plain, _UPPER_UUID)
    if not (len(candidates) or known or is_upper):
        return Spelling()
    point = re.escape(mark)
    is_number = _matches(candidates, rf"^ *[-+]?(\d+{point}?\d*|{point}\d+)([eE][-+]?\d\d?)? *$")
    numbers = candidates.filter(is_number)
    long = numbers.filter(pc.greater(pc.binary_length(numbers), 15))
    times = _like(candidates.filter(pc.invert(is_number)), _TIME_LIKE)
    number, aliases = _number_format(numbers, mark, len(texts))
    words = [word for word in known if word not in MARKERS]
    aliases |= _truth_aliases(words, numbers, mark, others=len(plain) - len(known))
    patterns = _time_patterns(times, date_format)
    orders = {re.sub("[^Yymd]", "", pattern) for pattern in patterns}
    return Spelling(
        has_readings=bool(len(numbers) or len(times) or words or is_upper),
        number=number,
        time=patterns[0] if len(orders) == 1 else None,
        has_unclear_dates=len(orders) > 1,
        aliases={reading: tuple(sorted(own)) for reading, own in sorted(aliases.items())},
        is_upper=is_upper,
        is_long=len(_like(long, r"^ *[-+]?0*[1-9]\d{15}")) > 0,
    )


def _truth_aliases(words: Sequence[str], numbers: pa.Array, mark: str, others: int) -> Aliases:
    """Some engines store booleans as 1 and 0, which can be told only in a column of such levels."""
    aliases: Aliases = defaultdict(list)
    for word in words:
        aliases[_TRUTHS[word.lower()]].append(word)
    if not others:
        return aliases | {_BITS[truth]: own for truth, own in aliases.items()}
    if not words and others == len(numbers) <= 4:
        readings = {text: _numeral(text, mark) for text in numbers.to_pylist()}
        for truth, bit in _BITS.items() if set(readings.values()) <= {"0", "1"} else ():
            aliases[truth] = [text for text, reading in readings.items() if reading == bit] or [bit]
    return aliases


def _numeral(text: str, mark: str) -> str:
    """The plain digits of the number that a loader makes of a text."""
    text = text.strip().replace(mark, ".")
    is_whole = re.fullmatch(r"[-+]?\d+", text)
    digits = str(int(text)) if is_whole else format(Decimal(repr(float(text) + 0)), "f")
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _follows(numbers: pa.Array, form: NumberFormat) -> pa.Array:
    point = re.escape(form.mark)
    fraction = rf"{point}\d{{{form.scale}}}(\d*[1-9])?" if form.scale else rf"({point}\d*[1-9])?"
    plain = _matches(numbers, rf"^-?(0|[1-9]\d*){fraction}$")
    plain = pc.and_not(plain, _matches(numbers, rf"^-0({point}0*)?$"))
    if not form.width:
        return plain
    length = pc.binary_length(numbers)
    padded = pc.and_(_matches(numbers, rf"^\d+{fraction}$"), pc.equal(length, form.width))
    return pc.or_(padded, pc.and_(plain, pc.greater_equal(length, form.width)))


def _commonest_length(texts: pa.Array) -> int:
    return int(pc.mode(pc.binary_length(texts))[0]["mode"].as_py()) if len(texts) else 0


def _number_format(
    numbers: pa.Array, mark: str, levels: int
) -> tuple[NumberFormat | None, Aliases]:
    """The format that most of the numbers follow, and aliases for the others."""
    if not len(numbers):
        return None, {}
    point = re.escape(mark)
    padded = _like(numbers, r"^0\d")
    width = _commonest_length(padded.filter(pc.less_equal(pc.binary_length(padded), 1000)))
    decimals = pc.replace_substring_regex(_like(numbers, rf"{point}\d*0$"), f"^.*{point}", "")
    scale = _commonest_length(decimals)
    odd: dict[NumberFormat, pa.Array] = {}
    for form in (NumberFormat(w, s, mark) for w in (width, 0) for s in (min(scale, 18), 0)):
        if form not in odd and all(map(len, odd.values())):
            odd[form] = numbers.filter(pc.invert(_follows(numbers, form)))
    form = min(odd, key=lambda form: (len(odd[form]), form.width, form.scale))
    if len(odd[form]) > (MOST_ALIASES if 2 * len(numbers) >= levels else _MOST_STRAY_ALIASES):
        return None, {}
    aliases: Aliases = defaultdict(list)
    for text in odd[form].to_pylist():
        aliases[_numeral(text, mark)].append(text)
    if aliases:  # a level that follows the format may have the same reading
        values = pc.replace_substring(regular := numbers.filter(_follows(numbers, form)), mark, ".")
        is_near = pc.is_in(values.cast(pa.float64()), pa.array([float(key) for key in aliases]))
        for text in regular.filter(is_near).to_pylist():
            aliases.get(_numeral(text, mark), []).append(text)
    return form, aliases


def _date_patterns(date_format: str | None) -> Iterator[str]:
    given = (date_format or "").replace("%-", "%")
    orders = [("%d", "%m"), ("%m", "%d")]
    orders = [(a, b) for a, b in orders if re.match(f"{a}.{b}", given)] or orders
    for mark in "-/.":
        for fields in (("%Y", "%m", "%d"), *((*o, y) for o in orders for y in ("%Y", "%y"))):
            yield (padded := mark.join(fields))
            yield padded.replace("%m", "%-m").replace("%d", "%-d")


def _time_regex(pattern: str) -> str:
    def digits(field: re.Match[str]) -> str:
        padded = _DIGITS[field[0][-1]]
        return (
            padded.replace("0[1-9]", "[1-9]").replace("[01]", "1?") if "-" in field[0] else padded
        )

    return f"^{re.sub(TIME_FIELD, digits, pattern.replace('.', '[.]'))}$"


def _time_patterns(times: pa.Array, date_format: str | None) -> list[str]:
    """Those that all of the times follow, the likeliest first."""
    if not len(times):
        return []
    if _all_like(times, _time_regex(ISO_DATE)):
        return [ISO_DATE]
    first = times[0].as_py()
    dates = [p for p in _date_patterns(date_format) if re.match(_time_regex(p)[:-1], first)]
    endings = ["", *(space + clock for space in " T" for clock in _CLOCKS)]
    patterns = [*map("".join, product(dates, endings)), *_CLOCKS]
    return [pattern for pattern in patterns if _all_like(times, _time_regex(pattern))]


def _of_fractions(levels: np.ndarray[tuple[int], np.dtype[np.float64]]) -> Spelling:
    """A 32-bit float is read as the shortest decimal that gives it, which may not be the level."""
    with np.errstate(over="ignore"):
        shortest = (
            pa.array(levels.astype(np.float32)).cast(pa.string()).cast(pa.float64()).to_numpy()
        )
    changed = shortest[(shortest != levels) & np.isfinite(shortest)]
    if len(changed) > MOST_ALIASES:
        return Spelling(is_strict=True, is_long=True)
    aliases = {
        repr(float(value)): tuple(map(repr, sorted(levels[shortest == value].tolist())))
        for value in np.unique(changed)
    }
    return Spelling(is_strict=True, aliases=aliases)
