"""The YAML that describes what an export holds."""

from __future__ import annotations

from typing import Any

import yaml

from sqlenc.export.dbt import jinja
from sqlenc.export.dbt.descriptions import descriptions
from sqlenc.state.fitted import Fitted


def feature_columns(fitted: Fitted) -> list[dict[str, str]]:
    return [
        {"name": name, "description": jinja.escaped(text)}
        for group, names in fitted.names.items()
        for name, text in zip(names, descriptions(fitted, group), strict=True)
    ]


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def as_yaml(section: str, entries: list[dict[str, Any]]) -> str:
    body = yaml.dump(
        {"version": 2, section: entries},
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        width=2**30,
    )
    return f"# Written by sqlenc. Change the plan and export again, rather than editing.\n{body}"
