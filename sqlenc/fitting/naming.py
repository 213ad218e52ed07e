"""Names each block's features after its key and options."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sqlenc.fitted import Block, Fitted
from sqlenc.names import Names, Numbered, Request, Suffix, choose_names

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


def _identity(block: Block) -> str:
    keys = [key.to_plain(defaults=False) for key in block.keys]
    return json.dumps({**block.encoder.to_plain(defaults=False), "columns": keys}, sort_keys=True)


def _stem(block: Block) -> str:
    encoder = block.encoder
    if encoder.name is None:
        return block.name
    return encoder.name if len(encoder.key_groups) == 1 else f"{encoder.name}_{block.name}"


def _request(block: Block, suffixes: Sequence[Suffix] | Numbered) -> Request:
    encoder = block.encoder
    scheme, options = (
        encoder.options().get("scheme"),
        list(_words(encoder.to_plain(defaults=False))),
    )
    return Request(
        _stem(block),
        suffixes,
        ending=scheme.name_ending if scheme and encoder.name is None else "",
        variants=[" ".join(options or ["default"]), " ".join([encoder.tag, *options])],
        identity=_identity(block),
    )


def name_features(
    columns: Sequence[str],
    suffixes: Mapping[Block, Sequence[Suffix] | Numbered],
    base: Fitted | None,
) -> dict[Block, Names]:
    """A block that `base` has too, with the same options and features, keeps its names."""
    earlier: dict[tuple[str, str], list[Block]] = {}
    for block in base.layout.blocks if base else ():
        earlier.setdefault((_identity(block), _stem(block)), []).append(block)
    names = {}
    for block, own in suffixes.items():
        twins = earlier.get((_identity(block), _stem(block))) if base else None
        if base and twins and base.layout.suffixes(twins[0], base.levels) == own:
            names[block] = base.names[twins.pop(0)]
    new = [block for block in suffixes if block not in names]
    chosen = choose_names([_request(b, suffixes[b]) for b in new], columns, list(names.values()))
    names |= zip(new, chosen, strict=True)
    return {block: names[block] for block in suffixes}
