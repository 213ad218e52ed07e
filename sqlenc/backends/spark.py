"""Spark DataFrames, which SQL reaches through temporary views."""

import re
from typing import Any, Self

import pyarrow as pa

from sqlenc.backends.local import temporary_name
from sqlenc.sql.dialects.spark import SPARK
from sqlenc.sql.statements import column_list


def is_frame(data: Any) -> bool:
    return type(data).__module__.startswith("pyspark.sql") and hasattr(data, "sparkSession")


def frame_of(session: Any, table: pa.Table) -> Any:
    if int(session.version.partition(".")[0]) >= 4:  # Arrow tables are new in Spark 4
        return session.createDataFrame(table)
    values = [tuple(row.values()) for row in table.to_pylist()]
    return session.createDataFrame(values, column_list(SPARK, table.schema))


class Views:
    """They last until the end of the block."""

    def __init__(self, session: Any) -> None:
        self.session = session
        self._frames: dict[str, Any] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for name in self._frames:
            self.session.catalog.dropTempView(name)

    def add(self, frame: Any) -> str:
        # Dropping a view of the frame itself would take that out of the cache.
        name, own = temporary_name(), frame.where("true")
        own.createTempView(name)
        self._frames[name] = own
        return name

    def query(self, text: str) -> Any:
        """A lazy frame that outlasts the views, also under Spark Connect."""
        text = text.replace("{", "{{").replace("}", "}}")
        text = re.sub("|".join(self._frames), lambda name: f"{{{name[0]}}}", text)
        return self.session.sql(text, **self._frames)
