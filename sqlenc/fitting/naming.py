"""Names each group's features after its key and options."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from sqlenc.columns.names import Names, Request, Suffix, choose_names
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import FeatureGroup, Suffixes

_NAMED_ALREADY = ("encoder", "columns", "name", "column", "window", "half_life")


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
    return json.dumps({**options(group), "columns": keys}, sort_keys=True)


def _stem(group: FeatureGroup) -> str:
    encoder = group.encoder
    if encoder.name is None:
        return group.name
    return encoder.name if len(encoder.key_groups) == 1 else f"{encoder.name}_{group.name}"


def _request(group: FeatureGroup, suffixes: Suffixes, plain: _Options) -> Request:
    encoder, scheme, options = group.encoder, group.encoder.scheme, list(_words(plain(group)))
    return Request(
        _stem(group),
        suffixes,
        ending=scheme.name_ending if scheme and encoder.name is None else "",
        variants=[" ".join(options or ["default"]), " ".join([encoder.tag, *options])],
        identity=_identity(group, plain),
    )


def name_features(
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
    requests = [_request(group, suffixes[group], plain) for group in new]
    chosen = choose_names(requests, columns, list(names.values()))
    names |= zip(new, chosen, strict=True)
    return {group: names[group] for group in suffixes}
