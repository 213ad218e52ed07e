"""Serves one row from dictionaries of finished features.

A value that is exactly as a level is stored needs no query. Any other goes through the model's own
SQL, which reads and checks it as `transform` does, and the answer is kept for the next time.
"""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, cast

import pyarrow as pa

from sqlenc.backends.inputs import open_input
from sqlenc.backends.rows import find_columns
from sqlenc.columns.canonical.spelling import Spelling
from sqlenc.columns.keys import Column
from sqlenc.columns.types import ColumnType
from sqlenc.errors import DataError
from sqlenc.execution.coded_frames import by_columns
from sqlenc.execution.runtime import Runtime
from sqlenc.execution.transform import Transformer
from sqlenc.state.layout import FeatureGroup, HashedGroup, Layout, NumericGroup

Values = tuple[Any, ...]
_REMEMBERED = 10_000
_STORED_AS: dict[ColumnType, type] = {
    ColumnType.TEXT: str,
    ColumnType.NUMERAL: str,
    ColumnType.INTEGER: int,
    ColumnType.BIGINT: int,
    ColumnType.NUMBER: float,
}
_AS_GIVEN = {ColumnType.TEXT, ColumnType.INTEGER, ColumnType.BIGINT}


def _rows(table: pa.Table) -> list[Values]:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


class _Key:
    """The features that follow from some input columns, by a query."""

    def __init__(
        self,
        runtime: Runtime,
        transformer: Transformer,
        columns: Sequence[str],
        groups: Sequence[FeatureGroup],
    ) -> None:
        self._runtime, self._transformer, self._groups = runtime, transformer, groups
        self.columns, types = columns, runtime.fitted.layout.types
        self.names = [name for group in groups for name in runtime.fitted.names[group]]
        self._remembered = functools.lru_cache(_REMEMBERED, typed=True)(self._computed)
        kinds = [types.keys[name] for name in columns]
        spellings = [types.spellings.get(name, Spelling()) for name in columns]
        self._types = tuple(map(_STORED_AS.get, kinds))
        self._markers = {text for own in spellings for text in own.nulls}
        self._is_as_given = not any(own.changes_text for own in spellings) and {*kinds} <= _AS_GIVEN
        """Whether each value of the stored types is its own level, but for the markers."""

    def _run(self, data: Any) -> list[Values]:
        return _rows(self._transformer.some_features(open_input(data, self.columns), self._groups))

    def _computed(self, *values: Any) -> Values:
        return self._run([dict(zip(self.columns, values, strict=True))])[0]

    def _known(self, values: Values) -> Values | None:
        """Where no query is needed."""
        return None

    def features(self, values: Values) -> Values:
        if found := self._known(values):
            return found
        is_hashable = all(isinstance(value, Hashable) for value in values)
        return (self._remembered if is_hashable else self._computed)(*values)


class _StoredKey(_Key):
    """Its groups have a row for each level of the columns themselves."""

    @functools.cached_property
    def _fitted(self) -> dict[Values, Values]:
        fitted = self._runtime.fitted
        names = fitted.layout.aliases([Column(name) for name in self.columns])
        tables = (
            fitted.levels[group].table
            if group in fitted.levels
            else fitted.stats[group.groupings[0]]
            for group in self._groups
        )
        levels = pa.concat_tables(table.select(names) for table in tables).drop_null()
        levels = levels.group_by(names).aggregate([]).select(names).rename_columns(self.columns)
        return dict(zip(_rows(levels), self._run(levels), strict=True)) if len(levels) else {}

    @functools.cached_property
    def _unseen(self) -> Values | None:
        """The features of any other level, if they are the same for all."""
        groups = self._groups
        if not self._is_as_given or any(
            len(g.groupings) > 1 or g.encoder.unseen == "error" for g in groups
        ):
            return None
        return tuple(v for group in groups for v in self._runtime.features(group).unseen.values())

    def _known(self, values: Values) -> Values | None:
        if tuple(map(type, values)) != self._types:
            return None
        return self._fitted.get(values) or (
            self._unseen if self._markers.isdisjoint(values) else None
        )


class _HashedKey(_Key):
    """Its one group hashes one part as a whole."""

    def _known(self, values: Values) -> Values | None:
        (group,), level = self._groups, self._find and self._find(*values)
        assert isinstance(group, HashedGroup)
        if level is None or (isinstance(level, int) and abs(level) >= 2**53):
            return None
        return group.encoder.features_of(group.key, str(level))

    @functools.cached_property
    def _find(self) -> Callable[[Any], Any] | None:
        return self._groups[0].key.parts[0].finder(self._runtime.fitted.layout.types)


class _FoundKey(_Key):
    """Its one group has a row for each level, and each part can find its level in Python."""

    @functools.cached_property
    def _parts(self) -> list[tuple[int, Any]]:
        types, parts = self._runtime.fitted.layout.types, self._groups[0].groupings[0].parts
        return [(self.columns.index(part.columns[0]), part.finder(types)) for part in parts]

    @functools.cached_property
    def _lookup(self) -> tuple[dict[Values, Values], Values | None]:
        (group,), width = self._groups, len(self._parts)
        lookup = self._runtime.features(group)
        unseen = None if group.encoder.unseen == "error" else tuple(lookup.unseen.values())
        return {row[:width]: row[width:] for row in _rows(lookup.table)}, unseen

    def _known(self, values: Values) -> Values | None:
        level = tuple([find(values[at]) for at, find in self._parts])
        fitted, unseen = self._lookup
        return None if None in level else fitted.get(level, unseen)


class _NumericKey(_Key):
    """Its groups are numbers of one column itself."""

    def _known(self, values: Values) -> Values | None:
        (value,), constants = values, self._runtime.fitted.constants
        if value is not None and not (type(value) in (int, float) and abs(value) < 1e300):
            return None
        number = None if value is None else float(value)
        groups = cast("list[NumericGroup]", self._groups)
        return tuple(*g.encoder.features_of(number, constants[g][0]) for g in groups)


def _kind(
    layout: Layout, group: FeatureGroup, columns: Sequence[str]
) -> tuple[type[_Key], FeatureGroup | None]:
    """How a group is served, and the group itself if it cannot share that with others."""
    parts = {Column(name) for name in columns}
    if isinstance(group, NumericGroup):
        return _NumericKey if group.key in parts else _Key, None
    if isinstance(group, HashedGroup):
        is_plain = len(group.parts) == len(group.keys) == 1 and not group.encoder.like
        return (_HashedKey, group) if is_plain else (_Key, None)
    own = group.groupings[0].parts
    if set(own) != parts and len(group.groupings) == 1 and all(p.finder(layout.types) for p in own):
        return _FoundKey, group
    if set(group.groupings[0].parts) != parts:
        return _Key, None
    return _StoredKey, group if group.encoder.unseen == "error" else None


class RowEncoder:
    def __init__(self, runtime: Runtime, transformer: Transformer) -> None:
        fitted = runtime.fitted
        fitted.require_stats("encode_row")
        alike = by_columns(group for group, names in fitted.names.items() if names)
        self._keys: list[_Key] = []
        for columns, groups in alike.items():
            kinds = {group: _kind(fitted.layout, group, columns) for group in groups}
            for kind in dict.fromkeys(kinds.values()):
                own = [group for group in groups if kinds[group] == kind]
                self._keys.append(kind[0](runtime, transformer, columns, own))
        self._blank = dict.fromkeys(fitted.features_only.feature_names)
        self._columns, self._learner = fitted.plan.key_columns, fitted.learner

    def encode(self, row: Mapping[str, Any]) -> dict[str, Any]:
        found = self._blank.copy()
        for key in self._keys:
            try:
                values = tuple([row[name] for name in key.columns])
            except KeyError, TypeError, IndexError:
                return self.encode(self._under_fitted_names(row))
            found.update(zip(key.names, key.features(values), strict=True))
        return found if self._learner is None else self._learner.predict_row(found)

    def _under_fitted_names(self, row: Any) -> dict[str, Any]:
        """As `transform` finds them, such as in another letter case."""
        if not isinstance(row, Mapping):
            raise DataError(
                f"encode_row takes a dict, not a {type(row).__name__}. For rows, use transform."
            )
        values, places = list(row.values()), find_columns(self._columns, list(map(str, row)))
        return {name: values[at] for name, at in places.items()}
