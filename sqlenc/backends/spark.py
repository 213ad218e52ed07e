"""Spark DataFrames, which SQL reaches through temporary views."""

from __future__ import annotations

import re
from typing import Any, Self

from sqlenc.backends.local import temporary_name


def is_frame(data: Any) -> bool:
    return type(data).__module__.startswith("pyspark.sql") and hasattr(data, "sparkSession")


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
