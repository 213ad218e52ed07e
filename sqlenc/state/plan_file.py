"""Plans in YAML."""

import re
from collections.abc import Mapping
from typing import Any

import yaml

from sqlenc.errors import PlanError, brief

MAX_BYTES = 4_000_000
MAX_DEPTH = 20
MAX_VALUES = 300_000


class _Loader(yaml.SafeLoader):
    """Reads `no`, `007` and `2024-01-05` as text, since here they are levels and names."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = 0
        self._values = 0
        self._sizes: dict[int, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        """An alias counts as all that it stands for, or a short file could expand without end."""
        is_alias, before = self.check_event(yaml.AliasEvent), self._values
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise PlanError(f"The plan nests more than {MAX_DEPTH} deep.")
        node = super().compose_node(parent, index)
        self._depth -= 1
        self._values += self._sizes.get(id(node), MAX_VALUES) if is_alias else 1
        self._sizes.setdefault(id(node), self._values - before)
        if self._values > MAX_VALUES:
            raise PlanError(f"The plan has more than {MAX_VALUES:,} values, or refers to itself.")
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if (key.tag, key.value) in seen:
                    raise PlanError(
                        f"Line {key.start_mark.line + 1} gives {brief(key.value)} a second time."
                    )
                seen.add((key.tag, key.value))
        return super().construct_mapping(node, deep)


for _tag, _pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "-?(0|[1-9][0-9]{0,30})",
    "float": r"-?(0|[1-9][0-9]*)(\.[0-9]+|(\.[0-9]+)?[eE][-+]?[0-9]+)",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)


def parse(text: str) -> dict[Any, Any]:
    if len(text) > MAX_BYTES:
        raise PlanError(f"The plan is longer than {MAX_BYTES:,} characters.")
    try:
        options = yaml.load(text, _Loader)
    except PlanError:
        raise
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError) as error:
        raise PlanError(
            f"The plan is not valid YAML: {' '.join(str(error).split())[:400]}"
        ) from None
    if not isinstance(options, dict):
        raise PlanError("A plan is a mapping with `encoders:` and, if they need one, `target:`.")
    return options


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        is_plain = re.fullmatch(r"[^\W\d]\w*", data)
        return self.represent_scalar("tag:yaml.org,2002:str", data, style=None if is_plain else '"')


_Dumper.add_representer(str, _Dumper.represent_str)


def inline(value: Any) -> str:
    """One line of YAML."""
    text = yaml.dump(
        [value],
        Dumper=_Dumper,
        default_flow_style=True,
        sort_keys=False,
        allow_unicode=True,
        width=2**30,
    )
    return text.strip()[1:-1]


def dump(options: dict[str, Any], reasons: Mapping[str, str]) -> str:
    """A comment for each reason, and then a line for each option and each encoder."""
    lines = [f"# {inline(name)}: {reason}" for name, reason in reasons.items()]
    lines += [f"{name}: {inline(value)}" for name, value in options.items() if name != "encoders"]
    lines += ["encoders:", *(f"  - {inline(encoder)}" for encoder in options["encoders"])]
    return "\n".join(lines) + "\n"
