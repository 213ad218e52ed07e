"""The public Model."""

import dataclasses
import datetime as dt
import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, cast, overload

lazy import pandas as pd

from sqlenc.backends.catalog import Place
from sqlenc.backends.connections import opened
from sqlenc.backends.files import File
from sqlenc.backends.inputs import Input
from sqlenc.backends.local import Relation
from sqlenc.backends.remote import open_rows
from sqlenc.backends.rows import Rows
from sqlenc.backends.spark import is_frame as is_spark_frame
from sqlenc.columns.keys import KEY, Key
from sqlenc.columns.times import Duration, Time
from sqlenc.errors import DataError, PlanError, brief
from sqlenc.execution import spark
from sqlenc.execution.compact import compact_types
from sqlenc.execution.inverse import inverse
from sqlenc.execution.remote_source import checked_source
from sqlenc.execution.runtime import Runtime
from sqlenc.execution.single_rows import RowEncoder
from sqlenc.execution.transform import Call, Transformer
from sqlenc.export.deploying.lifecycle import deploy
from sqlenc.export.deploying.recipes import DeployOptions
from sqlenc.export.deploying.script import LOCK_TIMEOUT, script_for
from sqlenc.export.deploying.verification import verify_stored
from sqlenc.export.lookup_tables import SCRIPT, LookupTables, export
from sqlenc.fitting import update
from sqlenc.learners.base import Learner
from sqlenc.learners.linear import Card
from sqlenc.options import COLUMN, FLAG, integer, list_of, one_of
from sqlenc.parity.self_check import check_sql, feature_types
from sqlenc.parity.verification import Verification, verify
from sqlenc.paths import is_url, local_path, writable
from sqlenc.reporting import evidence
from sqlenc.reporting.comparison import Diff, compare
from sqlenc.reporting.drift import Period, drift_table, new_rows
from sqlenc.reporting.levels import level_table
from sqlenc.reporting.summary import Summary, first_instant, summarise
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect, get_dialect
from sqlenc.sql.relations import parse_source
from sqlenc.state import storage
from sqlenc.state.fitted import Fitted
lazy from sqlenc import templating
lazy from sqlenc.export.dbt.changes import Changes
lazy from sqlenc.export.dbt.export import export as export_dbt
lazy from sqlenc.learners import conversion, estimators
lazy from sqlenc.plan import Plan, unpickle_model
lazy from sqlenc.reporting import card, report
lazy from sqlenc.scorecard import Scorecard


class Model:
    """A fitted plan. It never changes, and many threads may use it at once.

    It comes from `Plan.fit` or `load`. The examples of its methods all use these two:

    >>> rows = pd.DataFrame({"shop": ["a", "a", "b"]})
    >>> model = se.Plan([se.Count("shop")]).fit(rows)
    >>> model.feature_names
    ['shop_count']
    """

    def __init__(self, fitted: Fitted, origin: storage.Origin | None = None) -> None:
        self._fitted = fitted
        self._origin = origin
        self._runtime = Runtime(fitted)
        self._transformer = Transformer(self._runtime)
        self._compact: dict[bool, tuple[tuple[str, str], ...]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the saved format, so it is as small and lasts as long."""
        return unpickle_model, storage.encode(self._fitted)

    @property
    def plan(self) -> Plan:
        return cast("Plan", self._fitted.plan)

    @property
    def feature_names(self) -> list[str]:
        """In output order. With a learner, they are its outputs."""
        return self._fitted.feature_names

    @property
    def learner(self) -> str | None:
        """What the learner is, if there is one."""
        return None if self._fitted.learner is None else str(self._fitted.learner)

    def with_learner(self, estimator: Any, *, sparse: bool | None = None) -> Model:
        """A model that gives `prediction`, `probability` or `probability_<class>` for new rows.

        `estimator` is a linear model or trees, fitted on this model's features. Or it is the path
        of a file that LightGBM or XGBoost has saved. `sparse` says whether it was fitted on a
        sparse matrix, whose zeros XGBoost takes for missing.

        >>> from sklearn.linear_model import LinearRegression
        >>> line = LinearRegression().fit(model.transform(rows, keep=[]), [5, 5, 3])
        >>> model.with_learner(line).transform(rows).prediction.round(9).tolist()
        [5.0, 5.0, 3.0]
        """
        read, fitted = estimators.read_estimator(estimator), self._fitted.features_only
        inputs = conversion.matched(read, fitted.feature_names)
        flags = {*names for group, names in fitted.names.items() if group.encoder.gives_flags}
        is_sparse = None if sparse is None else FLAG.apply("sparse", sparse)
        return self._under(conversion.converted(read, inputs, sparse=is_sparse, indicators=flags))

    def without_learner(self) -> Model:
        """The model that gives the features themselves.

        >>> model.without_learner().feature_names
        ['shop_count']
        """
        return Model(self._fitted.features_only)

    def _under(self, learner: Learner) -> Model:
        return Model(dataclasses.replace(self._fitted, learner=learner), self._origin)

    @property
    def fingerprint(self) -> str:
        """Twelve hex digits that change whenever the features could."""
        return self._fitted.fingerprint

    @property
    def as_of(self) -> dt.datetime | float | None:
        """The instant that serving features describe, in UTC; None without PointInTime."""
        return first_instant(self._fitted)

    def summary(self) -> Summary:
        """Rows, levels, NULLs and chosen constants.

        >>> model.summary().keys[0].levels
        2
        """
        return summarise(self._fitted)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return templating.render("summary.html", summary=self.summary())

    def drift(
        self,
        data: Any,
        *,
        con: Any = None,
        since: Time | None = None,
        until: Time | None = None,
        time: str | None = None,
        dialect: str | None = None,
    ) -> pd.DataFrame:
        """For each key: the rows, their unseen_share and null_share, and their stability index.

        The rows are counted where they are; `data`, `con` and `dialect` are as in `Plan.fit`.
        `since` and `until` choose those from one time and before another, by the column `time`,
        which by default is the plan's. A key whose levels are not stored has only a null_share.

        >>> model.drift(pd.DataFrame({"shop": ["a", "c"]})).unseen_share.tolist()
        [0.5]
        """
        period = Period(time=time, since=since, until=until)
        with new_rows(self._fitted, data, con, dialect, period) as rows:
            return drift_table(self._runtime, rows)

    def report(
        self,
        data: Any = None,
        *,
        con: Any = None,
        since: Time | None = None,
        until: Time | None = None,
        time: str | None = None,
        dialect: str | None = None,
    ) -> str:
        """One self-contained HTML page. With `data`, it also shows how those rows have drifted.

        `con`, `since`, `until`, `time` and `dialect` are as in `drift`.

        >>> "shop" in model.report(rows)
        True
        """
        period = Period(time=time, since=since, until=until)
        if data is None:
            if period != Period():
                raise PlanError("since= and until= choose among new rows, so they need data.")
            return report.page(self._runtime, None)
        with new_rows(self._fitted, data, con, dialect, period) as rows:
            return report.page(self._runtime, rows)

    def table(self, key: str | Key) -> pd.DataFrame:
        """One key's levels, their sums and their serving features.

        `key` is a key of the plan, or its name. Bins, and keys under WOE, also get each level's
        share, rate, weight of evidence and information value.

        >>> model.table("shop").shop_count.tolist()
        [2, 1]
        """
        frame: pd.DataFrame = level_table(self._runtime, KEY.apply("key", key)).joined().to_pandas()
        return frame

    def ranking(self) -> pd.DataFrame:
        """The keys by their information value, `cross_validated` by leaving out each row in turn.

        It lists those that a supervised encoder of the plan's binary target stores.

        >>> sales = pd.DataFrame({"shop": list("aaabbb"), "sold": [1, 1, 1, 0, 0, 0]})
        >>> se.Plan([se.WOE("shop")], target="sold").fit(sales).ranking().round(2).values.tolist()
        [['shop', 2, 2.77, 2.2]]
        """
        self._fitted.require_stats("ranking")
        frame: pd.DataFrame = evidence.ranking(self._fitted).to_pandas()
        return frame

    @overload
    def transform(
        self,
        data: Any,
        *,
        training: bool | None = None,
        keep: Sequence[str] | None = None,
        history: Any = None,
        form: Literal["sparse"],
        con: Any = None,
    ) -> Any: ...

    @overload
    def transform(
        self,
        data: str | os.PathLike[str] | File | Relation,
        *,
        training: bool | None = None,
        keep: Sequence[str] | None = None,
        history: Any = None,
        form: Literal["wide", "long"] = "wide",
        dtype: Literal["compact"] | None = None,
        con: Any = None,
    ) -> Relation: ...

    @overload
    def transform(
        self,
        data: list[str] | list[Path],
        *,
        training: bool | None = None,
        keep: Sequence[str] | None = None,
        history: Any = None,
        form: Literal["wide", "long"] = "wide",
        dtype: Literal["compact"] | None = None,
        con: Any = None,
    ) -> Relation: ...

    @overload
    def transform[FrameT](
        self,
        data: FrameT,
        *,
        training: bool | None = None,
        keep: Sequence[str] | None = None,
        history: Any = None,
        form: Literal["wide", "long"] = "wide",
        dtype: Literal["compact"] | None = None,
        con: Any = None,
    ) -> FrameT: ...

    def transform(
        self,
        data: Any,
        *,
        training: bool | None = None,
        keep: Sequence[str] | None = None,
        history: Any = None,
        form: Literal["wide", "long", "sparse"] = "wide",
        dtype: Literal["compact"] | None = None,
        con: Any = None,
    ) -> Any:
        """The kept columns and then the features, in the order of the rows.

        Args:
            data: A frame, which gives the same kind of frame. Or a path, a File, a DuckDB
                relation, or a table's name or SELECT in `con`, which give a lazy relation.
                A Spark DataFrame is encoded in Spark, and its rows may come in another order.
            training: True gives leak-free features for the whole training set, and False features
                for new rows. It may be left out only if the two are the same.
            keep: The input columns to put first; by default all but the plan's `drop`.
            history: In training, the rows to count. `data` may then be any rows.
            form: "long" has a row for each feature that is not 0, and "sparse" is a SciPy matrix.
            dtype: "compact" gives float32, and the smallest integers that hold each code.
            con: A DuckDB connection.

        >>> model.transform(rows).shop_count.tolist()
        [2, 2, 1]
        """
        one_of("wide", "long", "sparse").apply("form", form)
        call = self._call(data, training, keep, history, form, con, dtype)
        if is_spark_frame(data):
            return spark.transform(self._runtime, call)
        return self._transformer.transform(call)

    def _own_features(
        self,
        data: Any,
        rows: Rows | None,
        keep: Any,
        con: Any = None,
        dtype: Any = None,
        *,
        checks_folds: bool = True,
        path: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
    ) -> Any:
        """Training features of the very `rows` just fitted, which need not be recognised."""
        call = self._call(data, True, keep, None, "wide", con, dtype)
        if is_spark_frame(data) and path is None:
            return spark.transform(self._runtime, call)
        checks: list[Literal["folds"]] = ["folds"] if checks_folds else []
        call = dataclasses.replace(call, checks=checks)
        if isinstance(rows, Input) and (rows.frame is not None or rows.paths):
            # A lazy result would outlast the table that holds a parsed file.
            is_held = rows.frame is not None or (rows.is_stored and path is not None)
            held = rows if is_held else None
            call = dataclasses.replace(call, is_just_fitted=True, fitted_rows=held)
        if path is None:
            return self._transformer.transform(call)
        with writable(path) as file:
            return self._transformer.write(call, file, overwrite=overwrite)

    def encode_row(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """The serving features of one `row`, by name. NULL is None.

        A plain value takes microseconds, once the first call has built the dictionaries.

        >>> model.encode_row({"shop": "a"})
        {'shop_count': 2}
        """
        return self._row_encoder.encode(row)

    @functools.cached_property
    def _row_encoder(self) -> RowEncoder:
        return RowEncoder(self._runtime, self._transformer)

    def write(
        self,
        data: Any,
        path: str | os.PathLike[str],
        *,
        training: bool | None = None,
        keep: Sequence[str] | None = None,
        history: Any = None,
        form: Literal["wide", "long"] = "wide",
        dtype: Literal["compact"] | None = None,
        con: Any = None,
        overwrite: bool = False,
    ) -> None:
        """Stream what `transform` gives into a file, which appears only once it is whole.

        Replacing a file that may be the input, since it has the keys and no feature, takes
        `overwrite=True`.

        `path` ends in the format, such as .parquet or .csv. `data`, `training`, `keep`, `history`,
        `form`, `dtype` and `con` are as in `transform`.

        >>> model.write(rows, "features.parquet")
        >>> pd.read_parquet("features.parquet").shop_count.tolist()
        [2, 2, 1]
        """
        one_of("wide", "long").apply("form", form)
        call = self._call(data, training, keep, history, form, con, dtype)
        with writable(path) as file:
            self._transformer.write(call, file, overwrite=overwrite)

    def sql(
        self,
        source: str,
        *,
        dialect: str | None = None,
        con: Any = None,
        training: bool | None = None,
        keep: Sequence[str] | None = None,
        history: str | None = None,
        form: Literal["wide", "long"] = "wide",
        lookups: Literal["inline", "tables"] = "inline",
        schema: str | None = None,
    ) -> str:
        """One SELECT that gives what `transform` gives.

        Args:
            source: A table's name or a SELECT, in the engine's own dialect.
            dialect: The engine, such as "postgres" or "bigquery".
            con: A connection to it, as in `deploy`. The source's columns, types and keys are then
                checked, and the query has only the casts that those types need.
            training: As in `transform`.
            keep: As in `transform`. Without it, the query has all of the source's columns.
            history: As in `transform`, but a table's name or a SELECT.
            form: "long" has a row for each feature that is not 0.
            lookups: "tables" reads large lookups from the tables of `export_lookups`.
            schema: Where those tables are.

        >>> query = model.sql("SELECT 'a' AS shop", dialect="duckdb")
        >>> duckdb.sql(query).fetchall()
        [('a', 2)]
        """
        one_of("wide", "long").apply("form", form)
        self._check_shape(form)
        is_training, names, fields = self._is_training(training, history), None, None
        if is_training and history is None and (why := self._fitted.untrainable()):
            raise DataError(why)
        kept: Sequence[str] | None = kept_columns(keep, form)
        if con is not None:
            with opened(con, dialect) as database:
                rows = checked_source(
                    self._fitted,
                    database,
                    source,
                    training=is_training,
                    keep=kept,
                    history=history,
                    long=form == "long",
                )
            spoken, names, fields = database.dialect, rows.names, rows.fields
            shown = self.plan.without_dropped(rows.columns)
            kept = shown if keep is None and shown != rows.columns else kept
        elif dialect is None:
            raise PlanError("Name the engine with dialect=, or pass a connection to it as con=.")
        else:
            spoken, is_whole = get_dialect(dialect), bool(training) and history is None
            kept = self._fitted.default_keep(training=is_whole) if keep is None else kept
        return self._runtime.sql(
            parse_source(source, spoken),
            spoken,
            training=is_training,
            keep=kept,
            history=parse_source(history, spoken) if is_training and history is not None else None,
            long=form == "long",
            located=self._located(spoken, lookups, schema, is_training),
            names=names,
            fields=fields,
        ).text

    def _located(
        self, dialect: Dialect, lookups: str, schema: str | None, training: bool
    ) -> dict[str, Expr] | None:
        as_tables = one_of("inline", "tables").apply("lookups", lookups) == "tables"
        if schema is not None and not as_tables:
            raise PlanError("schema= is where lookup tables are, so it needs lookups='tables'.")
        return (
            LookupTables(self._runtime, dialect, schema, training=training).located
            if as_tables
            else None
        )

    def export_lookups(
        self,
        folder: str | os.PathLike[str],
        *,
        dialect: str,
        schema: str | None = None,
        location: str | None = None,
    ) -> list[str]:
        """Write the large lookups as data files, with a script `load.sql`, and return their names.

        The files go in `folder`, and the script makes the tables in `schema`, for `dialect`.
        `location` is where the engine will find the folder, such as a bucket.

        >>> model.export_lookups("lookups", dialect="postgres")  # two levels stay in the SQL
        []
        """
        tables = LookupTables(self._runtime, get_dialect(dialect), schema)
        if location is None and is_url(folder) and tables.dialect.loading.copy:
            location = os.fspath(folder)
        with writable(folder, last=SCRIPT) as local:
            return export(tables, local, location)

    def check_sql(
        self,
        *,
        dialect: str,
        training: bool = False,
        lookups: Literal["inline", "tables"] = "inline",
        schema: str | None = None,
    ) -> str:
        """A query over made-up rows that returns nothing if the engine agrees with DuckDB.

        `dialect`, `training`, `lookups` and `schema` are as in `sql`.

        >>> duckdb.sql(model.check_sql(dialect="duckdb")).fetchall()
        []
        """
        spoken, is_training = get_dialect(dialect), self._runtime.is_training(training)
        return check_sql(
            self._runtime,
            spoken,
            training=is_training,
            located=self._located(spoken, lookups, schema, is_training),
        )[0].text

    def deploy(
        self,
        con: Any,
        *,
        source: str,
        name: str,
        training: bool | None = None,
        materialize: Literal["view", "table"] = "view",
        keep: Sequence[str] | None = None,
        index: Sequence[str | Sequence[str]] | None = None,
        history: str | None = None,
        lock_timeout: Duration = LOCK_TIMEOUT,
        dry_run: bool = False,
        overwrite: bool = False,
        dialect: str | None = None,
    ) -> list[str] | None:
        """Load the lookups, and make a view or table of some rows and their features.

        It commits the connection's transaction. Grants, indexes and dependent views stay, or else
        nothing is changed.

        Args:
            con: A driver's connection, a SQLAlchemy engine or a URL.
            source: A table's name or a SELECT.
            name: What to make, as in "analytics.features".
            training: As in `sql`.
            materialize: Whether the features are computed when read, or now.
            keep: The source's columns to put first; by default all that it has now, but `drop`.
            index: For a table, the columns or lists of columns to index; by default the row id.
            history: As in `sql`. Give the source itself for a training set that has grown.
            lock_timeout: How long to wait for a lock, in seconds or as in "500ms".
            dry_run: Change nothing, and return the statements.
            overwrite: Replace a view or table that lacks sqlenc's mark.
            dialect: That of `con`, where it cannot be told.

        >>> con = duckdb.connect()
        >>> con.from_df(rows).create("sales")
        >>> model.deploy(con, source="sales", name="features")
        >>> con.sql("SELECT shop_count FROM features WHERE shop = 'b'").fetchall()
        [(1,)]
        """
        options = DeployOptions(
            source=source,
            training=self._is_training(training, history),
            materialize=materialize,
            keep=kept_columns(keep, "wide"),
            index=[index] if isinstance(index, str) else index,
            history=history,
        )
        with script_for(con, name, dialect, lock_timeout, dry_run=dry_run) as script:
            deploy(self._runtime, script, options, overwrite=overwrite)
        return script.statements if dry_run else None

    def verify(
        self,
        con: Any,
        *,
        source: str | None = None,
        name: str | None = None,
        training: bool | None = None,
        rows: int | None = None,
        dialect: str | None = None,
    ) -> Verification:
        """Compare an engine's features with DuckDB's, on made-up rows or on some of `source`.

        With `name`, it reads that deployed view or table instead, and its lookups.
        `rows` is how many to compare in DuckDB, 1,000 by default.
        Both serving and training features are compared, unless `training` chooses one.

        `con` and `dialect` are as in `deploy`.

        >>> model.verify(sqlite3.connect(":memory:")).ok
        True
        """
        if name is not None and source is not None:
            raise PlanError("Give name= to read what is deployed, or source= to encode it anew.")
        if rows is not None and source is None and name is None:
            raise PlanError("rows= is how many rows to compare, so it needs source= or name=.")
        count = integer(1).apply("rows", 1000 if rows is None else rows)
        with opened(con, dialect) as database:
            if name is not None:
                return verify_stored(self._runtime, Place(database, name), training, count)
            return verify(self._runtime, database, source, training, count)

    def _call(
        self,
        data: Any,
        training: bool | None,
        keep: Any,
        history: Any,
        form: str,
        con: Any,
        dtype: str | None,
    ) -> Call:
        self._check_shape(form, dtype)
        is_training, types = self._is_training(training, history), ()
        if dtype is not None:
            one_of("compact").apply("dtype", dtype)
            if form != "wide":
                raise PlanError(f"form={form!r} has one column for all features. Leave out dtype=.")
            types = self._compact_types(is_training)
        past = history if is_training else None
        return Call(data, is_training, kept_columns(keep, form), past, form, con, types=types)

    def _check_shape(self, form: str, dtype: str | None = None) -> None:
        if self._fitted.learner is not None and (form != "wide" or dtype is not None):
            raise PlanError(
                "form= and dtype= are for features, and this model gives a learner's outputs. "
                "Leave them out, or use model.without_learner()."
            )

    def _compact_types(self, training: bool) -> Any:
        if training not in self._compact:
            usual = functools.partial(feature_types, self._runtime, training=training)
            self._compact[training] = tuple(compact_types(self._runtime, usual).items())
        return self._compact[training]

    def _is_training(self, training: bool | None, history: Any) -> bool:
        is_training = self._runtime.is_training(training)
        if history is not None and not training:
            raise PlanError(
                "history= names the rows that training features count, so it needs training=True."
            )
        if history is not None and not is_training:
            raise PlanError(
                "No encoder of this plan counts rows in training, so history= would do nothing. "
                "Leave it out, or give the plan a scheme such as PointInTime."
            )
        return is_training

    def to_dbt(
        self,
        project_dir: str | os.PathLike[str],
        *,
        name: str,
        dialect: str | Sequence[str] | None = None,
        ref: str | None = None,
        source: str | None = None,
        training_ref: str | None = None,
        history: str | None = None,
        materialize: Literal["view", "table", "incremental"] | None = None,
        updated_at: str | None = None,
        lookback: Duration | None = None,
        lookups: Literal["auto", "inline", "seeds"] | None = None,
        fit_in_warehouse: bool | None = None,
        allow_levels: bool | None = None,
        force: bool = False,
    ) -> Changes:
        """Write models, seeds, docs and tests into a dbt project, and say what changed.

        An option that is left out stays as in the last export of this name, and "" clears it.

        Args:
            project_dir: The folder that has dbt_project.yml.
            name: The serving model's name. The other files' names start with it.
            dialect: The warehouse, or a list of them for a project with several targets.
            ref: The dbt model whose rows to encode.
            source: Or the dbt source, as in "raw.flights".
            training_ref: The dbt model with the training rows, if that is another.
            history: The dbt model whose rows to count for those, if that is yet another.
            materialize: How dbt builds the serving model; at first, as a view.
            updated_at: If incremental, a column that changes whenever its row does.
            lookback: If incremental, the latest stretch of time, which each run encodes again.
            lookups: Whether lookups are in the SQL or in seeds; at first "auto", by their size.
            fit_in_warehouse: Count the stats in dbt models, and keep levels out of the project.
            allow_levels: With that, accept codes, whose levels do get written.
            force: Replace files that were edited by hand.

        >>> _ = Path("dbt_project.yml").write_text("name: shops")
        >>> Path("models").mkdir(); _ = Path("models/sales.sql").write_text("select 'a' as shop")
        >>> changes = model.to_dbt(".", dialect="duckdb", name="features", ref="sales")
        >>> "models/sqlenc/features/features.sql" in changes.written
        True
        """
        given = {
            "name": name,
            "dialect": dialect,
            "ref": ref,
            "source": source,
            "training_ref": training_ref,
            "history": history,
            "materialize": materialize,
            "updated_at": updated_at,
            "lookback": lookback,
            "lookups": lookups,
            "fit_in_warehouse": fit_in_warehouse,
            "allow_levels": allow_levels,
        }
        summary = f"{self.summary()}\n\n{self.plan.to_yaml().rstrip()}"
        return export_dbt(self._runtime, local_path(project_dir), given, summary, force=force)

    def inverse_transform(self, features: Any, *, con: Any = None) -> Any:
        """The levels of each code that can be inverted. Pooled and unseen levels give NULL.

        `features` has the code's columns, in any form that `transform` reads with `con`.

        >>> code = se.Plan([se.Binary("shop")]).fit(rows)
        >>> code.inverse_transform(code.transform(rows, keep=[])).shop.tolist()
        ['a', 'a', 'b']
        """
        return inverse(self._fitted, features, con)

    def update(
        self,
        data: Any,
        *,
        con: Any = None,
        dialect: str | None = None,
        as_of: Time | None = None,
        replace: bool = False,
        allow_repeat: bool = False,
        keep_learner: bool = False,
    ) -> Model:
        """A model that has counted these rows too, with the same columns as this one.

        `as_of` is the instant that it describes: by default, just after the latest time. With
        `replace`, the rows take the place of all that were counted from their first time to their
        last. `allow_repeat` counts rows that look as if they had been counted already.
        A model with a learner takes `keep_learner=True`, since its statistics will move under it.

        `data`, `con` and `dialect` are as in `Plan.fit`.

        >>> model.update(pd.DataFrame({"shop": ["b", "b"]})).transform(rows).shop_count.tolist()
        [2, 2, 3]
        """
        if self.learner and not keep_learner:
            raise PlanError(
                "An update moves the counts and means, and so the predictions. The learner, the "
                "codes, the bins' edges and the scaling would stay fixed. Accept that with "
                "keep_learner=True (--keep-learner), or update model.without_learner() and fit "
                "the learner again."
            )
        update.check_adds_up(self._fitted)
        with open_rows(
            data, self.plan.training_columns, con, dialect, remote=bool(self._fitted.in_warehouse)
        ) as rows:
            fitted = update.update(
                self._fitted, rows, as_of=as_of, replaces=replace, allow_repeat=allow_repeat
            )
        if self.learner:
            fitted = card.with_best_points(
                dataclasses.replace(fitted, learner=self._fitted.learner)
            )
        return model_of(fitted, self._origin)

    def merge(
        self, other: Model, *, as_of: Time | None = None, allow_repeat: bool = False
    ) -> Model:
        """A model of the rows of both, which must have the same plan and codes.

        `other` is the second model. `as_of` and `allow_repeat` are as in `update`.

        >>> other = model.plan.fit(pd.DataFrame({"shop": ["b", "b"]}))
        >>> model.merge(other).transform(rows).shop_count.tolist()
        [2, 2, 3]
        """
        if not isinstance(other, Model):
            raise PlanError(
                f"merge takes a fitted model, not {brief(other)}. For rows, use update."
            )
        if self.learner or other.learner:
            raise PlanError(
                "Models with a learner cannot be merged. Merge their without_learner(), and then "
                "fit a learner."
            )
        update.check_adds_up(self._fitted)
        fitted = update.merge(self._fitted, other._fitted, as_of=as_of, allow_repeat=allow_repeat)
        return Model(fitted, self._origin)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the folder `path`, or replace the model in it.

        Replacing a model that is newer, or that has another plan, takes `overwrite=True`.

        >>> model.save("shops")
        >>> se.load("shops").fingerprint == model.fingerprint
        True
        """
        with writable(path, last=storage.MANIFEST) as folder:
            storage.save(self._fitted, folder, overwrite=overwrite, origin=self._origin)


def model_of(fitted: Fitted, origin: storage.Origin | None = None) -> Model:
    """A Scorecard, if that is what was fitted."""
    model = object.__new__(Scorecard if isinstance(fitted.learner, Card) else Model)
    Model.__init__(model, fitted, origin)
    return model


def diff(old: Model, new: Model) -> Diff:
    """Levels gained and lost, the largest moves, the prior's shift, and any change of columns.

    `old` and `new` are fitted models.

    >>> se.diff(model, model.update(pd.DataFrame({"shop": ["c"]}))).keys[0].gained
    ['c']
    """
    if not (isinstance(old, Model) and isinstance(new, Model)):
        raise PlanError("diff compares two fitted models. Open saved ones with se.load.")
    return compare(old._runtime, new._runtime)


def kept_columns(keep: Sequence[str] | None, form: str) -> tuple[str, ...] | None:
    if keep is None:
        return None
    names = list_of(COLUMN, least=0).apply("keep", [keep] if isinstance(keep, str) else keep)
    if names and form != "wide":
        raise PlanError(f"form={form!r} has no place for kept columns. Join them on the row id.")
    return tuple(dict.fromkeys(names))
