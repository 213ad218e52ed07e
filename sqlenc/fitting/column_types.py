"""Settles the type that each column is fitted as."""

import functools
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.rows import Rows
from sqlenc.columns.reader import ColumnTypes
from sqlenc.columns.source import Source
from sqlenc.columns.types import LARGEST_EXACT_DOUBLE, MISSING_TEXTS, NUMBER_PATTERN, ColumnType
from sqlenc.errors import DataError, Faults, brief
from sqlenc.fitting.level_codes import can_be_coded
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.dialects.base import DAY
from sqlenc.state.spec import Spec

_WHOLE = r"0|-?[1-9]\d*"
_NUMERAL = r"-?(0|[1-9]\d*)(\.\d+)?"
_DISTINCT, _MANY_VALUES = 0.9, 50
_BY_FAMILY = {
    "boolean": ColumnType.BOOLEAN,
    "date": ColumnType.DATE,
    "list": ColumnType.LIST,
    "null": ColumnType.TEXT,
}
_DECLARED = {
    "text": ColumnType.TEXT,
    "number": ColumnType.NUMBER,
    "boolean": ColumnType.BOOLEAN,
    "date": ColumnType.DATE,
}


def _is_whole(text: Expr) -> Expr:
    """Whether a text spells a whole number plainly. Some engines have no regular expressions."""
    rest = text
    for digit in "0123456789":
        rest = sql.call("REPLACE", rest, digit, "")

    like = functools.partial(sql.like, text)
    marks = sql.concat(rest, ".")  # some engines ignore trailing spaces
    positive = [sql.equal(marks, "."), like("_%"), exp.Not(this=like("0_%"))]
    negative = [sql.equal(marks, "-."), like("-_%"), exp.Not(this=like("-0%"))]
    return sql.any_of([sql.all_of(positive), sql.all_of(negative)])


def _exceptions(holds: Expr, value: Expr) -> Expr:
    return sql.count(sql.case((sql.equal(sql.indicator(holds), 0), value)))


@dataclass(frozen=True)
class Profile:
    """Asks the rows only what their types and first few values leave open."""

    data: Rows
    declared: Mapping[str, str]

    def _facts(self, name: str, kind: ColumnType, facts: Callable[[Expr], list[Expr]]) -> list[Any]:
        """Aggregates over a column, or over its distinct values if it is text."""
        data = self.data.values_of(name)
        query = data.query()
        source = data.source(query)
        value = source.key(source.read(name, kind)) if kind.is_text else source.read(name, kind)
        table = query.add("found", sql.select({"v": value}, source.table, distinct=kind.is_text))
        value = sql.column("v", table)
        value = query.dialect.apply(query.dialect.key_text, value) if kind.is_text else value
        items = {f"fact_{at}": fact for at, fact in enumerate(facts(value))}
        return list(data.fetch(query, sql.select(items, table)).to_pylist()[0].values())

    def _starts_like(self, name: str, pattern: str) -> bool:
        return all(re.fullmatch(pattern, value, re.ASCII) for value in self.data.head(name))

    def _digits(self, name: str, kind: ColumnType = ColumnType.TEXT) -> int | None:
        """The length of the longest text, if each one spells a whole number."""
        if can_be_coded(rows := self.data.values_of(name)):
            (texts,) = rows.read([rows.source(rows.query()).read(name, kind)])
            is_plain = pc.and_not(pc.ascii_is_decimal(texts), pc.starts_with(texts, "0"))
            others = texts.filter(pc.invert(is_plain))  # a pattern takes ten times as long
            are_whole = pc.all(
                pc.match_substring_regex(others, f"^({_WHOLE})$"), min_count=0
            ).as_py()
            return pc.max(pc.binary_length(texts)).as_py() if are_whole else None
        odd, longest = self._facts(
            name, kind, lambda v: [_exceptions(_is_whole(v), v), exp.Max(this=exp.Length(this=v))]
        )
        return None if odd else longest

    def _text_type(self, name: str) -> ColumnType:
        if not self.data.notation.is_csv:
            return (
                ColumnType.NUMERAL
                if self._starts_like(name, _WHOLE) and self._digits(name)
                else ColumnType.TEXT
            )
        # A file's spelling is its writer's choice, unless the file itself spells a value two ways.
        for kind, pattern, same in (
            (ColumnType.NUMERAL, _NUMERAL, r"REGEXP_REPLACE(x, '\.0$', '')"),
            (ColumnType.TRUTH, "(?i:true|false)", "LOWER(x)"),
        ):
            test = (
                f"BOOL_AND(REGEXP_FULL_MATCH(x, '{pattern}')) AND COUNT(x) = COUNT(DISTINCT {same})"
            )
            if self._starts_like(name, pattern) and self._holds_in_file(name, test):
                return kind
        return ColumnType.TEXT

    def _holds_in_file(self, name: str, test: str) -> bool:
        return bool(self._facts(name, ColumnType.TEXT, lambda v: [DUCKDB.apply(test, v)])[0])

    def _numbers(self, name: str, kind: ColumnType) -> list[Any]:
        """The largest size, and a fraction if there is one."""
        if can_be_coded(self.data) and pa.types.is_integer((column := self.data.column(name)).type):
            ends = pc.min_max(column).as_py().values()
            return [max((abs(end) for end in ends if end is not None), default=None), None]

        def facts(value: Expr) -> list[Expr]:
            number = sql.double(value)
            fraction = sql.case((number.neq(exp.Floor(this=number)), number))
            return [exp.Max(this=exp.Abs(this=number)), exp.Min(this=fraction)]

        return self._facts(name, kind, facts)

    def _numeric_type(self, name: str, read_as: ColumnType = ColumnType.NUMBER) -> ColumnType:
        largest, fraction = self._numbers(name, read_as)
        field = self.data.fields[name]
        is_float = field.family == "float" and not field.is_decimal and read_as is ColumnType.NUMBER
        if largest is None and is_float:  # pandas types a column of nothing but NaN as floats
            return ColumnType.TEXT
        if fraction is None and (largest or 0) < LARGEST_EXACT_DOUBLE:
            return ColumnType.INTEGER
        if fraction is not None or is_float:
            return ColumnType.NUMBER
        is_signed = field.type == "BIGINT"
        return ColumnType.BIGINT if is_signed or largest < 2**63 else ColumnType.NUMERAL

    def _is_days(self, name: str) -> bool:
        return not self._facts(
            name, ColumnType.TIMESTAMP, lambda v: [_exceptions(sql.equal(v % DAY, 0), v)]
        )[0]

    def key_type(self, name: str, *, is_hashed: bool = True) -> ColumnType:
        field = self.data.fields[name]
        if declared := self.declared.get(name):
            return _DECLARED.get(declared) or self._numeric_type(name, ColumnType.BIGINT)
        if field.family == "text":
            return self._text_type(name)
        if field.family in ("integer", "float"):
            kind = self._numeric_type(name)
            has_scale = field.is_decimal and field.family == "float" and "(" in field.type
            may_have_fractions = has_scale and kind is ColumnType.INTEGER and not is_hashed
            return ColumnType.NUMBER if may_have_fractions else kind
        if field.family == "timestamp" and self._is_days(name):
            return ColumnType.DATE
        if field.family not in _BY_FAMILY:
            raise DataError(
                f"Column {brief(name)} has the type {field.type}, with values such as "
                f"{brief(next(iter(self.data.head(name)), None))}, which engines spell "
                "differently. Turn it into text, a number or a date first."
            )
        return _BY_FAMILY[field.family]

    def _are_short_integers(self, name: str) -> bool:
        """A quick test for the usual ids of a CSV file, which need not be made distinct."""
        if not (self.data.notation.is_csv and self.data.head(name)):
            return False
        same = "x IS NOT DISTINCT FROM CAST(TRY_CAST(x AS BIGINT) AS TEXT)"
        test = f"BOOL_AND({same}) AND MAX(raw_STRLEN(x)) <= 18"
        return self._starts_like(name, _WHOLE) and bool(
            self.data.ask(lambda source: {"v": DUCKDB.apply(test, source.column(name))})[0][
                0
            ].as_py()
        )

    def identity_type(self, name: str) -> ColumnType:
        field = self.data.fields[name]
        if field.type in ("BIGINT", "INTEGER") and name not in self.declared:
            return ColumnType.BIGINT
        if name not in self.declared and self._are_short_integers(name):
            return ColumnType.BIGINT
        kind = self.key_type(name)
        if kind is ColumnType.NUMERAL and field.family == "text":
            return ColumnType.BIGINT if (self._digits(name, kind) or 19) <= 18 else kind
        if kind in (ColumnType.NUMBER, ColumnType.LIST):
            raise DataError(
                f"Column {brief(name)} names rows, groups or folds, but holds values such as "
                f"{brief(self.data.head(name)[:3])}. Use whole numbers or text."
            )
        return ColumnType.BIGINT if kind is ColumnType.INTEGER else kind

    def time_type(self, name: str) -> ColumnType:
        given = self.data.fields[name].family
        if given == "text" and not self.data.notation.date_format:
            head = (value.strip().replace(",", ".") for value in self.data.head(name))
            if all(
                re.fullmatch(NUMBER_PATTERN, value) or value.lower() in MISSING_TEXTS
                for value in head
            ):
                given = "integer" if (self._digits(name) or 19) <= 18 else "float"
        return {"integer": ColumnType.BIGINT, "float": ColumnType.NUMBER}.get(
            given, ColumnType.TIMESTAMP
        )

    def checked(self, name: str, kind: ColumnType) -> ColumnType:
        """The type that the plan gives a column, which the column's own must allow."""
        field, is_number = self.data.fields[name], kind is ColumnType.QUANTITY
        suits = ("integer", "float", "boolean") if is_number else ("date", "timestamp", "zoned")
        if field.family in (*suits, "text", "null") or not (head := self.data.head(name)):
            return kind
        remedy = "numbers. For a time use DatePart" if is_number else "dates or times. Convert it"
        raise DataError(
            f"Column {brief(name)} has the type {field.type}, with values such as "
            f"{brief(head[0])}, but its key or encoder needs {remedy}."
        )

    def is_measurement(self, name: str) -> bool:
        """Whether a column has fractions, of which hardly any occurs twice."""
        family = self.data.fields[name].family
        may_be = family == "float" or (family == "text" and self.data.notation.is_csv)
        if name in self.declared or not may_be:
            return False
        head = [text for text in self.data.head(name) if text.lower() not in MISSING_TEXTS]
        number = [text.replace(self.data.notation.decimal or ".", ".") for text in head]
        are_numbers = all(re.fullmatch(NUMBER_PATTERN, text) for text in number)
        if not are_numbers or len(set(head)) <= _DISTINCT * len(head):
            return False
        if all(float(text).is_integer() for text in number):
            return False

        def counts(source: Source) -> dict[str, Expr]:
            value = source.column(name) if family == "text" else source.number(name)
            return {
                "given": sql.count(value),
                "levels": sql.count(exp.Distinct(expressions=[value])),
            }

        given, levels = self.data.ask(counts).to_pylist()[0].values()
        return bool(given >= _MANY_VALUES and levels > _DISTINCT * given)

    def example_fraction(self, name: str) -> Any:
        return self._numbers(name, ColumnType.NUMBER)[1]


def infer_types(plan: Spec, profile: Profile, base: ColumnTypes | None) -> ColumnTypes:
    """A column keeps its type in the base model, unless the plan declares one."""
    earlier = base or ColumnTypes({}, {}, {})

    def inherited(types: Mapping[str, ColumnType], name: str) -> ColumnType | None:
        return None if name in profile.declared else types.get(name)

    def level_type(name: str) -> ColumnType:
        if (kind := inherited(earlier.keys, name)) and kind.has_levels:
            return kind
        if profile.is_measurement(name) and name not in hashed:
            raise DataError(
                f"Column {brief(name)} holds fractions such as {profile.data.head(name)[0]}, "
                "and nearly each is a level of its own, from which nothing can be learned. Use "
                f"Bins({name!r}) or Numeric, or if they are meant as levels, give "
                f"types={{{name!r}: 'number'}}."
            )
        return profile.key_type(name, is_hashed=name in hashed)

    hashed = dict.fromkeys(plan.hashed_columns)
    types = ColumnTypes(
        {
            name: profile.checked(name, kind) if kind else level_type(name)
            for name, kind in plan.inputs.items()
        },
        {
            name: inherited(earlier.identities, name) or profile.identity_type(name)
            for name in plan.identity_columns
        },
        {name: earlier.times.get(name) or profile.time_type(name) for name in plan.time_columns},
        {
            name: spelling
            for name, spelling in earlier.spellings.items()
            if name in (*plan.key_columns, *plan.identity_columns) and name not in profile.declared
        },
        profile.data.notation | earlier.notation,
    )
    for name in hashed:
        if types.keys[name] is ColumnType.NUMBER:
            raise DataError(
                f"Column {brief(name)} holds fractions such as {profile.example_fraction(name)}, "
                "which engines spell differently, so it cannot be hashed or cleaned. Use Bins, "
                "round it, or turn it into text."
            )
    faults = Faults()
    faults.add(*_list_faults(plan, types))
    for scheme in plan.schemes:
        with faults.gather():
            scheme.check(types)
    faults.check()
    return types


def _list_faults(plan: Spec, types: ColumnTypes) -> Iterator[str]:
    for encoder in plan.encoders:
        for key in encoder.keys:
            lists = [column for column in key.columns if types.keys[column] is ColumnType.LIST]
            if fault := encoder.key_fault(key, lists):
                yield fault
