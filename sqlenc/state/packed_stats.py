"""Tables of stats whose keys are kept as codes until they are asked for."""

from collections.abc import Iterator, Mapping

import pyarrow as pa

from sqlenc.state.layout import Grouping


class PackedStats(Mapping[Grouping, pa.Table]):
    """A cross repeats each of its texts many times, which would take more room than its sums."""

    def __init__(self, packed: Mapping[Grouping, pa.Table]) -> None:
        self.packed = packed

    def __getitem__(self, grouping: Grouping) -> pa.Table:
        table = self.packed[grouping]
        for at, column in enumerate(table.columns[: len(grouping.parts)]):
            if pa.types.is_dictionary(column.type):
                table = table.set_column(at, table.column_names[at], column.cast(pa.string()))
        return table

    def __contains__(self, grouping: object) -> bool:
        return grouping in self.packed

    def __iter__(self) -> Iterator[Grouping]:
        return iter(self.packed)

    def __len__(self) -> int:
        return len(self.packed)
