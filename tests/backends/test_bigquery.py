"""Google's own driver, over a mock whose queries run on ZetaSQL."""

import pandas as pd
import pyarrow as pa
import pytest

import sqlenc as se
from sqlenc.backends.catalog import Place
from sqlenc.backends.connections import opened
from sqlenc.export.deploying.sources import pinned
from tests.support.compare import assert_sql_matches
from tests.support.lifecycle import ROWS


@pytest.mark.engines("zetasql")
def test_googles_driver(engine):
    from google.cloud.bigquery import dbapi

    from tests.support.bigquery_mock import Service

    service, rows = (
        Service(engine),
        pd.DataFrame({"k": ["%%CAMPAIGN%%", *map("k{}".format, range(200))]}),
    )
    service.store("shops", pa.Table.from_pandas(rows))
    client, plan = service.client(), se.Plan([se.Count("k")])
    con = dbapi.connect(client, prefer_bqstorage_client=False)
    model = plan.fit("shops", con=client)
    assert model.fingerprint == plan.fit(rows).fingerprint
    model.deploy(client, source="shops", name="features")
    assert service.loads == 2  # the lookup, and the registry's row
    other = plan.fit("SELECT '%%a%%%' AS k", con=con)
    assert other.table("k").k.tolist() == ["%%a%%%"]
    other.deploy(con, source="shops", name="features", materialize="table")
    se.rollback(con, "features")
    assert model.verify(con, name="features").ok
    se.undeploy(client, "features")
    assert list(service.tables) == ["shops"]


@pytest.mark.engines("zetasql")
def test_a_boolean_target(engine):
    rows = ROWS[:40].assign(won=ROWS.amount > 9)[["id", "size", "won"]]
    plan = se.Plan([se.Target("size")], target="won", row_id="id")
    for fitted_on in (rows, rows.astype({"won": int})):
        assert_sql_matches(engine, plan.fit(fitted_on), rows, training=True)


@pytest.mark.engines("zetasql")
def test_an_array_is_a_list_of_words(engine):
    from tests.support.bigquery_mock import Service

    service, rows = Service(engine), pa.table({"tags": [["a", "b"], ["b"], []]})
    service.store("posts", rows)
    plan = se.Plan([se.MultiHot("tags"), se.Hashing("tags", buckets=3)])
    assert plan.fit("posts", con=service.client()).fingerprint == plan.fit(rows).fingerprint


@pytest.mark.engines("zetasql")
def test_a_view_in_another_project_names_the_project_of_its_source(engine):
    from tests.support.bigquery_mock import Service

    with opened(Service(engine).client()) as database:
        for name, start in (("other.ml.f", "project."), ("project.ml.f", ""), ("ml.f", "")):
            place = Place(database, name)
            assert pinned(place, "`raw.t`", is_late=False) == f"{start}`raw.t`"
            assert pinned(place, "p.raw.t", is_late=False) == "p.raw.t"
