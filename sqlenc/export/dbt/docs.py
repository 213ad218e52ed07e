"""The YAML that describes what an export holds."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Iterator
from typing import Any

import yaml

from sqlenc.columns.names import Numbered, Suffix
from sqlenc.encoders.codes import Dummy, MultiHot, OneHot
from sqlenc.errors import brief
from sqlenc.export.dbt import jinja
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import FeatureGroup


def _details(fitted: Fitted, group: FeatureGroup) -> Iterator[str]:
    """Which level each of a group's columns stands for, since its name may not say."""
    suffixes = fitted.layout.suffixes(group, fitted.levels)
    if not isinstance(group.encoder, OneHot | Dummy | MultiHot) or isinstance(suffixes, Numbered):
        return itertools.repeat("", len(suffixes))
    by_suffix = {Suffix.of_level(level): level for level in fitted.levels[group].indexes}
    return (
        f"Level {brief(by_suffix[s])}. " if s in by_suffix else "The pooled levels. "
        for s in suffixes
    )


def feature_columns(fitted: Fitted) -> list[dict[str, str]]:
    columns = []
    for group, names in fitted.names.items():
        meaning = (inspect.getdoc(group.encoder) or "").partition("\n")[0]
        for name, detail in zip(names, _details(fitted, group), strict=True):
            columns.append(
                {"name": name, "description": jinja.escaped(f"{group}. {detail}{meaning}")}
            )
    return columns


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
