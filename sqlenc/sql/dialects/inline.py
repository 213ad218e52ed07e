"""Ways to write literal rows as a table `v`, with the columns column1, column2 and so on.

These make text, which is ten times as quick as a node for each value. sqlglot's own VALUES
turns into a chain of unions, or loses its column names, in several dialects.
"""

import json
from collections.abc import Callable, Sequence

from sqlenc import sql

Row = Sequence[str | float | None]
Quote = Callable[[str], str]
Inline = Callable[[Sequence[Row], Quote], str]

FEW_ROWS = 200
"""Up to here every engine plans literal rows quickly."""


def _cells(row: Row, quote: Quote) -> list[str]:
    return [
        quote(value)
        if isinstance(value, str)
        else "NULL"
        if value is None
        else sql.number_text(value)
        for value in row
    ]


def _names(rows: Sequence[Row]) -> list[str]:
    return [f"column{at + 1}" for at in range(len(rows[0]))]


def _lines(lines: Sequence[str], separator: str = ",") -> str:
    return "\n    " + f"{separator}\n    ".join(lines) + "\n  "


def _types(rows: Sequence[Row]) -> list[type]:
    found = ({type(value) for value in column} for column in zip(*rows, strict=True))
    return [next((kind for kind in (str, float) if kind in types), int) for types in found]


def values(template: str = "(VALUES{rows}) AS v({names})", double: str = "{}") -> Inline:
    """`double` gives the first row's doubles their type, which the rows below then share."""

    def inline(rows: Sequence[Row], quote: Quote) -> str:
        cells = [_cells(row, quote) for row in rows]
        cells[0] = [
            double.format(cell) if kind is float else cell
            for cell, kind in zip(cells[0], _types(rows), strict=True)
        ]
        lines = [f"({', '.join(row)})" for row in cells]
        return template.format(rows=_lines(lines), names=", ".join(_names(rows)))

    return inline


def typed_values(template: str, text: str, double: str, integer: str) -> Inline:
    """For a template that declares its `{columns}`."""

    def inline(rows: Sequence[Row], quote: Quote) -> str:
        types = ({str: text, float: double, int: integer}[kind] for kind in _types(rows))
        columns = ", ".join(map(" ".join, zip(_names(rows), types, strict=True)))
        # One value in parentheses would not be a row.
        padded = [(*row, 0) for row in rows] if len(rows[0]) == 1 else rows
        columns += f", column2 {integer}" if len(rows[0]) == 1 else ""
        return values(template.replace("{columns}", columns))(padded, quote)

    return inline


def unions(rows: Sequence[Row], quote: Quote, text: str = "{}") -> str:
    """`text` gives the first row's texts a type of `{size}` bytes, which the rows below share."""
    sizes = (
        max((len(v.encode()) for v in column if isinstance(v, str)), default=0) or 1
        for column in zip(*rows, strict=True)
    )
    kinds = zip(_cells(rows[0], quote), _types(rows), sizes, strict=True)
    cells = (text.format(cell, size=size) if kind is str else cell for cell, kind, size in kinds)
    first = ", ".join(map(" AS ".join, zip(cells, _names(rows), strict=True)))
    lines = [f"SELECT {first}", *(f"SELECT {', '.join(_cells(row, quote))}" for row in rows[1:])]
    return f"({_lines(lines, ' UNION ALL')}) AS v"


def _json(rows: Sequence[Row], text: Callable[[str], str] = str) -> str:
    """Numbers go as text, since JSON parsers may round them."""
    lines = [
        json.dumps(
            [None if v is None else text(v) if isinstance(v, str) else repr(v) for v in row],
            ensure_ascii=False,
        )
        for row in rows
    ]
    return f"[{_lines(lines)}]"


def mysql(rows: Sequence[Row], quote: Quote) -> str:
    """MySQL and MariaDB spell VALUES differently, and long unions overflow their stack."""
    if len(rows) <= FEW_ROWS:
        return unions(rows, quote)
    names, types = _names(rows), _types(rows)
    size = max(32, *(2 * len(v.encode()) for row in rows for v in row if isinstance(v, str)), 0)
    kind = f"VARCHAR({size})" if size < 2000 else "LONGTEXT"
    paths = ", ".join(
        f"{name} {kind} CHARACTER SET ascii PATH '$[{at}]'" for at, name in enumerate(names)
    )
    # Hex needs no backslash, which the server's sql_mode could read in two ways.
    document = _json(rows, lambda text: text.encode().hex())
    items = (
        f"CONVERT(UNHEX({n}) USING utf8mb4) AS {n}" if t is str else n
        for n, t in zip(names, types, strict=True)
    )
    return (
        f"(SELECT {', '.join(items)} FROM JSON_TABLE('{document}', '$[*]' COLUMNS ({paths})) AS "
        "j) AS v"
    )


def sqlite(rows: Sequence[Row], quote: Quote) -> str:
    """Its planner keeps the number of rows in 16 bits, and builds no index once that overflows."""
    if len(rows) <= (most := 30_000):
        return values("(VALUES{rows}) AS v")(rows, quote)
    each = (sqlite(rows[at : at + most], quote) for at in range(0, len(rows), most))
    return f"({' UNION ALL '.join(f'SELECT * FROM {own}' for own in each)}) AS v"


def trino(rows: Sequence[Row], quote: Quote) -> str:
    """Trino takes seconds to plan a thousand literal rows, and no time for one string."""
    if len(rows) <= FEW_ROWS:
        return values()(rows, quote)
    items = ", ".join(f"fields[{at + 1}] AS {name}" for at, name in enumerate(_names(rows)))
    parsed = f"CAST(JSON_PARSE({quote(_json(rows))}) AS ARRAY(ARRAY(VARCHAR)))"
    return f"(SELECT {items} FROM UNNEST({parsed}) AS j(fields)) AS v"


def doubles_as_text(inline: Inline) -> Inline:
    """For engines that read 1e-9 as a decimal, and give a whole column one scale."""

    def quoted(rows: Sequence[Row], quote: Quote) -> str:
        types = _types(rows)
        texts = [
            [
                str(value).replace("inf", "Infinity")
                if kind is float and value is not None
                else value
                for value, kind in zip(row, types, strict=True)
            ]
            for row in rows
        ]
        return inline(texts, quote)

    return quoted
