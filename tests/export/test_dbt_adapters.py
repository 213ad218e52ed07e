"""The export built on Spark, and parsed by the warehouses' adapters."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import yaml

import sqlenc as se
from tests.support import servers
from tests.support.compare import assert_same
from tests.support.dbt import EXAMPLE, OPTIONS, PLAN, flights, installed, run_dbt

pytestmark = pytest.mark.xdist_group("dbt-adapters")

# Nothing listens there, and no profile leaves an adapter anything to look up.
NOWHERE = {"host": "127.0.0.1", "port": 9, "user": "u", "password": "p"}
PROFILES = {
    "snowflake": NOWHERE | {"account": "a", "database": "d"},
    "bigquery": {"method": "oauth-secrets", "token": "t", "project": "p"},
    "redshift": NOWHERE | {"dbname": "d"},
    "databricks": {"host": "127.0.0.1", "http_path": "/sql/1.0/warehouses/w", "token": "t"},
    "athena": {"s3_staging_dir": "s3://b", "region_name": "r", "database": "d"},
    "trino": {"host": "127.0.0.1", "port": 9, "user": "u", "database": "d", "method": "none"},
    "spark": {"method": "session", "host": "127.0.0.1"},
}
REPLACING = {
    "databricks": {"tblproperties": {"delta.columnMapping.mode": "name"}},
    "athena": {"incremental_strategy": "merge", "table_type": "iceberg"},
    "trino": {"incremental_strategy": "delete+insert"},
}


def project(folder, adapter):
    shutil.copytree(EXAMPLE, folder)
    output = PROFILES[adapter] | {"type": adapter, "schema": "ml"}
    profile = {"dbt_flights": {"target": "own", "outputs": {"own": output}}}
    (folder / "profiles.yml").write_text(yaml.dump(profile))
    return folder


@pytest.mark.parametrize("adapter", [name for name in PROFILES if name != "spark"])
def test_each_adapter_parses_the_export(adapter, tmp_path):
    folder, options = project(tmp_path / "project", adapter), {"ref": "stg_flights"}
    model = PLAN.replace(encoders=[se.MEstimate("tailnum"), se.OneHot("origin")]).fit(
        flights(0, 400)
    )
    model.to_dbt(folder, name="features", dialect=adapter, materialize="incremental", **options)
    model.to_dbt(
        folder, name="there", dialect=adapter, fit_in_warehouse=True, allow_levels=True, **options
    )
    code, output = run_dbt(installed(), folder, ["parse", "--warn-error"])
    assert code == 0, output
    manifest = json.loads((folder / "target/manifest.json").read_bytes())
    assert manifest["metadata"]["dbt_version"].startswith("1.12.")
    features = manifest["nodes"]["model.dbt_flights.features"]
    assert features["config"].items() >= REPLACING.get(adapter, {}).items()
    assert [ref["name"] for ref in features["refs"]].count("features_tailnum_m_estimate_lookup")


def test_a_refit_on_spark_replaces_the_rows(tmp_path):
    """Its adapter also changes an empty cell of a seed, and a large integer."""
    python = installed().with_name("python")
    rows = flights(0, 400)
    rows = rows.assign(flight=(rows.flight + 2**62).astype("Int64").mask(rows.id == 400))
    plan = PLAN.replace(encoders=[se.MEstimate("tailnum"), se.Count("flight")])
    steps = {tmp_path / "first": rows[:300], tmp_path / "refit": rows}
    options = {"dialect": "spark", "materialize": "incremental", "lookups": "seeds"}
    for folder, own in steps.items():
        own.to_parquet(project(folder, "spark") / "rows.parquet")
        plan.fit(own).to_dbt(folder, **OPTIONS | options)
    command = [python, "-P", Path(__file__).parents[1] / "support/dbt_spark.py", *steps]
    settings = {"DO_NOT_TRACK": "1", "SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": str(python)}
    settings["JDK_JAVA_OPTIONS"] = " ".join(servers.SHORT_RUN)
    environment = {name: own for name, own in os.environ.items() if "SPARK" not in name} | settings
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-2000:]
    for folder, own in steps.items():
        for name, training in (("features", False), ("features_training", True)):
            expected = plan.fit(own).transform(own, training=training, keep=["id"])
            found = pd.DataFrame(json.loads((folder / f"{name}.json").read_bytes()))
            assert_same(found[expected.columns], expected)
