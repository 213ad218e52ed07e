"""From New York's 2013 flights to the chance of a delay, as one SELECT that SQLite runs.

Usage: python examples/flights.py [OUTPUT_FOLDER]
"""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import lightgbm
import pandas as pd
from flight_data import load_flights

import sqlenc as se

flights = load_flights().dropna(subset="late")
train, december = flights[flights.month < 12], flights[flights.month == 12]

plan = se.Plan(
    [
        se.OneHot("origin"),
        se.Target("carrier", "dest", "tailnum", se.Cross("origin", "dest")),
        se.Numeric(se.DatePart("time_hour", "hour"), se.DatePart("time_hour", "weekday")),
    ],
    target="late",
    row_id="id",
)
features, x = plan.fit_transform(train)  # out of fold: no flight sees its own delay
learner = lightgbm.LGBMClassifier(n_estimators=50, verbose=-1).fit(x, train.late.astype(int))
model = features.with_learner(learner)
print(model, end="\n\n")

sql = model.sql("flights", dialect="sqlite", keep=["id", "carrier", "origin", "dest"])
with closing(sqlite3.connect(":memory:")) as database:
    december.to_sql("flights", database, index=False)
    scores = pd.read_sql(sql, database).sort_values("id")
print("December's likeliest delays, from SQLite:")
print(scores.nlargest(3, "probability").round(3).to_string(index=False), end="\n\n")

own = learner.predict_proba(features.transform(december, training=False, keep=[]))[:, 1]
assert abs(scores.probability - own).max() < 1e-9
print(f"All {len(scores):,} probabilities equal LightGBM's own.")

output = Path(sys.argv[1] if len(sys.argv) > 1 else "output")
model.save(output / "flights_model", overwrite=True)
(output / "scores.sql").write_text(sql, encoding="utf-8")
print(f"Wrote the model and its SQL to {output}/")
