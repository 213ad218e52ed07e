"""A model with a learner is an ordinary model."""

import json
import pickle
import subprocess
import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn import linear_model

import sqlenc as se
from sqlenc.cli import main
from sqlenc.state.storage.format import own_checksum
from tests.support import learners
from tests.support.compare import assert_same
from tests.support.learners import assert_predicts, own_prediction, rows

LOANS = pd.DataFrame(
    {"home": list("aaaabbbb"), "job": list("xyxyxyxz"), "bad": [0, 0, 0, 1, 0, 1, 1, 1]}
)


def boosted(trees=3):
    features, x = learners.fitted()
    estimator = lightgbm.LGBMClassifier(n_estimators=trees, verbose=-1, min_data_per_group=5)
    estimator.fit(x, rows().binary, categorical_feature=["size_ordinal"])
    return features.with_learner(estimator), estimator


def card(code=se.Dummy, **scale):
    """The log-odds are -1, plus 2 for home b, plus 1 for job y or -1 for job z."""
    features, x = se.Plan([code("home", "job")]).fit_transform(LOANS)
    estimator = linear_model.LogisticRegression().fit(x, LOANS.bad)
    if code is se.Dummy:
        estimator.coef_, estimator.intercept_ = np.array([[2.0, 1, -1]]), np.array([-1.0])
    return se.Scorecard(features, estimator, **scale)


def test_a_card_by_hand():
    """With pdo = 10 ln 2, a unit of log-odds is 10 points, and odds of 1 make a margin of 0."""
    scored = card(pdo=10 * np.log(2), base=100, odds=1)
    assert scored.table().round(9).values.tolist() == [
        [1, "home", "a", 4, 55],
        [1, "home", "b", 4, 35],
        [1, "home", "any other", 0, 55],
        [2, "job", "x", 4, 55],
        [2, "job", "y", 3, 45],
        [2, "job", "z", 1, 65],
        [2, "job", "any other", 0, 55],
    ]
    new = pd.DataFrame({"home": ["a", "b", "b", "b", "?"], "job": ["z", "z", "x", "y", "y"]})
    expected = pd.DataFrame(
        {
            "score": [120, 100, 90, 80, 100],
            "probability": 1 / (1 + np.exp([2, 0, -1, -2, 0])),
            "home_points": [55, 35, 35, 35, 55],
            "job_points": [65, 65, 55, 45, 45],
            "reason_1": [None, 1, 1, 1, 2],  # the fourth is a tie, which the first key takes
            "reason_2": [None, None, 2, 2, None],
        }
    )
    assert_same(scored.transform(new, keep=[]), expected)
    assert_same(pd.DataFrame(map(scored.encode_row, new.to_dict("records"))), expected)


def test_each_pdo_points_double_the_odds():
    found = card(pdo=20, base=600, odds=50).transform(LOANS)
    odds = (1 - found.probability) / found.probability
    np.testing.assert_allclose(odds, 50 * 2 ** ((found.score - 600) / 20))


def test_what_makes_no_card():
    features, x = learners.fitted()
    with pytest.raises(se.UnsupportedError, match="Numeric.* Bins for a number"):
        se.Scorecard(
            features, linear_model.LogisticRegression(max_iter=9).fit(x.fillna(0), rows().binary)
        )
    with pytest.raises(se.PlanError, match="logistic regression .* has a LGBMClassifier"):
        se.Scorecard(boosted()[0])
    with pytest.raises(se.PlanError, match="pdo"):
        card(pdo=0)


@pytest.mark.parametrize("make", [lambda: boosted()[0], card], ids=["trees", "card"])
def test_it_is_saved_whole(make, tmp_path):
    model = make()
    model.save(tmp_path)
    new = LOANS if isinstance(model, se.Scorecard) else rows()
    for copy in (se.load(tmp_path), pickle.loads(pickle.dumps(model))):
        assert (type(copy), copy.fingerprint) == (type(model), model.fingerprint)
        assert copy.without_learner().fingerprint == model.without_learner().fingerprint
        assert copy.sql("t", dialect="postgres") == model.sql("t", dialect="postgres")
        assert_same(copy.transform(new, keep=[]), model.transform(new, keep=[]), rtol=0)
    with pytest.raises(se.FormatError, match="has a learner, which saving would lose"):
        model.plan.fit(new, base=se.load(tmp_path)).save(tmp_path)


def test_it_serves_without_the_learners_libraries(tmp_path):
    model, estimator = boosted()
    model.save(tmp_path / "model")
    rows().to_parquet(tmp_path / "rows.parquet")
    script = """import sys, sqlenc as se
sys.modules.update(dict.fromkeys(["lightgbm", "treelite", "sklearn", "scipy"]))
se.load("model").write("rows.parquet", "out.parquet", keep=[])"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    x = model.without_learner().transform(rows(), training=False, keep=[])
    assert_predicts(
        pd.read_parquet(tmp_path / "out.parquet"), own_prediction(estimator, x), estimator
    )


@pytest.mark.parametrize(
    "change",
    [{"roots": [[0, 0]]}, {"inputs": ["?"] * 9}, {"estimator": "a\nb"}, {"intercepts": ["1; --"]}],
    ids=str,
)
def test_a_learner_that_was_put_together_wrongly_is_refused(change, tmp_path):
    boosted()[0].save(tmp_path)
    manifest = json.loads((tmp_path / "model.json").read_text())
    manifest["learner"] |= change
    (tmp_path / "model.json").write_text(
        json.dumps(manifest | {"checksum": own_checksum(manifest)})
    )
    with pytest.raises(se.FormatError, match="is damaged"):
        se.load(tmp_path)


def test_an_update_says_what_stays_fixed():
    model, estimator = boosted()
    more = rows()[:200].assign(id=rows().id + 1000, binary=1)
    with pytest.raises(se.PlanError, match="learner, the codes.* keep_learner=True"):
        model.update(more)
    updated = model.update(more, keep_learner=True)
    x = model.without_learner().update(more).transform(rows(), training=False, keep=[])
    assert_predicts(updated.transform(rows(), keep=[]), own_prediction(estimator, x), estimator)
    changes = se.diff(model, updated)
    assert (changes.is_same, changes.learner_changed, changes.columns_changed) == (0, 0, 0)
    assert "3 trees with" in str(changes := se.diff(model, boosted(4)[0]))
    assert (changes.is_same, changes.learner_changed) == (False, True)


def test_reasons_follow_an_update():
    updated = card(se.Count).update(LOANS[:3], keep_learner=True)
    points, found = updated.table().groupby("key").points.max(), updated.transform(LOANS)
    is_best = np.isclose(found.home_points, points.home) & np.isclose(found.job_points, points.job)
    assert found.reason_1.isna().tolist() == is_best.tolist()
    assert is_best.any()


def test_it_has_serving_outputs_only(tmp_path):
    model, _ = boosted()
    for options in ({"training": True}, {"form": "sparse"}, {"dtype": "compact"}):
        with pytest.raises(se.PlanError, match="without_learner"):
            model.transform(rows(), **options)
    with pytest.raises(se.PlanError, match="without_learner"):
        model.merge(model)
    assert "LGBMClassifier of 3 trees" in model.report(rows())


@pytest.mark.engines("duckdb", "postgres", "sqlite")
def test_deploying_and_verifying(engine):
    model, estimator = boosted()
    table = engine.load(rows())
    model.deploy(engine.dbapi, source=table, name=(name := f"{table}_scores"), materialize="table")
    x = model.without_learner().transform(rows(), training=False, keep=[])
    found = engine.query(f"SELECT probability FROM {name} ORDER BY id")
    assert_predicts(found, own_prediction(estimator, x), estimator)
    assert model.verify(engine.dbapi, source=table)
    assert model.verify(engine.dbapi, name=name)
    engine.execute(f"UPDATE {name} SET probability = probability + 1e-6 WHERE id = 7")
    assert [own.feature for own in model.verify(engine.dbapi, name=name).differences] == [
        "probability"
    ]
    check = model.check_sql(dialect=engine.dialect)
    assert len(engine.query(check.replace(" <= ", " > ", 3)))
    se.undeploy(engine.dbapi, name=name)


def test_the_command_line(tmp_path, monkeypatch):
    def run(line):
        result = CliRunner().invoke(main, line.split())
        assert result.exit_code == 0, result.output
        return result.output

    monkeypatch.chdir(tmp_path)
    model, estimator = boosted()
    model.without_learner().save("features")
    estimator.booster_.save_model("trees.txt")
    rows().to_csv("rows.csv", index=False)
    assert "Learner: LightGBM of 3 trees" in run("attach features trees.txt -o scores")
    run("transform scores rows.csv --features-only -o out.parquet")
    x = model.without_learner().transform(rows(), training=False, keep=[])
    assert_predicts(pd.read_parquet("out.parquet"), own_prediction(estimator, x), estimator)
    card(pdo=10 * np.log(2), base=100, odds=1).save("card")
    assert "2  job   z             1    65.0" in run("show card --card")
