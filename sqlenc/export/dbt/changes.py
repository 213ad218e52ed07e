"""What an export did to a dbt project."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Changes:
    """The files that `Model.to_dbt` has `written`, `removed` or left `unchanged`, and any `notes`.

    >>> _ = Path("dbt_project.yml").write_text("name: shops")
    >>> Path("models").mkdir(); _ = Path("models/sales.sql").write_text("select 'a' as shop")
    >>> model.to_dbt(".", dialect="duckdb", name="features", ref="sales").removed
    []
    """

    written: list[str]
    removed: list[str]
    unchanged: list[str]
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = [
            *(f"wrote   {path}" for path in self.written),
            *(f"removed {path}" for path in self.removed),
        ]
        return "\n".join([*lines, f"{len(self.unchanged)} files unchanged", *self.notes])

    __repr__ = __str__
