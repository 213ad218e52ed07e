"""A model's whole life on one connection."""

import pandas as pd

import sqlenc as se
from tests.support import data

ROWS = data.table(400, levels=[*data.AWKWARD, "%%CAMPAIGN%%", "\\N", "R&D", *map(str, range(250))])
ROWS = ROWS[["id", "city", "size", "amount"]]
PLAN = se.Plan([se.Target("city", "size", smoothing=1)], target="amount", row_id="id")


def assert_whole_life(con, source, name):
    model, here = PLAN.fit(source, con=con), PLAN.fit(ROWS)
    pd.testing.assert_frame_equal(model.table("city"), here.table("city"))
    for own, kind in ((here, "view"), (PLAN.replace(seed=1).fit(ROWS), "table")):
        own.deploy(con, source=source, name=name, training=False, materialize=kind)
    se.rollback(con, name)
    assert here.verify(con, name=name).ok
    se.undeploy(con, name)
