"""Runs in dbt's environment: builds some projects in turn, on one Spark that it starts itself.

Each project's folder has `rows.parquet` for the source, and gets each model's rows as JSON.
"""

import json
import os
import sys
from pathlib import Path

from dbt.cli.main import dbtRunner
from pyspark.sql import SparkSession

folders = list(map(Path, sys.argv[1:]))
settings = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "2g",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.warehouse.dir": str(folders[0].parent / "warehouse"),
}
spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
try:
    spark.sparkContext.setLogLevel("OFF")
    spark.sql("CREATE SCHEMA raw")
    for folder in folders:
        os.chdir(folder)
        rows = spark.read.parquet(str(folder / "rows.parquet"))
        rows.write.saveAsTable("raw.flights", mode="overwrite")
        result = dbtRunner().invoke(["build", "--no-version-check"])
        if not result.success:
            sys.exit(1)
        for name in ("features", "features_training"):
            found = [row.asDict() for row in spark.table(f"ml.{name}").orderBy("id").collect()]
            (folder / f"{name}.json").write_text(json.dumps(found))
finally:
    spark.stop()
