"""The categorical encoders of scikit-learn, category_encoders and feature-engine."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from sqlenc.adapters.flow import Block, Flow, Raw, refusal
from sqlenc.adapters.probing import Original, probed
from sqlenc.encoders.hashing import Hashing

SKLEARN = ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder", "LabelEncoder", "LabelBinarizer")


def _named(estimator: Any, columns: Sequence[Flow]) -> dict[str, Flow]:
    """Under the names that the estimator knows."""
    own = getattr(estimator, "feature_names_in_", [f"x{at}" for at in range(len(columns))])
    return dict(zip(map(str, own), columns, strict=True))


def from_sklearn(estimator: Any, columns: Sequence[Flow]) -> list[Flow]:
    sources = _named(estimator, columns)
    if hasattr(estimator, "categories_"):
        has_names = hasattr(estimator, "feature_names_in_")
        original = Original(
            estimator,
            dict(zip(sources, map(list, estimator.categories_), strict=True)),
            lambda frame: estimator.transform(frame if has_names else frame.to_numpy(object)),
            list(estimator.get_feature_names_out()),
            is_supervised=hasattr(estimator, "target_mean_"),
        )
        return probed(original, sources)
    (name,), classes = sources, list(estimator.classes_)
    if getattr(estimator, "y_type_", "").startswith("multilabel"):
        raise refusal(estimator, "it was fitted on several labels for each row. Use MultiHot.")
    outputs = [f"{name}_{level}" for level in (classes if len(classes) > 2 else classes[-1:])]
    outputs = outputs if hasattr(estimator, "y_type_") else [name]
    original = Original(
        estimator, {name: classes}, lambda frame: estimator.transform(frame[name]), outputs
    )
    return probed(original, sources)


def _on_frames(
    estimator: Any, columns: Sequence[Flow], levels: dict[Any, list[Any]], *, is_supervised: bool
) -> list[Flow]:
    """For an encoder that takes a whole frame, and passes on its other columns."""
    sources, own = _named(estimator, columns), list(estimator.feature_names_in_)

    def transform(frame: pd.DataFrame) -> Any:
        return estimator.transform(frame[list(sources)].set_axis(own, axis=1))

    encoded = {str(name): levels[name] for name in own if name in levels}
    outputs = [str(name) for name in estimator.get_feature_names_out()]
    passed = [name for name in sources if name not in encoded]
    return probed(Original(estimator, encoded, transform, outputs, passed, is_supervised), sources)


def _hashed(estimator: Any, columns: Sequence[Flow]) -> list[Flow]:
    if estimator.hash_method != "md5" or getattr(estimator, "invariant_cols", None):
        raise refusal(
            estimator, "only hash_method='md5', without dropped columns, has a twin in SQL."
        )
    sources = _named(estimator, columns)
    hashed = [sources.pop(str(name)) for name in estimator.cols]
    names = [own.column for own in hashed if isinstance(own, Raw) and own == Raw(own.column)]
    if len(names) < len(hashed):
        raise refusal(estimator, "an earlier step changes the values that it hashes.")
    width = estimator.n_components
    encoder = Hashing(names, buckets=width, shared=True, like="category_encoders")
    return [*Block(encoder, width, dict.fromkeys(names, ("text", ""))).columns, *sources.values()]


def _category_levels(estimator: Any) -> dict[Any, list[Any]]:
    inner = getattr(estimator, "encoder_list", [estimator])[0]
    mapping = (getattr(inner, "ordinal_encoder", None) or inner).mapping
    by_column = (
        mapping
        if isinstance(mapping, dict)
        else {entry["col"]: entry["mapping"] for entry in mapping}
    )
    return {
        name: list(own if isinstance(own, dict) else own.index) for name, own in by_column.items()
    }


def from_category_encoders(estimator: Any, columns: Sequence[Flow]) -> list[Flow]:
    if type(estimator).__name__ == "HashingEncoder":
        return _hashed(estimator, columns)
    if type(estimator).__name__ == "MultiHotEncoder":
        raise refusal(
            estimator,
            "it strips Unicode white space from each item, which SQL cannot. Use MultiHot.",
        )
    if getattr(estimator, "hierarchy", None) is not None:
        raise refusal(
            estimator,
            "with hierarchy=, an unseen level's features depend on its parent. Use "
            "Target(parent=).",
        )
    is_supervised = estimator.__sklearn_tags__().target_tags.required
    return _on_frames(estimator, columns, _category_levels(estimator), is_supervised=is_supervised)


def from_feature_engine(estimator: Any, columns: Sequence[Flow]) -> list[Flow]:
    name = type(estimator).__name__
    if name == "StringSimilarityEncoder":
        raise refusal(estimator, "an unseen text gets features of its own, which no table holds.")
    levels = {column: list(own) for column, own in estimator.encoder_dict_.items()}
    if name != "RareLabelEncoder":
        is_ordered = getattr(estimator, "encoding_method", None) == "ordered"
        learns = is_ordered or name in ("MeanEncoder", "WoEEncoder", "DecisionTreeEncoder")
        return _on_frames(estimator, columns, levels, is_supervised=learns)
    sources = _named(estimator, columns)
    for column, common in levels.items():
        if not isinstance(own := sources[str(column)], Raw) or own.common is not None:
            raise refusal(estimator, "it must come before any other encoder of its columns.")
        sources[str(column)] = replace(own, common=common, rare=estimator.replace_with)
    return list(sources.values())
