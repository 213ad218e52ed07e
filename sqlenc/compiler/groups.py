"""One group's features as columns, whichever family its encoder is of."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from sqlenc.compiler import codes, hashed, serving
from sqlenc.compiler.context import Context, Encoded
from sqlenc.errors import UnsupportedError
from sqlenc.state.layout import CodeGroup, FeatureGroup, StatisticGroup

Trained = Mapping[StatisticGroup, Encoded]


@contextmanager
def naming(group: FeatureGroup) -> Iterator[None]:
    try:
        yield
    except UnsupportedError as error:
        raise UnsupportedError(f"{group}: {error}") from None


def wide(c: Context, trained: Trained, group: FeatureGroup) -> Encoded:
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
