"""The saved model."""

import contextlib
import hashlib
import json
import pickle
import re
import shutil

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sqlenc as se
from sqlenc.options import number, option
from tests.support import catalog, data

ROWS = data.table()
PLAN = catalog.plan(
    [se.OneHot("shop"), se.Target("city"), se.Count("size", scheme=catalog.SCHEMES["window"])],
    "regression",
)
MODEL = PLAN.fit(ROWS)
FINGERPRINT = MODEL.fingerprint


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def rewrite(folder, manifest):
    """Saves a changed model.json with a checksum that fits it."""
    body = {key: value for key, value in manifest.items() if key != "checksum"}
    checksum = hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()
    (folder / "model.json").write_text(json.dumps({**body, "checksum": checksum}))


@pytest.fixture
def saved(tmp_path):
    MODEL.save(tmp_path / "model")
    return tmp_path / "model"


def test_the_same_fit_saves_the_same_bytes_and_removes_stale_files(saved, tmp_path):
    PLAN.fit(data.table(seed=3)).save(tmp_path / "other")
    (tmp_path / "other" / "notes.txt").write_text("mine")
    PLAN.fit(ROWS.sample(frac=1, random_state=0)).save(tmp_path / "other")
    assert contents(tmp_path / "other") == contents(saved) | {"notes.txt": b"mine"}


def test_damage_to_any_file_is_detected(saved):
    for name, content in contents(saved).items():
        if not content:
            continue
        middle = content.index(b"160") if name == "model.json" else len(content) // 2
        for damaged in (
            content[:middle],
            content[:middle] + bytes([content[middle] ^ 2]) + content[middle + 1 :],
        ):
            (saved / name).write_bytes(damaged)
            with pytest.raises(se.FormatError, match="damaged"):
                se.load(saved)
        (saved / name).unlink()
        with pytest.raises(se.FormatError, match=name):
            se.load(saved)
        (saved / name).write_bytes(content)
    (saved / "model.json").write_bytes(contents(saved)["model.json"].replace(b"\n", b"\r\n"))
    assert se.load(saved).fingerprint == MODEL.fingerprint


def test_a_newer_format_is_refused_by_name(saved):
    (saved / "model.json").write_text('{"format": 99}')
    with pytest.raises(se.FormatError, match="format version 99.*Upgrade"):
        se.load(saved)


def test_loading_reads_nothing_outside_the_folder(saved, tmp_path):
    manifest = json.loads((saved / "model.json").read_text())
    name = next(iter(manifest["files"]))
    shutil.move(saved / name, tmp_path / name)
    (saved / name).symlink_to(tmp_path / name)
    with pytest.raises(se.FormatError, match="outside the model"):
        se.load(saved)
    rewrite(saved, json.loads(json.dumps(manifest).replace(name, f"../{name}")))
    with pytest.raises(se.FormatError, match=r"names the file '\.\./"):
        se.load(saved)


def test_two_updates_of_one_model_lose_no_batch(saved):
    one, two = (se.load(saved).update(data.table(seed=seed)) for seed in (1, 2))
    one.save(saved)
    with pytest.raises(se.FormatError, match="would lose it"):
        two.save(saved)
    assert se.load(saved).fingerprint == one.fingerprint
    two.save(saved, overwrite=True)
    assert se.load(saved).fingerprint == two.fingerprint


def test_a_newer_model_is_not_replaced(saved):
    stale = se.load(saved)
    (newer := se.load(saved).update(data.table(seed=1))).save(saved)
    for older in (stale, stale.update(ROWS.iloc[:0]), MODEL):
        with pytest.raises(se.FormatError, match="would lose it.*overwrite=True"):
            older.save(saved)
    assert se.load(saved).fingerprint == newer.fingerprint

    (refitted := PLAN.fit(data.table(seed=5))).save(saved)
    with pytest.raises(se.FormatError, match="would lose it"):
        stale.update(data.table(seed=2)).save(saved)
    earlier = data.table(seed=6).assign(ts=ROWS.ts - pd.Timedelta(days=1))
    with pytest.raises(se.FormatError, match="its as_of is later"):
        PLAN.fit(earlier).save(saved)
    assert se.load(saved).fingerprint == refitted.fingerprint

    rewrite(saved, {"format": 99})
    with pytest.raises(se.FormatError, match="newer sqlenc"):
        MODEL.save(saved)


def test_a_model_with_another_plan_is_replaced_only_by_its_own_refit(saved):
    other = PLAN.replace(encoders=[*PLAN.encoders, se.Count("shop")])
    with pytest.raises(se.FormatError, match="has another plan.*--force"):
        other.fit(ROWS).save(saved)
    other.fit(ROWS, base=se.load(saved)).save(saved)
    assert se.load(saved).plan == other


def test_a_pickle_is_the_saved_format_and_names_no_inner_module(saved):
    for thing in (MODEL, PLAN, se.Target(catalog.ROUTE, scheme=se.KFold())):
        modules = set(re.findall(rb"sqlenc[\w.]*", pickle.dumps(thing, protocol=2)))
        assert modules <= {b"sqlenc.plan", b"sqlenc.options"}
    assert len(pickle.dumps(MODEL)) < 1.1 * sum(map(len, contents(saved).values()))
    assert pickle.loads(pickle.dumps(PLAN.with_reasons({"a": "why"}))).reasons == {"a": "why"}


def test_a_new_option_changes_no_fingerprint(monkeypatch):
    monkeypatch.setattr(se.Target, "declared", se.Target.declared | {"novel": option(3, number())})
    plan = PLAN.replace(encoders=[PLAN.encoders[0], se.Target("city"), PLAN.encoders[2]])
    assert plan.encoders[1].novel == 3
    assert plan.fit(ROWS).fingerprint == FINGERPRINT


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@settings(max_examples=250)
@given(choices=st.data())
def test_any_manifest_works_or_is_refused(tmp_path_factory, choices):
    folder = tmp_path_factory.getbasetemp() / "fuzzed"
    MODEL.save(folder, overwrite=True)
    manifest = json.loads((folder / "model.json").read_text())
    node, key = choices.draw(st.sampled_from(list(places(manifest))))
    value = choices.draw(
        st.sampled_from(
            [
                ...,
                None,
                True,
                -1,
                0,
                3,
                10**30,
                0.5,
                1e308,
                "",
                "x'",
                "text",
                "list",
                "multiclass",
                [],
                [[]],
                {},
                {"a": 1},
            ]
        )
    )
    if value is ...:
        del node[key]
    else:
        node[key] = value
    rewrite(folder, manifest)
    with contextlib.suppress(se.SqlencError):
        model = se.load(folder)
        assert str(model.summary())
        assert list(model.transform(ROWS, training=False, keep=[]).columns) == model.feature_names
        assert model.sql("t", dialect="sqlite", training=True)
