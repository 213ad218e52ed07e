"""A Spark DataFrame goes in, and one comes out."""

import pandas as pd
import pytest

import sqlenc as se
from sqlenc.backends import drivers
from tests.support import data
from tests.support.compare import assert_same

LEVELS = [*data.AWKWARD, "{braces}", *(f"town {at}" for at in range(400))]


@pytest.mark.engines("spark")
def test_fit_and_transform_collect_no_rows(engine, monkeypatch):
    rows = data.table(3000, levels=LEVELS)[["id", "city", "shop", "late"]]
    rows = rows.assign(shop=rows.shop.mask(rows.id % 9 == 0, "{0} %s"))
    plan = se.Plan([se.Target("city"), se.OneHot("shop")], target="late", row_id="id")
    frame, sizes, fetch = (
        engine.con.table(engine.load(rows)).cache(),
        [],
        drivers.SparkDatabase.fetch,
    )

    def counted(self, text):
        sizes.append(len(found := fetch(self, text)))
        return found

    monkeypatch.setattr(drivers.SparkDatabase, "fetch", counted)
    model, here = plan.fit(frame), plan.fit(rows)
    for training in (False, True):
        result = model.transform(frame, training=training, keep=["id"])
        assert type(result) is type(frame)
        found = pd.DataFrame(result.collect(), columns=result.columns).sort_values("id")
        assert_same(found, here.transform(rows, training=training, keep=["id"]).sort_values("id"))
    assert model.drift(frame).unseen_share.tolist() == [0, 0]
    assert max(sizes) <= len(LEVELS)
    assert frame.storageLevel.useMemory
    assert not [own for own in engine.con.catalog.listTables() if own.isTemporary]
    with pytest.raises(se.DataError, match="there are 10 "):
        model.transform(frame.limit(10), training=True)
    with pytest.raises(se.PlanError, match="stays in Spark"):
        model.write(frame, "out.parquet", training=False)
