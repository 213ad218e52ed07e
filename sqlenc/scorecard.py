"""The public Scorecard."""

from dataclasses import replace
from typing import Any

lazy import pandas as pd

from sqlenc.columns.keys import Key
from sqlenc.errors import PlanError, brief
from sqlenc.learners.linear import Card
from sqlenc.model import Model
from sqlenc.options import number
from sqlenc.reporting.card import card_table, new_card, with_best_points


class Scorecard(Model):
    """A logistic regression as points. It gives `score`, `probability`, each key's points, and
    `reason_1` to `reason_3`: the numbers of the keys that cost the row the most points.

    `estimator` was fitted on the features of `model`, and may be left out if that has it as its
    learner. A score of `base` means `odds` to 1 against the positive class, and each `pdo` points
    more double those odds.

    >>> from sklearn.linear_model import LogisticRegression
    >>> loans = pd.DataFrame({"home": list("aaaabbbb"), "bad": [0, 0, 0, 1, 0, 1, 1, 1]})
    >>> coded, x = se.Plan([se.Dummy("home")]).fit_transform(loans)
    >>> card = se.Scorecard(coded, LogisticRegression(C=1e9, tol=1e-9).fit(x, loans.bad), odds=3)
    >>> card.table().round()[["level", "points"]].values.tolist()
    [['a', 600.0], ['b', 537.0], ['any other', 600.0]]
    """

    def __init__(
        self,
        model: Model,
        estimator: Any = None,
        *,
        pdo: float = 20,
        base: float = 600,
        odds: float = 50,
    ) -> None:
        if not isinstance(model, Model):
            raise PlanError(f"A scorecard starts from a fitted model, not {brief(model)}.")
        scale = (
            number(1e-6, 1e6).apply("pdo", pdo),
            number(-1e6, 1e6).apply("base", base),
            number(1e-9, 1e9).apply("odds", odds),
        )
        fitted = (model if estimator is None else model.with_learner(estimator))._fitted
        card = new_card(fitted, *map(float, scale))
        super().__init__(with_best_points(replace(fitted, learner=card)), model._origin)

    def table(self, key: str | Key | None = None) -> pd.DataFrame:
        """The card: each key's `reason` code, and each level's rows and points.

        With a `key`, it is that key's table as in any model.
        """
        if key is not None:
            return super().table(key)
        card = self._fitted.learner
        assert isinstance(card, Card)
        frame: pd.DataFrame = card_table(self._runtime, card).to_pandas()
        return frame
