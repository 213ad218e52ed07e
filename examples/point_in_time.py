"""Train on January to October, serve November, update, and serve December."""

from flight_data import load_flights
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import sqlenc as se

flights = load_flights().dropna(subset=["late"])
train, november, december = (
    flights[flights.month.between(*months)] for months in [(1, 10), (11, 11), (12, 12)]
)

# A flight's delay is known within a day, only the last two months say much about it, and the
# served model is updated at most once a day.
plan = se.Plan(
    [se.Target("carrier", "dest", "tailnum", se.Cross("carrier", "flight"))],
    target="late",
    row_id="id",
    scheme=se.PointInTime("time_hour", delay="1d", window="60d", refresh="1d"),
)
model = plan.fit(train)
features = model.transform(train, training=True, keep=[]).dropna()  # the first days have no past
classifier = LogisticRegression().fit(features, train.late[features.index])


def report(title, model, rows):
    scores = classifier.decision_function(model.transform(rows, training=False, keep=[]))
    print(f"{title}: AUC {roc_auc_score(rows.late, scores):.3f}")


report("November", model, november)
report("December, without an update", model, december)
updated = model.update(november)
report("December, updated with November", updated, december)
