"""A learner as JSON and one table, which is how it is saved."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlenc.learners.base import LINKS, Learner
from sqlenc.learners.linear import Card, Linear
from sqlenc.learners.trees import LEAF, Trees

Json = dict[str, Any]


def entry(learner: Learner) -> Json:
    found: Json = {
        "kind": learner.kind,
        "estimator": learner.name,
        "inputs": learner.inputs,
        "link": learner.link,
        "intercepts": learner.intercepts,
        "classes": learner.classes,
        "outputs": learner.outputs,
    }
    if isinstance(learner, Linear):
        found["weights"] = learner.weights.tolist()
    if isinstance(learner, Card):
        found |= {"pdo": learner.pdo, "base": learner.base, "odds": learner.odds}
        found |= {"keys": learner.keys, "owners": learner.owners, "best": learner.best}
    if isinstance(learner, Trees):
        found |= {"roots": learner.roots, "required": learner.required, "floored": learner.floored}
        found["fills"] = list(learner.fills.items())
        found["as_null"] = [[at, *ends] for at, ends in learner.as_null.items()]
    return found


def flat_tables(learner: Learner) -> Iterator[pa.Table]:
    """The rest of it, without lists."""
    if isinstance(learner, Trees):
        lists = learner.nodes["categories"].combine_chunks()
        yield learner.nodes.drop_columns("categories").append_column("count", lists.value_lengths())
        yield pa.table({"categories": lists.flatten()})


def _require(holds: object) -> None:
    if not holds:
        raise ValueError("its learner's parts do not fit together")


def _numbers(values: Iterable[Any]) -> tuple[float, ...]:
    _require(np.isfinite(found := tuple(map(float, values))).all())
    return found


def _places(values: Iterable[Any], count: int) -> tuple[int, ...]:
    found = tuple(map(int, values))
    _require(all(0 <= at < count for at in found))
    return found


def _trees(entry: Json, common: Json, nodes: pa.Table) -> Trees:
    width = len(common["inputs"])
    trees = Trees(
        **common,
        nodes=nodes,
        roots=tuple(_places(own, len(nodes)) for own in entry["roots"]),
        required=_places(entry["required"], width),
        floored=_places(entry["floored"], width),
        fills={_places([at], width)[0]: _numbers([fill])[0] for at, fill in entry["fills"]},
        as_null={_places([at], width)[0]: _numbers(ends) for at, *ends in entry["as_null"]},
    )
    inputs, values, _, left, right = trees.columns.values()
    is_split = inputs != LEAF
    # With one parent at most for each node, no walk from a root can come round again.
    reached = np.concatenate([left[is_split], right[is_split], *trees.roots])
    _require(np.bincount(reached, minlength=len(nodes)).tolist() == [1] * len(nodes))
    _require(_places(trees.used, width) is not None and {*trees.required} <= {*trees.used})
    _require(np.isfinite(values[~is_split]).all() and not np.isnan(values).any())
    _require(len(trees.roots) == len(trees.intercepts) and all(trees.roots))
    _numbers(pc.unique(nodes["categories"].combine_chunks().flatten()).to_pylist())
    return trees


def read(entry: Json, nodes: pa.Table | None) -> Learner:
    common: Json = {
        "name": str(entry["estimator"]),
        "link": LINKS[LINKS.index(entry["link"])],
        "intercepts": _numbers(entry["intercepts"]),
        **{name: tuple(map(str, entry[name])) for name in ("inputs", "classes", "outputs")},
    }
    shape = len(common["inputs"]), len(common["intercepts"])
    if entry["kind"] != Card.kind:
        _require(len(common["outputs"]) == shape[1] > 0)
    if entry["kind"] == Trees.kind:
        return _trees(entry, common, nodes)
    common["weights"] = np.reshape([_numbers(row) for row in entry["weights"]], shape)
    if entry["kind"] == Linear.kind:
        return Linear(**common)
    keys, (pdo, base, odds) = entry["keys"], _numbers(entry[n] for n in ("pdo", "base", "odds"))
    owners, best = _places(entry["owners"], len(keys)), _numbers(entry["best"])
    card = Card(
        **common,
        pdo=pdo,
        base=base,
        odds=odds,
        keys=tuple(map(str, keys)),
        owners=owners,
        best=best,
    )
    _require(entry["kind"] == Card.kind and pdo > 0 and odds > 0 and len(best) == len(keys))
    _require((len(owners), 1) == shape and len(card.outputs) == 2 + len(keys) + card.reasons)
    return card
