"""A column's type in DuckDB's words, from what a driver says of it."""

import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

SNOWFLAKE_JSON = (5, 9, 10)
"""The codes of VARIANT, OBJECT and ARRAY."""


def _codes(**types: Sequence[int]) -> dict[int, str]:
    return {code: name for name, codes in types.items() for code in codes}


_POSTGRES = _codes(
    BOOLEAN=[16],
    BIGINT=[20, 21, 23],
    FLOAT=[700],
    DOUBLE=[701],
    DECIMAL=[1700],
    VARCHAR=[25, 1043],
    CHAR=[1042],
    UUID=[2950],
    INET=[869],
    DATE=[1082],
    TIME=[1083],
    TIMESTAMP=[1114],
    TIMESTAMPTZ=[1184],
    INTERVAL=[1186],
    BYTEA=[17],
)
_BY_CODE = {
    "postgres": _POSTGRES,
    "redshift": _POSTGRES,
    "mysql": _codes(
        BIGINT=[1, 2, 3, 9, 13],
        HUGEINT=[8],  # the code does not say whether it has a sign
        FLOAT=[4],
        DOUBLE=[5],
        DECIMAL=[0, 246],
        TEXT=[15, 247, 248, 249, 250, 251, 252, 253, 254],
        DATE=[10, 14],
        TIME=[11],
        TIMESTAMP=[7, 12],
    ),
    "snowflake": _codes(
        DECIMAL=[0],
        DOUBLE=[1],
        VARCHAR=[2],
        DATE=[3],
        TIMESTAMP=[4, 8],
        TIMESTAMPTZ=[6, 7],
        TIME=[12],
        BOOLEAN=[13],
    )
    | {10: "VARCHAR[]"},
}
_BY_NAME = {
    r"bool(ean)?": "BOOLEAN",
    r"u(int64|bigint)|u?int(128|256)|u?hugeint": "HUGEINT",
    r"u?(tiny|small|big)?int(eger|\d+)?": "BIGINT",
    r"real|float32": "FLOAT",
    r"double|float64": "DOUBLE",
    r"(big)?(decimal|numeric).*": "DECIMAL",
    r"varchar.*|string": "VARCHAR",
    r"char.*": "CHAR",
    r"uuid": "UUID",
    r"blob": "BLOB",
    r"enum.*|fixedstring.*|ipv[46]|ipaddress": "TEXT",
    r"date(32)?": "DATE",
    r"time(\(\d\))?": "TIME",
    r"timestamp.* with time zone": "TIMESTAMPTZ",
    r"(timestamp|datetime).*": "TIMESTAMP",
}


def described_type(dialect: str, column: Sequence[Any]) -> str | None:
    """From an entry of a cursor's description. None if that does not settle it."""
    code, scale = column[1], column[5] if len(column) > 5 else None
    if isinstance(code, int):
        found = _BY_CODE.get(dialect, {}).get(code)
    else:
        name = re.sub(r"^(?:(?:nullable|lowcardinality)\()+(.*?\)??)\)*$", r"\1", str(code).lower())
        if name == "float":
            return "DOUBLE" if dialect == "bigquery" else "FLOAT"
        found = next(
            (own for pattern, own in _BY_NAME.items() if re.fullmatch(pattern, name)), None
        )
        if digits := re.search(r"\(\d+, *(\d+)", name):
            scale = int(digits[1])
    if found == "DECIMAL" and scale is not None and 0 <= scale <= 38:
        return f"DECIMAL(38,{scale})"
    return found


def arrow_type(kind: pa.DataType) -> str | None:
    """For drivers that describe a column in Arrow's terms."""
    if pa.types.is_timestamp(kind):
        return "TIMESTAMPTZ" if kind.tz else "TIMESTAMP"
    name = {"float": "real", "large_string": "string"}.get(str(kind), str(kind))
    return described_type("", [None, getattr(kind, "type_name", name).partition("[")[0]])


def enum_labels(duckdb_type: str) -> list[str] | None:
    if not duckdb_type.startswith("ENUM("):
        return None
    return [label.replace("''", "'") for label in re.findall("'((?:[^']|'')*)'", duckdb_type)]
