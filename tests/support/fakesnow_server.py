"""Runs in fakesnow's environment: its server on a port, with some functions that it lacks, and
with Snowflake's refusal to cast a boolean to a double."""

import sys

import duckdb
import uvicorn
from fakesnow import info_schema
from fakesnow.cursor import FakeSnowflakeCursor
from fakesnow.server import app, shared_fs
from snowflake.connector import ProgrammingError
from sqlglot import exp

MACROS = {
    "hex_value(x)": "CAST('0x' || x AS BIGINT)",
    "variant_type(x)": "CASE WHEN x IS NOT NULL THEN TYPEOF(x) END",
    "collated(x)": 'CAST(x AS TEXT) COLLATE "binary"',
    "without_case(x)": "CAST(x AS TEXT) COLLATE NOCASE",
    "split_list(x, separator)": "STRING_SPLIT(x, separator)",
    "joined(x, separator)": "ARRAY_TO_STRING(CAST(x AS VARCHAR[]), separator)",
    "system$cancel_all_queries(x)": "NULL",
    "no_boolean(x)": "CASE WHEN TYPEOF(x) = 'BOOLEAN' THEN ERROR('invalid type') ELSE x END",
    "split_to_table(x, separator)": "TABLE SELECT UNNEST(STRING_SPLIT(x, separator)) AS value",
}


# Snowflake lists views among its tables.
TABLES = info_schema.SQL_CREATE_INFORMATION_SCHEMA_TABLES_VIEW
TABLES.template = TABLES.template.replace("'BASE TABLE'", "kind").replace(
    "from duckdb_tables tables",
    """from (select *, 'BASE TABLE' as kind from duckdb_tables
    union all by name select *, view_name as table_name, 'VIEW' as kind from duckdb_views
    ) tables""",
)


def call(name, *arguments):
    return exp.Anonymous(this=name, expressions=list(arguments))


def respelled(node):
    match node:
        case exp.ToNumber() if node.args.get("format"):
            return call("hex_value", node.this)
        case exp.Typeof(this=exp.ToVariant()):
            return call("variant_type", node.this.this)
        case exp.Collate():
            return call("without_case" if node.expression.name else "collated", node.this)
        case exp.Trim() if node.expression:  # it would drop the characters to trim
            return call(
                "RTRIM" if node.args.get("position") else "TRIM", node.this, node.expression
            )
        case exp.Split():
            return call("split_list", node.this, node.expression)
        case exp.ArrayToString():
            return call("joined", node.this, node.expression)
        case exp.Cast(this=exp.Column()) if node.is_type("double"):
            return exp.Cast(this=call("no_boolean", node.this), to=node.to)
        case exp.Values() if node.alias:
            names = (f"column{at + 1}" for at in range(len(node.expressions[0].expressions)))
            node.args["alias"].set("columns", list(map(exp.to_identifier, names)))
    return node


def transform(self, tree, parameters, own=FakeSnowflakeCursor._transform):
    for node in reversed(list(tree.walk())):
        if (other := respelled(node)) is not node:
            node.replace(other)
    result = own(self, tree, parameters)
    if rename := result.find(exp.AlterRename):  # the comment goes with the table
        comments = "_fs_global._fs_information_schema._fs_tables_ext"
        query = f"SELECT comment FROM {comments} WHERE ext_table_name = ?"
        (comment,) = self._duck_conn.execute(query, [result.this.name]).fetchone()
        result.set("table_comment", (rename.this.copy(), comment))
    return result


def execute(*arguments, own=FakeSnowflakeCursor._execute):
    """The server would answer DuckDB's other errors with a 500, on which the connector retries."""
    try:
        return own(*arguments)
    except duckdb.Error as error:
        raise ProgrammingError(str(error), errno=100038, sqlstate="22018") from None


def connect(*arguments, own=shared_fs.connect, **options):
    connection = own(*arguments, **options)
    for name, body in MACROS.items():
        connection._duck_conn.execute(f"CREATE TEMPORARY MACRO {name} AS {body}")
    return connection


FakeSnowflakeCursor._transform, FakeSnowflakeCursor._execute = transform, execute
shared_fs.connect = connect
shared_fs.duck_conn.execute("SET GLOBAL autoinstall_known_extensions = FALSE")
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
