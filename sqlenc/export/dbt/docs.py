"""The YAML that describes what an export holds."""

from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from sqlenc.export.dbt import jinja
from sqlenc.export.dbt.descriptions import descriptions
from sqlenc.sql.dialects import Dialect
from sqlenc.state.fitted import Fitted


def feature_columns(
    fitted: Fitted, types: Mapping[str, str], dialects: Sequence[Dialect]
) -> list[dict[str, str]]:
    return [
        {
            "name": name,
            "description": jinja.escaped(text),
            "data_type": jinja.data_type(types[name], dialects),
        }
        for name, text in zip(fitted.feature_names, descriptions(fitted), strict=True)
    ]


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def as_yaml(notice: str, content: Mapping[str, Any]) -> str:
    body = yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)
    return f"# {notice}\n{body}"
