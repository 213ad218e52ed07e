"""Runs a model's query in DuckDB, over frames, files and relations."""

import functools
import importlib.util
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
from sqlglot import exp
lazy from scipy import sparse

from sqlenc import sql
from sqlenc.backends import files, loading, plain_queries
from sqlenc.backends.frames import as_frame
from sqlenc.backends.inputs import Input, open_input
from sqlenc.backends.local import Relation, cursor, temporary_name
from sqlenc.backends.memory import in_position, named_columns
from sqlenc.backends.rows import run_all
from sqlenc.columns.keys import Words
from sqlenc.columns.local_source import POSITION
from sqlenc.columns.source import Source
from sqlenc.compiler.context import Request, Training
from sqlenc.compiler.select import check_kept
from sqlenc.errors import DataError, PlanError, UnsupportedError, brief
from sqlenc.execution.coded_frames import CodedFrames
from sqlenc.execution.gathering import Gatherer
from sqlenc.execution.kept_columns import kept_items, kept_types
from sqlenc.execution.overwriting import check_is_no_input
from sqlenc.execution.runtime import Runtime
from sqlenc.fitting.folds import check_trainable
from sqlenc.fitting.level_codes import can_be_coded
from sqlenc.fitting.recognition import check_are_fitted_rows
from sqlenc.fitting.row_summary import summarise_rows
from sqlenc.fitting.row_values import with_values_read
from sqlenc.fitting.source_checks import check_values
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.query import Query
from sqlenc.state.layout import FeatureGroup
from sqlenc.stats.bounds import Bounds

REMEDY = "Pass the whole training set, or name it with history=. For new rows, use training=False."
_MOST_CACHED_QUERIES = 32
"""For each group."""
LARGE_ROWS = 5_000_000


@dataclass(frozen=True)
class Call:
    """The arguments of `transform`, checked."""

    data: Any
    training: bool
    keep: Sequence[str] | None
    history: Any
    form: str
    con: Any
    checks: Collection[Literal["rows", "folds"]] = ("rows", "folds")
    """In training: whether these are the fitted rows, and whether each fold has rows to count."""
    types: tuple[tuple[str, str], ...] = ()
    """Of the features that are not to have their usual ones."""
    fitted_rows: Input | None = None
    """The data, if a fit has just read it into memory or into a table."""
    is_just_fitted: bool = False
    """Whether a fit has just checked these very rows, which a relation may not give again."""


@dataclass(frozen=True)
class Wanted:
    """What to compute, apart from the rows to compute it for."""

    form: str = "wide"
    keep: tuple[str, ...] = ()
    bounds: Bounds | None = None
    """Of the rows to count; None in serving."""
    in_order: bool = False
    kept_types: tuple[tuple[str, str], ...] = ()
    """The types to give kept columns that come as text."""
    types: tuple[tuple[str, str], ...] = ()
    groups: tuple[FeatureGroup, ...] | None = None
    is_row_by_row: bool = False
    """Whether the rows are distinct or few, so that work on each distinct key saves nothing."""


@dataclass(frozen=True)
class Compiled:
    query: Query
    select: exp.Select
    may_fail: bool
    """Whether it checks values as it goes."""

    @functools.cached_property
    def text(self) -> str:
        return self.query.render(self.select)


class Transformer:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._fitted = runtime.fitted
        self._compiled: dict[Any, Compiled] = {}
        self._gatherers: dict[FeatureGroup, Gatherer] = {}

    @property
    def _coded(self) -> CodedFrames:
        """If kept, it would make a cycle that holds a dropped model's memory for a while."""
        return CodedFrames(self._runtime, self.some_features, self._gatherers)

    def transform(self, call: Call) -> Any:
        rows, places = self._open(call)
        rows, wanted = self._checked(call, rows)
        if call.form == "sparse":
            return self._sparse(rows, wanted)
        kept = tuple(rows.columns[at] for at in places)
        if rows.frame is None or rows.scan:
            return self._lazy(rows, self._keeping(rows, wanted, kept, typed=True))
        if call.form == "long":
            return rows.frame.native(self._fetch(rows, replace(wanted, in_order=True)))
        check_kept(self._fitted.feature_names, kept)
        if can_be_coded(rows) and self._coded.suits(rows):
            found = self._coded.features(rows, wanted.bounds, dict(wanted.types))
        else:
            found = named_columns(self._each_row(rows, wanted))
        return rows.frame.joined(places, found)

    def some_features(
        self,
        rows: Input,
        groups: Sequence[FeatureGroup],
        bounds: Bounds | None = None,
        types: Mapping[str, str] | None = None,
        *,
        is_row_by_row: bool = False,
    ) -> pa.Table:
        """Those of some groups for a frame, in the order of its rows."""
        names = (name for group in groups for name in self._fitted.names[group])
        own = tuple((name, types[name]) for name in names if types and name in types)
        wanted = Wanted(bounds=bounds, types=own, groups=tuple(groups), is_row_by_row=is_row_by_row)
        return self._each_row(rows, wanted)

    def write(self, call: Call, path: Path, *, overwrite: bool) -> None:
        if path.is_dir():
            raise PlanError(f"{brief(str(path))} is a folder. Name a file to write.")
        files.output_options(path)  # a name that cannot be written fails before the work
        given, labels = [call.data, call.history], list[str]()
        if (frame := as_frame(call.data)) is not None:
            con, index = call.con or cursor(), frame.index()
            keep = None if call.keep is None else list(dict.fromkeys([*index, *call.keep]))
            table = frame.to_arrow(index)
            labels = table.column_names
            if frame.merges_markers:
                keys = [n for n in self._fitted.plan.key_columns if n in frame.columns]
                check_values(self._fitted, open_input(call.data, keys))
            call = replace(call, data=con.from_arrow(table), keep=keep, con=con, fitted_rows=None)
        rows, places = self._open(call, labels)
        if path.exists():
            check_is_no_input(self._fitted, path, rows, given, overwrite=overwrite)
        kept = tuple(rows.columns[at] for at in places)
        is_counted = call.training and call.history is None
        with rows.parsed_once(kept) if is_counted else nullcontext(rows) as ready:
            self._write(*self._checked(call, ready), kept, path)

    def _write(self, rows: Input, wanted: Wanted, kept: tuple[str, ...], path: Path) -> None:
        wanted = self._keeping(rows, wanted, kept, typed=files.file_format(path.name) != "csv")
        if rows.frame is not None:
            files.write(rows.engine, *self._from_memory(rows, wanted), path)
            return
        compiled = self._compile(rows, wanted)
        is_large = wanted.bounds is not None and wanted.bounds.rows >= LARGE_ROWS
        with ExitStack() as stack:
            if is_large and rows.paths and not rows.engine.anchor:
                _set_aside_heavy_steps(rows, compiled, stack)
            files.write(rows.engine, compiled.text, rows.all_tables | compiled.query.tables, path)

    def _keeping(
        self, rows: Input, wanted: Wanted, kept: tuple[str, ...], *, typed: bool
    ) -> Wanted:
        types = kept_types(self._fitted.layout.types, rows, kept) if typed else {}
        return replace(wanted, keep=kept, in_order=True, kept_types=tuple(types.items()))

    def _kept(self, source: Source, wanted: Wanted) -> list[Expr]:
        return kept_items(self._fitted.layout.types, source, wanted.keep, dict(wanted.kept_types))

    def _open(self, call: Call, labels: Sequence[str] = ()) -> tuple[Input, Sequence[int]]:
        """The rows, and the places of the columns to keep."""
        plan = self._fitted.plan
        if not call.training:
            self._fitted.require_stats("transform")
        read = self._fitted.columns_to_encode(
            call.training, call.history is not None, call.form == "long"
        )
        rows, width = call.fitted_rows, self._fitted.width
        if rows is None or (
            rows.scan
            and rows.frame is not None
            and not (loading.has_room(rows, width) and self._gains_from_loading(call, rows))
        ):
            rows = open_input(call.data, read, call.con, labels=labels)
        places = rows.kept_places(call.keep, plan.without_dropped)
        if not rows.is_stored and self._gains_from_loading(call, rows):
            rows = loading.loaded(rows, [rows.columns[at] for at in places], width) or rows
        if call.history is not None:
            past = open_input(
                call.history, self._fitted.history_columns, call.con, "sqlenc_history"
            )
            engine = rows.engine if rows.engine.anchor or not past.engine.anchor else past.engine
            rows = replace(rows, engine=engine, history=past)
        return rows, places

    def _checked(self, call: Call, rows: Input) -> tuple[Input, Wanted]:
        for given in filter(None, [rows, rows.history]):
            check_values(self._fitted, given)
        if rows.history is None:
            rows = with_values_read(self._fitted.layout, rows)
        bounds = self._bounds(call, rows) if call.training else None
        if call.training and rows.history is None:
            rows = replace(rows, checked=self._fitted.plan.summarised_columns)
        return rows, Wanted(call.form, bounds=bounds, types=call.types)

    def _gains_from_loading(self, call: Call, rows: Input) -> bool:
        """Serving a few keys from Parquet is one pass anyway, and can stay lazy."""
        is_one_pass = rows.format == "parquet" and not call.training
        has_many_keys = len(self._fitted.names) > DUCKDB.limits.joins
        kept = len(rows.columns if call.keep is None else call.keep)
        fits = self._fitted.width + kept <= DUCKDB.limits.columns
        is_plain = call.form == "wide" and call.history is None and self._fitted.learner is None
        return is_plain and fits and (has_many_keys or not is_one_pass)

    def _from_memory(self, rows: Input, wanted: Wanted) -> tuple[str, dict[str, Any]]:
        """For a file that has been loaded: a query that only puts the columns together."""
        names = self._fitted.feature_names
        check_kept(names, wanted.keep)
        found = self._coded.features(rows, wanted.bounds, dict(wanted.types))
        rows = rows.with_columns({f"feature__{at}": found[name] for at, name in enumerate(names)})
        source = rows.source(query := rows.query())
        features = (
            sql.alias(sql.column(f"feature__{at}"), DUCKDB.column_name(name))
            for at, name in enumerate(names)
        )
        # Giving a column its type takes an IN list, which may reorder the rows.
        order = [source.position()] if wanted.kept_types else []
        items = [*self._kept(source, wanted), *features]
        select = sql.select(items, source.table, order=order)
        return query.render(select), rows.tables

    def _bounds(self, call: Call, rows: Input) -> Bounds:
        """Of the rows to count, once they are known to suit training."""
        fitted, past = self._fitted, rows.history
        if past is not None and not fitted.plan.trains_in_sql:
            raise DataError(
                "With history=, each row must be found again among the history, so that it does "
                "not see its own target. Name a column that identifies each row: Plan(..., "
                "row_id='id')."
            )
        if call.is_just_fitted:
            if "folds" in call.checks and not fitted.plan.trains_in_sql:
                check_trainable(fitted.layout, rows, fitted.row_summary, fitted.plan.schemes)
            elif "folds" in call.checks and (why := fitted.untrainable()):
                raise DataError(why)
            return fitted.row_summary.bounds
        with (past or rows).parsed_once() as counted:
            row_summary = summarise_rows(fitted.layout, counted)
            checks: list[Callable[[], None]] = []
            if past is None and "rows" in call.checks:
                checks.append(lambda: check_are_fitted_rows(fitted, counted, row_summary, REMEDY))
            # Under a time scheme, the rows to encode may well come after all of the history.
            schemes = [s for s in fitted.plan.schemes if past is None or not s.times]
            if "folds" in call.checks:
                checks.append(lambda: check_trainable(fitted.layout, counted, row_summary, schemes))
            run_all(counted, checks)
        return row_summary.bounds

    def _compile(self, rows: Input, wanted: Wanted) -> Compiled:
        layout, query = self._fitted.layout, rows.query()
        source, past = rows.source(query, positions=True), rows.history
        counted = layout.reader(past.source(query)) if past else None
        training = Training(wanted.bounds, counted, is_checked=True) if wanted.bounds else None
        request = Request(source, training, groups=wanted.groups, types=dict(wanted.types))
        has_words = any(isinstance(key, Words) for g in wanted.groups or () for key in g.keys)
        request = replace(request, reads_all_rows=has_words or not wanted.is_row_by_row)
        if wanted.form == "wide":
            select = self._runtime.compile(
                query, replace(request, keep=wanted.keep, position=not wanted.in_order)
            )
            order, kept = [source.position()], self._kept(source, wanted)
            select.set("expressions", [*kept, *select.expressions[len(kept) :]])
        else:
            row_id = layout.plan.row_id if wanted.form == "long" else None
            select = self._runtime.compile(
                query, replace(request, long_id=(row_id, sql.quoted(row_id or "row")))
            )
            order = [sql.literal(1), sql.literal(2)]
        if wanted.in_order:
            select.set("order", sql.ordered(order))
        refuses = any(
            "error" in (g.encoder.unseen, g.encoder.missing) for g in wanted.groups or layout.groups
        )
        return Compiled(query, select, refuses or bool(source.may_fail))

    def _kept_query(self, rows: Input, wanted: Wanted) -> Compiled:
        """Compiling takes longer than a small run, and for a frame depends only on the types."""
        if rows.frame is None or rows.history is not None:
            return self._compile(rows, wanted)
        key = (wanted, rows.may_be_collated, rows.given, *rows.fields.items())
        if (compiled := self._compiled.get(key)) is None:
            if len(self._compiled) >= _MOST_CACHED_QUERIES * len(self._fitted.names):
                self._compiled = {}
            compiled = self._compiled[key] = self._compile(rows, wanted)
        return compiled

    def _fetch(self, rows: Input, wanted: Wanted) -> pa.Table:
        compiled = self._kept_query(rows, wanted)
        return rows.engine.fetch(compiled.text, rows.all_tables | compiled.query.tables)

    def _each_row(self, rows: Input, wanted: Wanted) -> pa.Table:
        if rows.is_at_hand and rows.history is None:
            own = self._kept_query(rows, wanted)
            tables = rows.tables | own.query.tables
            found = plain_queries.answer(own.query, own.select, tables, without=POSITION)
            if found is not None:
                return found
        return in_position(self._fetch(rows, wanted))

    def _lazy(self, rows: Input, wanted: Wanted) -> Relation:
        if rows.frame is not None:
            return rows.engine.relation(*self._from_memory(rows, wanted))
        compiled = self._compile(rows, wanted)
        # Bad values should be our error now, not DuckDB's whenever the result is read. In
        # training, the row summary has checked the other columns, and no level is unseen.
        refuses_null = any(encoder.missing == "error" for encoder in self._fitted.plan.encoders)
        if compiled.may_fail and (
            wanted.bounds is None or rows.history is not None or refuses_null
        ):
            probe = self._compile(rows, replace(wanted, keep=(), in_order=False, kept_types=()))
            _evaluate_all(rows, probe.text, probe.query.tables)
        elif compiled.may_fail:
            query = rows.query()
            source, keys = rows.source(query), self._fitted.layout.types.keys
            read = self._fitted.layout.reader(source).source.read
            select = sql.select([read(name, kind) for name, kind in keys.items()], source.table)
            if source.may_fail:
                _evaluate_all(rows, query.render(select), {})
        return rows.engine.relation(compiled.text, rows.all_tables | compiled.query.tables)

    def _sparse(self, rows: Input, wanted: Wanted) -> Any:
        if importlib.util.find_spec("scipy") is None:
            raise UnsupportedError(
                "form='sparse' needs SciPy: pip install scipy. Or use form='long'."
            )
        row, place, value = (column.to_numpy() for column in self._fetch(rows, wanted).columns)
        height = rows.count()
        return sparse.csr_matrix((value, (row, place)), shape=(height, self._fitted.width))


def _set_aside_heavy_steps(rows: Input, compiled: Compiled, stack: ExitStack) -> None:
    """Under a memory limit DuckDB copes with each large step, but not with all at once."""
    query, held = compiled.query, dict[str, ExitStack]()
    needed = query.read_by(compiled.select)
    for name in filter(needed.__contains__, query.heavy):
        text = query.set_aside(name, table := temporary_name())
        held[table] = stack.enter_context(ExitStack())
        held[table].enter_context(
            rows.engine.temporary(table, text, rows.all_tables | query.tables)
        )
        for spent in held.keys() - query.read_by(compiled.select):
            held.pop(spent).close()


def _evaluate_all(rows: Input, text: str, tables: dict[str, Any]) -> None:
    rows.engine.fetch(f"SELECT MAX(HASH(COLUMNS(*))) FROM ({text})", rows.all_tables | tables)
