"""The record that holds what differs between engines."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import sqlglot
from sqlglot import exp

from sqlenc import sql
from sqlenc.errors import UnsupportedError, brief
from sqlenc.sql import Expr, Operand
from sqlenc.sql.dialects import inline, letters, tidy
from sqlenc.sql.dialects.deploying import Deploying

NULL_SAFE_EQUAL = "x IS NOT DISTINCT FROM y"
HASHABLE_EQUAL = "COALESCE(x, blank) = COALESCE(y, blank) AND (x IS NULL) = (y IS NULL)"
"""For engines that lack IS NOT DISTINCT FROM, or join on it with a nested loop."""

FLAGGED_EQUAL = (
    "COALESCE(x, blank) = COALESCE(y, blank)"
    " AND CASE WHEN x IS NULL THEN 1 ELSE 0 END = CASE WHEN y IS NULL THEN 1 ELSE 0 END"
)
"""The same, for engines that cannot compare two conditions."""


ZONE_ENDING = "[ T][0-9:.]+ ?[-+A-Z]"
"""Finds the zone after the time of day, in ISO text."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What one statement may hold: the engine's own limit, or the size at which it slows badly."""

    columns: int
    joins: int = 60
    ctes: int = 100_000
    sql_bytes: int = 16_000_000
    inline_rows: int = 100_000
    name_bytes: int = 255
    table_name_bytes: int = 127
    view_bytes: int | None = None
    nested_cases: int | None = None
    splits: int | None = None
    """Of a learner's trees, where the statement's size does not set the limit."""
    splits_in_a_sum: int | None = None
    compiled_splits: int = 0
    """Past this many, the trees are written as `uncompiled`."""
    rereads: int | None = None
    """Where a CTE may be computed anew for each use, how many keys may each read the source."""


@dataclass(frozen=True, kw_only=True)
class Loading:
    """How lookup tables are made and filled. Without `copy`, the script holds INSERTs."""

    types: Mapping[str, str] = field(default_factory=dict)
    """Column types, where they are not TEXT, DOUBLE, BIGINT and INT."""
    create: str = "CREATE TABLE {table} ({columns})"
    create_as: str | None = "CREATE TABLE {table} AS\n{select}"
    name_quote: str | None = None
    """For a column's name in `create`, where that is not as in a query."""
    copy: Sequence[str] = ()
    """Statements that make `{table}` and fill it from `{file}`, or from the `{folder}` it is in."""
    file_format: str = "parquet"
    reads_local_files: bool = True
    needs_location: bool = False
    insert_rows: int = 5000
    index: str | None = None
    """For engines whose joins use an index on a lookup's `{keys}`."""
    sized_text: str | None = None
    """The type that a key of up to `{size}` bytes is to have, if it is not TEXT."""
    index_bytes: int | None = None
    """The most that the keys of one index may hold."""
    analyze: str | None = None
    rename: str = "ALTER TABLE {table} RENAME TO {name}"
    has_transactions: bool = False
    """Whether they take in CREATE and DROP."""


DAY = 86_400_000_000
DAYS_TO_1970 = 719_162
_VALUES = inline.values()
_TRANSLATE = letters.by_template("raw_TRANSLATE(x, capitals, smalls)")


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How one engine spells the few things that sqlglot cannot translate faithfully.

    Most text fields are SQL in the engine's own dialect, over an operand called `x`.
    """

    name: str
    sqlglot_name: str
    limits: Limits
    loading: Loading
    deploying: Deploying | None = None

    session: Sequence[str] = ()
    """What sqlenc sets on a connection before it reads anything."""

    text: str = "CAST(x AS TEXT)"
    printed: str | None = None
    """The text that a driver gives, where a cast drops padding or adds a netmask."""
    decoded: str | None = None
    """The text of bytes, where `text` would escape them."""
    is_parsed: str = "CAST(COALESCE(NULLIF(x, x), probe) AS VARCHAR(40)) <> probe"
    """Whether a column holds numbers, booleans or times. The default needs no name of a type:
    the text `probe`, such as '00', changes once it is made to share a type with the column."""
    is_dynamic: bool = False
    """Whether each value has a type of its own, whatever its column's."""
    numeral: str
    """A number of any type in plain digits, without an exponent or needless zeros."""
    is_true: str = "x"
    """A boolean column as a condition."""
    boolean_text: str | None = None
    """The text of a column that may be boolean, where `text` cannot take one."""
    exact: str = "x"
    """Makes text compare, group and sort by its bytes, whatever the column's collation."""
    key_end: str = ""
    """Added to each key where comparisons ignore trailing spaces."""
    bounded_key: str = "x"
    """A key that is known to have at most `size` bytes."""
    key_text: str = "x"
    """The text of a key again."""
    number: str = "CAST(x AS DOUBLE)"
    """A column as a double, with NaN as NULL."""
    is_rounded: str | None = None
    """Whether a value is a float too large to be exact, where its text has no exponent to tell."""
    is_number: str | None = None
    """Whether `number` is right, for engines whose cast makes 0 or NULL of any text."""
    shortest: str | None = None
    """As `number`, but a 32-bit float is the shortest decimal that gives it."""
    flag: str | None = None
    """As `number` for 1 and 0, where that cannot take a boolean."""
    number_key: str = "x"
    """A double in a form that can be joined and partitioned by."""
    date_text: str = "CAST(CAST(x AS DATE) AS TEXT)"
    timestamp: str = "CAST(x AS TIMESTAMP)"
    """A time without a zone, from text."""
    microseconds: str
    """Time since 1970. A time without a zone counts as UTC, whatever the connection's zone."""
    any_microseconds: str | None = None
    """The same for a column that may hold ISO text, where `microseconds` cannot take that."""
    day: str = f"CAST('0001-01-01' AS DATE) + CAST(x / {DAY} AS INT)"
    """The date that is `x` microseconds after the start of the year 1."""
    date_parts: Mapping[str, str] = frozendict(
        {part: f"EXTRACT({part.upper()} FROM x)" for part in ("year", "month", "day")}
    )
    editable: str | None = None
    """Text for `trim` and `lower` to work on, where that of `exact` is bytes."""
    trim: str = "raw_BTRIM(x, spaces)"
    """Without any of the characters in `spaces` at either end, which is what `pattern` finds."""
    lower: letters.Lower = _TRANSLATE
    md5: str = "MD5(x)"
    """Lower-case hex, of UTF-8 bytes."""
    hash: str
    """The first eight digits of `md5`, as an integer."""
    unhex: str | None = None
    """Text from the hex digits of its UTF-8 bytes."""
    list_text: str | None = None
    """A list's items, joined by `separator`."""
    words: str | None
    """A query with a row (phrase, word) for each piece of the `{text}` in `{phrases}`."""
    map_words: str | None = None
    """One text that joins `{value}` for each piece of `{text}`, without reading other rows."""
    mapped_word: str = "word__"
    """The piece, as `{value}` can read it."""
    fail: str
    """Stops the query and shows the text `x`. Its type is an integer."""
    is_eager: bool = False
    """Whether it may compute a branch for rows that do not take it."""
    null_safe_equal: str = NULL_SAFE_EQUAL
    repeatable_sum: str = "SUM(x)"
    wide_integer: str | None = None
    """An integer type of 128 bits, with which sums of doubles become exact."""

    inline_rows: inline.Inline = _VALUES
    numbers: str | None = None
    """A table whose `place` runs from one number to another."""
    inline_needs_cast: Sequence[str] = ("TEXT", "DOUBLE", "BIGINT", "INT")
    """The types that those rows do not have by themselves. Text then gets its collation too."""
    escape: Callable[[str], str | None] | None = None
    """The literal for text that sqlglot's own would not carry intact."""
    escape_name: Callable[[str], str | None] | None = None
    """The same for a column's name."""
    quotes_doubles: bool = False
    """Whether a number with an exponent is still read as a decimal, which has a limited range."""
    casts_doubles: bool = False
    """Whether it is read as a decimal of any size, whose arithmetic is slow."""
    rewrites: Sequence[Callable[[Expr], Expr | None]] = ()
    """Each gives the engine's own better way to write a CASE, a cast or a modulo, if it has one."""
    types_literals: bool = True
    """Whether a quoted literal that a subquery selects is text. If not, it gets a cast."""
    any_table: str | None = None
    """One that all users can read, where a query without a table runs on another engine."""
    nests_with: bool = True
    """Whether a CTE or a subquery may have CTEs of its own."""
    loose: str | None = None
    """Text under a collation that ignores case, for checking that `exact` undoes that."""
    illegal_name: str = "\0"
    """A pattern that no column's name may contain."""
    folds_to_upper: bool = False
    aliases_shadow: bool = False
    """Whether an output's name can hide an input column of the same SELECT."""
    star_renames: bool = False
    """Whether `src.*` calls a column `src.name` if a joined table has one of that name."""
    reverses_windows: bool = False
    """Whether a sum in falling order may be computed by subtraction, to share a rising sort."""
    materializes: bool = False
    """Whether a CTE can be marked MATERIALIZED."""
    materializing_limit: int | None = None
    """A LIMIT that has the same effect."""
    fences_by_distinct: bool = False
    """Whether it takes a DISTINCT to stop the planner from copying a CTE's expressions."""
    fences_by_offset: bool = False
    """Whether OFFSET 0 does that for a lateral join."""
    fence_column: str | None = None
    """A value that does so for the rows under it, and lets a filter through."""
    uncompiled: str | None = None
    """A long expression `{x}`, kept out of the code made for the query."""
    shares_tests: bool = False
    """Whether trees run sooner if their commonest tests are first computed for all rows."""
    names_in_subquery: bool = False
    """Whether a subquery in an expression can name values of the row, and computes them once."""
    indexes_materialized: bool = False
    """Whether a CTE must be materialized before a join to it is quick."""
    checks_outside_with: bool = False
    """Whether a query that has both CTEs and a scalar subquery cannot be run in parallel."""
    no_rows: str = "WHERE 1 = 0"
    """Ends a query that is only run for its columns, so that none of its checks is."""
    text_digest: str | None = None
    """A number for a text, where a join can index that and not text of unknown length."""
    window_padding: str | None = None
    """A table of one row that the planner takes for many. It is joined to each step that has a
    window function, where the planner would expect one row and so build no index."""
    star_except: Literal["EXCEPT", "EXCLUDE"] | None = None
    """The word with which `src.*` leaves columns out."""
    lateral: Literal["LATERAL", "APPLY", "UNNEST"] | None = None
    """How a join names values that are computed from the row on its left."""
    once_per_row: str | None = None
    """A table `{alias}` whose one `value` is `{x}`, of `{type}`, computed once for each row.

    It is for engines that would copy a named expression into every column that uses it.
    """

    def apply(self, template: str, x: Operand = None, **operands: Operand) -> Expr:
        """One of the templates above, with its operands filled in."""
        values = {"x": x, **operands}
        if template == "x":
            return sql.literal(x)

        def fill(node: Expr) -> Expr | None:
            if node.name not in values:
                return None
            value, parent = sql.literal(values[node.name]), node.parent
            in_operator = isinstance(
                parent, exp.Binary | exp.Unary | exp.Predicate
            ) and not isinstance(parent, exp.Paren)
            return exp.Paren(this=value) if in_operator and isinstance(value, exp.Binary) else value

        return sql.substituted(_parse(template, self.sqlglot_name), fill)

    def require(self, template: str | None, lacks: str) -> str:
        if template is None:
            raise UnsupportedError(f"{self.name} {lacks}")
        return template

    def check_fits_view(self, text: str) -> None:
        if (most := self.limits.view_bytes) and len(text.encode()) > most:
            raise UnsupportedError(
                f"A view on {self.name} holds {most:,} bytes of SQL, and this one needs more. Use "
                "materialize='table'."
            )

    def key(self, text: Expr) -> Expr:
        """Text in the form in which it is joined and grouped."""
        return self.apply(self.exact, sql.concat(text, self.key_end) if self.key_end else text)

    def key_literal(self, level: Any) -> Expr:
        return sql.literal(level + self.key_end if isinstance(level, str) else level)

    def same(self, left: Expr, right: Expr, *, text: bool) -> Expr:
        """Equality under which NULL matches NULL, in a form that the engine can hash."""
        return self.apply(self.null_safe_equal, left, y=right, blank="" if text else 0)

    def with_digest(self, equality: Expr) -> Expr:
        """Marks an equality of texts whose right side is a column of a joined CTE."""
        equality.meta[tidy.BY_DIGEST] = self.text_digest is not None
        return equality

    def column_name(self, name: str) -> exp.Identifier:
        """A column's name, as this engine's users would expect it to resolve."""
        if len(name.encode()) > self.limits.name_bytes or re.search(self.illegal_name, name):
            raise UnsupportedError(
                f"{self.name} cannot have a column called {brief(name)}: the name is too long or "
                "holds a character that is not allowed. Rename the column and fit again."
            )
        folds = self.folds_to_upper and re.fullmatch("[a-z_][a-z0-9_$]*", name, re.I | re.A)
        return sql.quoted(name.upper() if folds else name)

    @functools.cached_property
    def _sqlglot(self) -> sqlglot.Dialect:
        return sqlglot.Dialect.get_or_raise(self.sqlglot_name)

    def rows(self, values: Sequence[inline.Row]) -> Expr:
        """A table `v` of literal rows, with the columns column1, column2 and so on."""
        generator = self._sqlglot.generator()

        def quote(text: str) -> str:
            if not (literal := sql.literal(text)).is_string:  # it had to be cut into pieces
                return self.render(literal)
            return self._escaped(text) or generator.sql(literal)

        return sql.verbatim(self.inline_rows(values, quote))

    def render(self, tree: Expr) -> str:
        strict: dict[str, Any] = {"unsupported_level": sqlglot.ErrorLevel.RAISE}
        if tree.is_string:
            return self._escaped(tree.this) or self._sqlglot.generate(tree)
        tree = tree.copy()  # the generator changes nodes, and ours are shared
        for select in list(tree.find_all(exp.Select)) if self.star_renames else ():
            tidy.rename_joined_columns(select)
        for join in list(tree.find_all(exp.Join)) if self.text_digest else ():
            digest = functools.partial(self.apply, str(self.text_digest))
            tidy.join_by_digests(join, digest, self.materializing_limit)
        for select in () if self.types_literals else list(tree.find_all(exp.Select)):
            for item in (own.unalias() for own in select.expressions if own.unalias().is_string):
                item.replace(self.apply(self.text, item.copy()))
        parens = []
        for node in list(tree.walk()):
            if isinstance(node, exp.Paren):
                parens.append(node)
            elif isinstance(node, exp.Select):
                tidy.unqualify(
                    node, aliases_shadow=self.aliases_shadow, keep_aliases=self.star_renames
                )
            elif isinstance(
                node, exp.Least | exp.Greatest
            ):  # so that sqlglot leaves them as they are
                node.set("ignore_nulls", bool(self._sqlglot.LEAST_GREATEST_IGNORES_NULLS))
            elif isinstance(node, exp.Ordered) and node.args.get("nulls_first") is None:
                first = "nulls_are_large" if node.args.get("desc") else "nulls_are_small"
                node.set("nulls_first", first == self._sqlglot.NULL_ORDERING)
            elif isinstance(node, exp.Literal) and (written := self._literal(node)):
                node.replace(written)
        names = (node for node in tree.find_all(exp.Identifier) if node.quoted)
        for name in list(names) if self.escape_name else ():
            if self.escape_name and (escaped := self.escape_name(name.this)):
                name.replace(exp.Var(this=escaped))
        for rewrite in self.rewrites:
            for node in list(tree.find_all(exp.Case, exp.Cast, exp.Mod)):
                if better := rewrite(node):
                    node.replace(better)
        flat = self._sqlglot.generator(**strict)
        if isinstance(tree, exp.Paren):
            return flat.sql(tree)
        for paren in reversed(parens):
            # The pretty printer would give each pair of parentheses three lines.
            paren.replace(paren.this if tidy.is_redundant(paren) else sql.verbatim(flat.sql(paren)))
        return self._sqlglot.generate(tree, copy=False, pretty=True, max_text_width=100, **strict)

    def one_line(self, tree: Expr) -> str:
        """An expression as text, for a template to hold."""
        return self.render(exp.Paren(this=tree))[1:-1]

    def _literal(self, node: exp.Literal) -> Expr | None:
        """What to write in place of a literal that would not arrive intact."""
        if node.is_string:
            return sql.verbatim(escaped) if (escaped := self._escaped(node.this)) else None
        if not (self.quotes_doubles and "e" in node.this):
            return None
        is_cast = isinstance(node.parent, exp.Cast)
        text = node.this.removesuffix("e0")
        return sql.literal(text) if is_cast else sql.double(text)

    def _escaped(self, text: str) -> str | None:
        if "\0" in text:
            raise UnsupportedError(
                f"The level {brief(text)} holds a NUL character, which SQL text cannot carry. "
                "Remove it from the data and fit again."
            )
        return self.escape(text) if self.escape else None


def without_zeros(decimal: str, text: str = "VARCHAR") -> str:
    """The digits of a decimal that has a scale, up to the last that matters."""
    return f"raw_RTRIM(raw_RTRIM(CAST({decimal} AS {text}), '0'), '.')"


def hex_digits_value(digest: str, find: str) -> str:
    """Eight hex digits as a number, for engines that cannot parse hexadecimal."""
    return " + ".join(
        f"({find}('0123456789abcdef', SUBSTR({digest}, {place + 1}, 1)) - 1) * "
        f"CAST({16 ** (7 - place)} AS BIGINT)"
        for place in range(8)
    )


@functools.cache
def _parse(template: str, dialect: str) -> Expr:
    """sqlglot rewrites functions that it knows. One marked with `raw_` is left as it is."""
    tree = sqlglot.parse_one(template, read=dialect)
    for call in tree.find_all(exp.Anonymous):
        call.set("this", call.name.removeprefix("raw_"))
    return tree
