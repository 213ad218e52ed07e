"""Rules of the warehouses that their stand-ins do not have, checked on the SQL."""

import ast
import re
from pathlib import Path

import duckdb
import pandas as pd
import pytest
import sqlglot
import yaml
from sqlglot import exp

import sqlenc as se
from sqlenc.sql.dialects import DIALECTS
from tests.support import data
from tests.support.dbt import empty_project

ROWS = data.table()
LEVELS = pd.DataFrame({"id": range(300), "城市": [f"level {at}" for at in range(300)]})


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("level", ["__SQLGLOT__LB__", "5% __SQLGLOT__LB__ :a"])
def test_sqlglots_own_marker_stays_in_a_level(dialect, level):
    rows = pd.DataFrame({"k": [level]})
    text = se.Plan([se.Count("k")]).fit(rows).sql("t", dialect=dialect)
    assert "SQLGLOT__LB__" in text or b"SQLGLOT__LB__".hex() in text


def test_snowflakes_clients_find_no_variable():
    model = se.Plan([se.Count("k"), se.OneHot("k")]).fit(pd.DataFrame({"k": ["R&D", "a&&b"]}))
    text = model.sql("t", dialect="snowflake")
    assert "&" not in text
    assert {"R&D", "a&&b"} <= {
        own.name for own in sqlglot.parse_one(text, "snowflake").find_all(exp.Literal)
    }


def test_athenas_ddl_quotes_with_backticks(tmp_path):
    se.Plan([se.Count("城市")]).fit(LEVELS).export_lookups(
        tmp_path, dialect="athena", location="s3://b"
    )
    assert "`城市_count` bigint" in (tmp_path / "load.sql").read_text(encoding="utf-8")


def test_athena_reads_a_key_once_for_all_its_features():
    """Written out for each feature, the reading of such codes would pass Athena's limit."""
    rows = pd.DataFrame({"k": [f"0{at}" for at in range(40)]})
    one, many = (
        se.Plan([encoder]).fit(rows).sql("t", dialect="athena").count('src."k"')
        for encoder in (se.Count("k"), se.Effect("k"))
    )
    assert one == many > 0


def test_sql_server_gets_no_nested_with():
    model = se.Plan([se.Count("city")]).fit(ROWS)
    with pytest.raises(se.UnsupportedError, match="WITH inside a query"):
        model.sql("WITH a AS (SELECT * FROM t) SELECT * FROM a", dialect="tsql")


@pytest.mark.parametrize("dialect", ["redshift", "snowflake", "bigquery", "tsql"])
def test_newtons_steps_cannot_be_copied_into_each_other(dialect):
    model = se.Plan([se.GLMM("shop")], target="late", row_id="id").fit(ROWS)
    tree = sqlglot.parse_one(model.sql("t", dialect=dialect, training=True), dialect)
    steps = [cte.this for cte in tree.find_all(exp.CTE) if "_step_" in cte.alias]
    assert len(steps) > 8
    assert "..." not in "".join("|" if step.args.get("distinct") else "." for step in steps)


def test_a_bigquery_view_in_dbt_stays_within_its_limit(tmp_path):
    empty_project(tmp_path)
    model = se.Plan([se.Count("k")]).fit(
        pd.DataFrame({"k": [f"{at}{'x' * 1500}" for at in range(200)]})
    )
    options = {"name": "f", "ref": "rows", "dialect": "bigquery"}
    model.to_dbt(tmp_path, **options)
    assert (tmp_path / "macros/sqlenc/f/f.sql").stat().st_size < 256_000
    with pytest.raises(se.UnsupportedError, match="view on bigquery holds 256,000"):
        model.to_dbt(tmp_path, lookups="inline", **options)


def test_on_redshift_the_fingerprint_of_a_dbt_model_has_a_type(tmp_path):
    empty_project(tmp_path)
    model = se.Plan([se.Count("city")], row_id="id").fit(ROWS)
    model.to_dbt(tmp_path, name="f", ref="rows", dialect="redshift", materialize="incremental")
    text = (tmp_path / "models/sqlenc/f/f.sql").read_text(encoding="utf-8")
    assert f"('{model.fingerprint}' || '') AS " in text


def test_adapters_that_would_append_are_told_to_replace(tmp_path):
    empty_project(tmp_path)
    model = se.Plan([se.Count("城市")], row_id="id").fit(LEVELS)
    model.to_dbt(
        tmp_path, name="f", ref="rows", dialect=["athena", "trino"], materialize="incremental"
    )
    text = (tmp_path / "models/sqlenc/f/f.sql").read_text(encoding="utf-8")
    assert re.findall(r"incremental_strategy='(.*?)'", text) == ["merge", "delete+insert"]
    model.to_dbt(tmp_path, name="f", dialect="athena")
    (seed,) = yaml.safe_load((tmp_path / "seeds/sqlenc/f/f.yml").read_bytes())["seeds"]
    assert list(seed["config"]["column_types"].values()) == ["string", "bigint"]


class Recorder:
    """A connection to an engine that only notes what it is sent, and has DuckDB answer."""

    def __init__(self, dialect, rows):
        self.dialect, self.sent, self.con = dialect, [], duckdb.connect()
        self.con.from_df(rows).create("t")

    def cursor(self):
        return self

    def execute(self, text):
        self.sent.append(tree := sqlglot.parse_one(text, self.dialect))
        plain = tree.transform(lambda node: node.this if isinstance(node, exp.Collate) else node)
        self.description = self.con.execute(plain.sql("duckdb")).description

    def fetchall(self):
        return self.con.fetchall()

    def close(self):
        pass

    commit = rollback = close


def test_sql_server_gets_none_in_a_check_and_no_create_table_as():
    rows = pd.DataFrame({"id": [1, 2], "k": [1, 2]})
    con, plan = Recorder("tsql", rows), se.Plan([se.Count("k")])
    model = plan.fit("t", con=con, dialect="tsql")
    assert model.verify(con, source="SELECT * FROM t", dialect="tsql").ok
    with pytest.raises(se.UnsupportedError, match="tsql"):
        plan.fit("t", con=con, dialect="tsql", stats_in="dbo")
    con.sent.append(sqlglot.parse_one(model.check_sql(dialect="tsql"), "tsql"))
    assert all(isinstance(tree, exp.Select) for tree in con.sent)
    assert all(own.parent is tree for tree in con.sent for own in tree.find_all(exp.With))


def test_no_private_name_of_scikit_learn_or_duckdb_is_used():
    for path in Path(se.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and not node.module.startswith(("sqlenc", "__")):
                names = [*node.module.split("."), *(own.name for own in node.names)]
                assert not [name for name in names if name.startswith("_")], path
            assert getattr(node, "attr", getattr(node, "value", None)) != "_con", path
