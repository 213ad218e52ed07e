"""Flights to a LightGBM probability in a dbt model.

Usage: python examples/dbt_scores.py NEW_FOLDER, and then `dbt build` in that folder.
"""

import shutil
import sys
from pathlib import Path

import duckdb
import lightgbm
from flight_data import load_flights

import sqlenc as se

project = Path(shutil.copytree(Path(__file__).with_name("dbt_flights"), sys.argv[1]))
flights = load_flights().dropna(subset="late").iloc[::10]
with duckdb.connect(project / "flights.duckdb") as warehouse:
    warehouse.execute("CREATE SCHEMA raw; CREATE TABLE raw.flights AS FROM flights")

features, x = se.Plan.read(project / "plan.yml").fit_transform(flights)
learner = lightgbm.LGBMClassifier(n_estimators=20, verbose=-1).fit(x, flights.late.astype(int))
model = features.with_learner(learner)
model.save(project / "model")
model.to_dbt(project, name="delay_risk", ref="stg_flights", dialect="duckdb", materialize="table")
print(f"Now run `dbt build` in {project}. Its model delay_risk has the column probability.")
