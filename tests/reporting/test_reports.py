"""diff, report, and a model in a notebook."""

import math
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sqlenc as se
from sqlenc.cli import main
from tests.support import catalog, data

OLD = pd.DataFrame({"k": list("aaaabbc"), "y": [1, 1, 0, 0, 0, 0, 1]})
NEW = pd.DataFrame({"k": list("aaaabbdd"), "y": [1, 1, 1, 0, 1, 1, 0, 1]})
MEANS = se.Plan([se.Target("k", smoothing=0)], target="y")


def test_diff():
    found = se.diff(MEANS.fit(OLD), MEANS.fit(NEW))
    (key,) = found.keys
    assert (found.rows, found.priors, found.columns_changed) == ((7, 8), (3 / 7, 6 / 8), False)
    assert (key.gained, key.lost) == (["d"], ["c"])
    assert [(m.level, m.old, m.new, m.rows) for m in key.moves] == [
        ("b", 0, 1, 2),
        ("a", 0.5, 0.75, 4),
    ]
    assert key.mean_move == pytest.approx((2 * 1 + 4 * 0.25) / 6 / math.sqrt(1 / 18))
    assert "'b' (2 rows): k_target 0 -> 1" in str(found)


def test_diff_sees_columns_change_even_under_the_same_names():
    plan = se.Plan([se.OneHot("k"), se.Binary("k"), se.Hashing("k", output="index")])
    old = plan.fit(OLD)
    assert not se.diff(old, plan.fit(NEW, base=old)).columns_changed
    found = se.diff(old, plan.fit(NEW))
    assert (found.added_columns, found.removed_columns, found.recoded) == (
        ["k_d"],
        ["k_c"],
        ["Binary('k')"],
    )
    rehashed = plan.replace(
        encoders=[se.Hashing("k", output="index", buckets=7), *plan.encoders[:2]]
    ).fit(OLD)
    assert (se.diff(old, rehashed).recoded, se.diff(old, rehashed).is_reordered) == (
        ["Hashing('k')"],
        True,
    )


def test_diff_sees_a_changed_meaning():
    rows = OLD.assign(t=range(7), z=1 - OLD.y)
    plan = se.Plan(
        [se.Count("k"), se.Target("k")], target="y", scheme=se.PointInTime("t", window=5)
    )

    def changed(**options):
        return se.diff(plan.fit(rows), plan.replace(**options).fit(rows)).recoded

    assert changed(scheme=se.PointInTime("t", window=3)) == ["Count('k')", "Target('k')"]
    assert changed(encoders=[se.Count("k", log=True), se.Target("k", smoothing=9)]) == [
        "Count('k')"
    ]
    assert changed(target="z") == changed(positive=0) == ["Target('k')"]
    assert changed(seed=1) == []


@pytest.mark.parametrize("key", ["k", "rows", "n"])
def test_diff_counts_levels_that_have_left_the_window(key):
    rows = OLD.assign(t=range(7)).rename(columns={"k": key})
    old = se.Plan([se.Count(key)], scheme=se.PointInTime("t", window=7)).fit(rows)
    (moved,) = se.diff(old, old.update(rows[:0], as_of=20)).keys
    counts = pd.Series([4, 4, 4, 4, 2, 2, 1])
    assert moved.mean_move == pytest.approx(counts.mean() / counts.std(ddof=0))
    assert (moved.lost, moved.moves[0].level, moved.moves[0].new) == (["a", "b", "c"], "a", 0)
    means = old.plan.replace(encoders=[se.Target(key, smoothing=1)], target="y").fit(rows)
    assert se.diff(means, means.update(rows[:0], as_of=20)).keys[0].mean_move == math.inf
    assert Page(means.report(rows)).tags.count("circle") == 3


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("old old --fail-on any", 0),
        ("old new", 0),
        ("old new --fail-on any", 1),
        ("old new --max-move 2", 1),
        ("old new --max-move 3", 0),
        ("old other", 1),
        ("old other --fail-on never", 0),
    ],
)
def test_the_exit_code(arguments, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, model in {
        "old": MEANS.fit(OLD),
        "new": MEANS.fit(NEW),
        "other": se.Plan([se.Count("k")]).fit(OLD),
    }.items():
        model.save(name)
    result = CliRunner().invoke(main, ["diff", *arguments.split()], catch_exceptions=False)
    assert (result.exit_code, result.stderr) == (code, "")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.text += text


def test_the_report_measures_drift(tmp_path):
    MEANS.fit(OLD).save(tmp_path / "model")
    NEW[["k"]].to_csv(tmp_path / "new.csv", index=False)
    CliRunner().invoke(
        main,
        f"report {tmp_path}/model {tmp_path}/new.csv -o {tmp_path}/r.html".split(),
        catch_exceptions=False,
    )
    page = Page((tmp_path / "r.html").read_text(encoding="utf-8"))
    shares = [(4 / 7, 4 / 8), (2 / 7, 2 / 8), (1 / 7, 1e-4), (1e-4, 2 / 8)]
    stability = sum((new - old) * math.log(new / old) for old, new in shares)
    assert all(
        text in page.text for text in ("25.0% of the rows", f"index: {stability:.3f}", "'d' 2")
    )
    assert (page.tags.count("svg"), page.tags.count("circle")) == (2, 3)


@pytest.mark.parametrize("task", data.TASKS)
def test_every_encoder_can_be_reported_and_compared(task):
    plan = catalog.plan([e for e in catalog.EVERY if catalog.suits(e, task)], task)
    model = plan.fit(data.table())
    assert Page(model.report(data.new_rows())).tags.count("section") >= 5
    assert se.diff(model, plan.fit(data.table(seed=1))).keys


def test_levels_and_names_stay_text():
    name = "<script>x</script>"
    rows = pd.DataFrame({name: ['"><img src=x>', "</svg>"], "y": [0, 1]})
    model = se.Plan([se.Target(name)], target="y").fit(rows)
    for html in (model.report(rows.assign(**{name: "<a href=x>"})), model._repr_html_()):
        page = Page(html)
        assert name in page.text
        assert not {"script", "img", "a", "link"} & set(page.tags)
        assert not {"src", "href"} & page.attributes


def test_ranges_show_their_share_rate_woe_and_information_value():
    rows = pd.DataFrame(
        {"age": [20] * 4 + [40] * 5 + [None], "bad": [1, 1, 1, 0, 1, 0, 0, 0, 0, 0]}
    )
    model = se.Plan([se.WOE(se.Bins("age", edges=[30]))], target="bad").fit(rows)
    table, woe = model.table("age"), np.log([(3 / 4) / (1 / 6), (1 / 4) / (4 / 6), np.nan])
    assert table.age.fillna("").tolist() == ["under 30", "30 and over", ""]
    expected = [[0.4, 0.5, 0.1], [0.75, 0.2, 0], woe, woe * [3 / 4 - 1 / 6, 1 / 4 - 4 / 6, 1]]
    np.testing.assert_allclose(table[["share", "rate", "woe", "iv"]].T, expected)
    cells = "<td>4</td><td>40.0%</td><td>75.0%</td><td>1.504</td><td>0.877</td>"
    assert f"under 30</td>{cells}" in model.report(rows)


def test_the_ranking_is_cross_validated():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"noise": rng.integers(0, 150, 400), "real": rng.integers(0, 2, 400)})
    rows["y"] = (rng.random(400) < 0.3 + 0.25 * rows.real) * 1
    model = se.Plan([se.WOE("noise", "real")], target="y").fit(rows)
    ranking, prior = model.ranking().set_index("key"), rows.y.mean()
    assert list(ranking.index) == ["real", "noise"]
    assert ranking.iv["noise"] > 2 * ranking.iv["real"]

    def left_out(at):
        others = rows.y[(rows.noise == rows.noise[at]) & (rows.index != at)]
        odds = (others.sum() + 2 * prior) / ((1 - others).sum() + 2 * (1 - prior))
        return np.log(odds * (1 - prior) / prior)

    means = pd.Series(map(left_out, rows.index)).groupby(rows.y).mean()
    assert ranking.cross_validated["noise"] == pytest.approx(means[1] - means[0])
    assert "Keys by information value" in model.report()
