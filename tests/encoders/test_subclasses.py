"""A user's own encoder works wherever a built-in one does."""

import subprocess
import sys

import duckdb
import pandas as pd
import pytest

import sqlenc as se
from sqlenc.options import number, option

ROWS = pd.DataFrame({"id": range(4), "shop": list("aaab"), "sold": [1, 1, 0, 0]})


class ScaledMean(se.MEstimate):
    factor: float = option(100, number())

    def formula(self, x):
        return {name: value * self.factor for name, value in super().formula(x).items()}


class MyOneHot(se.OneHot):
    pass


class MyHashing(se.Hashing):
    pass


def test_a_subclass_is_fitted_compiled_saved_and_written_as_yaml(tmp_path):
    encoders = [ScaledMean("shop", m=1, factor=8), MyOneHot("shop"), MyHashing("shop", buckets=2)]
    plan = se.Plan(encoders, target="sold", row_id="id", scheme=se.KFold(column="id"))
    assert se.Plan.from_yaml(plan.to_yaml()) == plan
    plan.fit(ROWS).save(tmp_path / "model")
    model = se.load(tmp_path / "model")
    # The means are 2.5 / 4 and 0.5 / 2. The MD5 of a starts 0cc175b9, and that of b 92eb5ffe.
    a, b = (5, 1, 0, 0, 1), (2, 0, 1, 1, 0)
    assert model.transform(ROWS, training=False, keep=[]).values.tolist() == [
        *[list(a)] * 3,
        list(b),
    ]
    query = model.sql("SELECT 'b' AS shop", dialect="duckdb", training=False, keep=[])
    assert duckdb.sql(query).fetchall() == [b]
    # The first row sees 1 of 2 in its level and 1 of 3 in all.
    assert model.transform(ROWS, training=True, keep=[]).iloc[0, 0] == pytest.approx(
        8 * (4 / 3) / 3
    )


def test_without_the_class_a_saved_model_says_what_is_missing(tmp_path):
    se.Plan([ScaledMean("shop")], target="sold").fit(ROWS).save(tmp_path / "model")
    script = f"import sqlenc; sqlenc.load({str(tmp_path / 'model')!r})"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "no encoder called 'scaled_mean'" in done.stderr
    assert "import that first" in done.stderr


def test_a_subclass_is_never_saved_as_a_built_in_encoder():
    class Target(se.Target):
        pass

    with pytest.raises(se.PlanError, match="another name"):
        se.Plan([Target("shop")], target="sold")
