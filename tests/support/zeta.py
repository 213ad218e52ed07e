"""Tables and queries on ZetaSQL, which has no storage of its own."""

import re

from zetasql import types
from zetasql.core.local_service import ZetaSqlLocalService

_VALUE_FIELDS = ("int64_value", "double_value", "string_value", "bool_value")


class Session:
    def __init__(self):
        self._service = ZetaSqlLocalService.get_instance()
        self._language = types.LanguageOptions.maximum_features()
        self._language.product_mode = types.ProductMode.PRODUCT_EXTERNAL
        self._tables = {}

    def _evaluate(self, sql):
        used = {
            name: table for name, table in self._tables.items() if re.search(rf"\b{name}\b", sql)
        }
        catalog = types.SimpleCatalog(
            name="test",
            table=[table for table, _ in used.values()],
            builtin_function_options=types.ZetaSQLBuiltinFunctionOptions(
                language_options=self._language
            ),
        )
        return self._service.evaluate_query(
            sql=sql,
            options=types.AnalyzerOptions(language_options=self._language),
            simple_catalog=catalog,
            table_content={name: content for name, (_, content) in used.items()},
        )

    def add_table(self, name, sql):
        result = self._evaluate(sql)
        self._tables[name] = (
            types.SimpleTable(name=name, column=result.prepared.columns),
            result.content,
        )

    def fetch(self, sql):
        columns, rows = self.described(sql)
        return [name for name, _ in columns], rows

    def described(self, sql):
        """The name and the kind of type of each column, and the rows."""
        result = self._evaluate(sql)
        data = result.content and result.content.table_data
        rows = [list(map(_value, row.cell)) for row in (data.row if data else ())]
        columns = result.prepared.columns
        return [(own.name, types.TypeKind(own.type.type_kind).name) for own in columns], rows


def _value(cell):
    if cell.array_value is not None:
        return list(map(_value, cell.array_value.element))
    return next((v for name in _VALUE_FIELDS if (v := getattr(cell, name)) is not None), None)
