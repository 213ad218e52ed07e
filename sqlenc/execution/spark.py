"""Runs a model's query in Spark, from a DataFrame to a DataFrame."""

from typing import Any

from sqlenc.backends import spark
from sqlenc.backends.connections import opened
from sqlenc.errors import PlanError
from sqlenc.execution.remote_source import checked_source
from sqlenc.execution.runtime import Runtime
from sqlenc.execution.transform import REMEDY, Call
from sqlenc.fitting.source_checks import check_training_set
from sqlenc.sql.relations import parse_source, table_named


def transform(runtime: Runtime, call: Call) -> Any:
    if call.form == "sparse" or not (call.history is None or spark.is_frame(call.history)):
        raise PlanError(
            "With a Spark DataFrame, history= must be one too, and form= is 'wide' or 'long'."
        )
    fitted, session, is_long = runtime.fitted, call.data.sparkSession, call.form == "long"
    with spark.Views(session) as views, opened(session) as database:
        dialect, history = (
            database.dialect,
            None if call.history is None else views.add(call.history),
        )
        rows = checked_source(
            fitted,
            database,
            views.add(call.data),
            training=call.training,
            keep=call.keep,
            history=history,
            long=is_long,
        )
        if call.training and history is None:
            check_training_set(fitted, rows, remedy=REMEDY)

        located = {
            name: table_named(views.add(spark.frame_of(session, table)))
            for name, table in runtime.large_tables(dialect, training=call.training).items()
        }
        statement = runtime.sql(
            rows.given,
            dialect,
            training=call.training,
            keep=fitted.plan.without_dropped(rows.columns) if call.keep is None else call.keep,
            history=None if history is None else parse_source(history, dialect),
            long=is_long,
            reads_all_rows=True,
            located=located,
            names=rows.names,
            fields=rows.fields,
            types=dict(call.types),
        )
        return views.query(statement.text)
