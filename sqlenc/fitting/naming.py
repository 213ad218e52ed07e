"""Names each group's features after its key and options."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from sqlenc.columns.names import Names, Request, Suffix, choose_names
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import FeatureGroup, Suffixes
from sqlenc.state.spec import Spec

_NAMED_ALREADY = ("encoder", "columns", "name", "column", "window", "half_life", "target", "of")


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            if name not in _NAMED_ALREADY:
                yield from [] if name == "scheme" else [name]
                yield from [] if item is True else _words(item)
    elif isinstance(value, list):
        yield from (word for item in value for word in _words(item))
    else:
        yield Suffix.of_level(value).text


_Options = Callable[[FeatureGroup], dict[str, Any]]


def _plain_options(groups: Iterable[FeatureGroup]) -> _Options:
    """Once for each encoder, which may have thousands of keys."""
    encoders = {id(group.encoder): group.encoder for group in groups}
    plain = {key: encoder.to_plain(defaults=False) for key, encoder in encoders.items()}
    return lambda group: plain[id(group.encoder)]


def _identity(group: FeatureGroup, options: _Options) -> str:
    keys = [key.to_plain(defaults=False) for key in group.keys]
    window = {} if group.window is None else {"window": _window(group)}
    return json.dumps({**options(group), "columns": keys, **window}, sort_keys=True)


def _window(group: FeatureGroup) -> float | None:
    return horizon.window if (horizon := group.groupings[0].horizon) else None


def _stem(group: FeatureGroup) -> str:
    encoder = group.encoder
    if encoder.name is None:
        return "_".join(filter(None, [group.name, encoder.target or encoder.of]))
    return encoder.name if len(encoder.key_groups) == 1 else f"{encoder.name}_{group.name}"


def _request(plan: Spec, group: FeatureGroup, suffixes: Suffixes, plain: _Options) -> Request:
    encoder = group.encoder
    has_ending = group.window is not None or (encoder.scheme and encoder.name is None)
    scheme = plan.scheme_for(encoder) if has_ending else None
    return Request(
        _stem(group),
        suffixes,
        ending=scheme.name_ending(group.window or 0) if scheme else "",
        variants=[
            lambda: " ".join([*_words(plain(group))] or ["default"]),
            lambda: " ".join([encoder.tag, *_words(plain(group))]),
        ],
        identity=_identity(group, plain),
    )


def name_features(
    plan: Spec,
    columns: Sequence[str],
    suffixes: Mapping[FeatureGroup, Suffixes],
    base: Fitted | None,
) -> dict[FeatureGroup, Names]:
    """A feature group that `base` has too, with the same options and features, keeps its names."""
    earlier: dict[tuple[str, str], list[FeatureGroup]] = {}
    plain = _plain_options([*suffixes, *(base.layout.groups if base else ())])
    for group in base.layout.groups if base else ():
        earlier.setdefault((_identity(group, plain), _stem(group)), []).append(group)
    names = {}
    for group, own in suffixes.items():
        twins = earlier.get((_identity(group, plain), _stem(group))) if base else None
        if base and twins and twins[0].suffixes(base.layout, base.levels) == own:
            names[group] = base.names[twins.pop(0)]
    new = [group for group in suffixes if group not in names]
    requests = [_request(plan, group, suffixes[group], plain) for group in new]
    chosen = choose_names(requests, columns, list(names.values()))
    names |= zip(new, chosen, strict=True)
    return {group: names[group] for group in suffixes}
