"""Gives a CSV's kept columns the types that their values plainly have."""

import re
from collections.abc import Mapping, Sequence

from sqlenc import sql
from sqlenc.backends.inputs import Input
from sqlenc.backends.rows import HEAD_ROWS
from sqlenc.columns.canonical.spelling import Notation
from sqlenc.columns.source import Source
from sqlenc.columns.types import MARKERS
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB

# A leading zero, or more digits than the type holds, would be lost. Such a column stays text.
_PATTERNS = {
    "BIGINT": r"0|-?[1-9]\d{0,17}",
    "DOUBLE": r"-?(0|[1-9]\d{0,14})(\.\d+([eE][-+]?\d\d?)?|[eE][-+]\d\d)?",
    "BOOLEAN": "(?i:true|false)",
    "DATE": r"\d{4}-\d\d-\d\d",
    "TIMESTAMP": r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?",
}


def _in_plain_notation(text: Expr, notation: Notation) -> Expr:
    text = sql.case((sql.among(text, [*MARKERS, *notation.nulls]), None), otherwise=text)
    if notation.date_format:
        kind = "TIMESTAMP" if re.search("%-?[HI]", notation.date_format) else "DATE"
        template = f"COALESCE(CAST(CAST(TRY_STRPTIME(x, form) AS {kind}) AS TEXT), x)"
        text = DUCKDB.apply(template, text, form=notation.date_format)
    return sql.call("TRANSLATE", text, ",.", ".,") if notation.decimal == "," else text


def _fitting(
    rows: Input, candidates: Mapping[str, Sequence[str]], notation: Notation, limit: int | None
) -> dict[str, list[str]]:
    """The candidates that all values fit. First rows without a value rule none out."""
    query, pairs = rows.query(), [(n, kind) for n, kinds in candidates.items() for kind in kinds]
    if not pairs:
        return {}
    source = rows.source(query)
    texts = {name: _in_plain_notation(source.kept(name), notation) for name in candidates}
    values = [sql.alias(text, sql.quoted(name)) for name, text in texts.items()]
    table = query.add("texts", sql.select(values, source.table, limit=limit))
    template = (
        "BOOL_AND(REGEXP_FULL_MATCH(x, pattern) AND (x IS NULL OR TRY_CAST(x AS {}) IS NOT NULL))"
    )
    tests = {
        f"t{at}": DUCKDB.apply(
            template.format(kind), sql.column(sql.quoted(name)), pattern=_PATTERNS[kind]
        )
        for at, (name, kind) in enumerate(pairs)
    }
    found: dict[str, list[str]] = {}
    results = rows.fetch(query, sql.select(tests, table)).to_pylist()[0].values()
    for (name, kind), fits in zip(pairs, results, strict=True):
        if fits or (fits is None and limit):
            found.setdefault(name, []).append(kind)
    return found


def natural_types(rows: Input, names: Sequence[str], notation: Notation) -> dict[str, str]:
    """The first rows rule most types out, and one scan checks the rest."""
    likely = _fitting(rows, dict.fromkeys(names, tuple(_PATTERNS)), notation, HEAD_ROWS)
    return {name: kinds[0] for name, kinds in _fitting(rows, likely, notation, None).items()}


def typed_column(source: Source, name: str, kind: str, notation: Notation) -> Expr:
    value = DUCKDB.apply(f"CAST(x AS {kind})", _in_plain_notation(source.kept(name), notation))
    return sql.alias(value, sql.quoted(name))
