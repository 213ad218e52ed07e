"""One group's features as columns, whichever family its encoder is of."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from sqlenc import sql
from sqlenc.compiler import codes, hashed, serving
from sqlenc.compiler.context import Context, Encoded
from sqlenc.errors import UnsupportedError
from sqlenc.state.layout import CodeGroup, FeatureGroup, NumericGroup, StatisticGroup

Trained = Mapping[StatisticGroup, Encoded]


@contextmanager
def naming(group: FeatureGroup) -> Iterator[None]:
    try:
        yield
    except UnsupportedError as error:
        raise UnsupportedError(f"{group}: {error}") from None


def wide(c: Context, trained: Trained, group: FeatureGroup) -> Encoded:
    encoded = _of_levels(c, trained, group)
    if group.encoder.missing == "level":
        return encoded
    is_given = sql.all_of(map(sql.not_null, c.values(group.key.parts).values()))
    refusal = c.refuse_missing(group.key) if group.encoder.missing == "error" else None
    features = [sql.case((is_given, own), otherwise=refusal) for own in encoded.features]
    return Encoded(encoded.joins, features)


def _of_levels(c: Context, trained: Trained, group: FeatureGroup) -> Encoded:
    if isinstance(group, NumericGroup):
        (constants,), name = (
            c.fitted.constants[group],
            functools.partial(c.reader.named, group.name),
        )
        return Encoded([], group.encoder.features(group.key.number(c.reader), constants, name))
    if isinstance(group, StatisticGroup):
        return trained[group] if group in trained else serving.wide(c, group)
    if isinstance(group, CodeGroup) and not group.encoder.takes_words:
        return codes.wide(c, group)
    return hashed.wide(c, group)


def check_width(c: Context, width: int, groups: Sequence[FeatureGroup]) -> None:
    dialect = c.query.dialect
    if width > dialect.limits.columns:
        widest = max(groups, key=lambda group: len(c.fitted.names[group]))
        raise UnsupportedError(
            f"The result would have {width:,} columns, {len(c.fitted.names[widest]):,} of them "
            f"from {widest}, and the limit for {dialect.name} is {dialect.limits.columns:,}. Pool "
            "rare levels with max_levels=, choose a narrower encoder, or ask for the long form "
            "of one-hot and hashed features: form='long' or form='sparse'."
        )
