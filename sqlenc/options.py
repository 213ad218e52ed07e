"""Checked, immutable options, spelled the same in Python, YAML and saved models."""

import datetime as dt
import inspect
import math
import numbers
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from sqlenc.errors import Faults, PlanError, brief, listing, nearest

REQUIRED: Any = inspect.Parameter.empty


@dataclass(frozen=True)
class Rule:
    """What an option accepts. `convert` returns the normal form or raises ValueError."""

    description: str
    convert: Callable[[Any], Any]

    def __or__(self, other: Rule) -> Rule:
        def either(value: Any) -> Any:
            try:
                return self.convert(value)
            except PlanError:
                raise
            except ValueError:
                return other.convert(value)

        return Rule(f"{self.description}, or {other.description}", either)

    def apply(self, name: str, value: Any) -> Any:
        try:
            return self.convert(value)
        except PlanError:
            raise
        except ValueError, OverflowError, RecursionError:
            raise PlanError(f"{name} must be {self.description}, not {brief(value)}.") from None


@dataclass(frozen=True)
class _Option:
    default: Any
    rule: Rule


def option(default: Any, rule: Rule) -> Any:
    """Declare an option in a class body. One that defaults to None also accepts None."""
    return _Option(default, rule)


def rule(description: str, accepts: Callable[[Any], bool], form: Any = None) -> Rule:
    def convert(value: Any) -> Any:
        if not accepts(value):
            raise ValueError(value)
        return form(value) if form else value

    return Rule(description, convert)


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def _plain_number(value: Any) -> int | float:
    return int(value) if value == int(value) and abs(value) < 2**63 else float(value)


def number(least: float = -1e15, most: float = 1e15) -> Rule:
    return rule(
        f"a number from {least:g} to {most:g}",
        lambda value: is_number(value) and least <= value <= most,
        _plain_number,
    )


def integer(least: int, most: int = 2**31) -> Rule:
    return rule(
        f"a whole number from {least:,} to {most:,}",
        lambda value: is_number(value) and value == int(value) and least <= value <= most,
        int,
    )


def one_of(*choices: str) -> Rule:
    description = listing(choices, 30) if len(choices) == 1 else f"one of {listing(choices, 30)}"
    return rule(description, lambda value: isinstance(value, str) and value in choices)


def is_list(value: Any) -> bool:
    """Sets are left out: their order would make a plan differ from run to run."""
    return isinstance(value, Iterable) and not isinstance(
        value, str | bytes | Mapping | set | frozenset
    )


def list_of(item: Rule, least: int = 1) -> Rule:
    def convert(value: Any) -> tuple[Any, ...]:
        if not is_list(value):
            raise ValueError(value)
        items = tuple(map(item.convert, value))
        if len(items) < least:
            raise ValueError(value)
        return items

    return Rule(f"a list, each {item.description}", convert)


def one_or_more(item: Rule) -> Rule:
    several = list_of(item)
    return Rule(
        f"{item.description}, or a list of such",
        lambda value: several.convert(value if is_list(value) else [value]),
    )


def pairs_of(key: Rule, item: Rule) -> Rule:
    """A mapping, held as pairs: JSON has only text keys, and options must be hashable."""
    pair = rule("a pair", lambda value: isinstance(value, list | tuple) and len(value) == 2)

    def convert(value: Any) -> tuple[tuple[Any, Any], ...]:
        entries = list_of(pair, 0).convert(value.items() if isinstance(value, Mapping) else value)
        return tuple((key.convert(left), item.convert(right)) for left, right in entries)

    return Rule(f"a mapping from {key.description} to {item.description}", convert)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and "\0" not in value and bool(value.encode())


def _level(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_level, value))
    if isinstance(value, str):
        return value.encode().decode()
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, dt.date):
        return value.isoformat()[:10]
    if type(value).__module__ == "numpy":
        return _level(
            value.astype("datetime64[D]").item() if value.dtype.kind == "M" else value.item()
        )
    if isinstance(value, float) and math.isnan(value):
        return None
    if value is None or isinstance(value, bool) or is_number(value):
        return value
    raise ValueError(value)


FLAG = rule("true or false", lambda value: isinstance(value, bool))
TEXT = rule("some text", _is_text, str)
COLUMN = rule("a column name", lambda value: _is_text(value) or type(value) is int, str)
LEVEL = Rule("a level", _level)
POSITIVE = number(1e-9)


class Configured:
    """An immutable value made of declared options."""

    tag: ClassVar[str]
    """How YAML, saved models and table names spell the class. It must never change."""
    positional: ClassVar[tuple[str, ...]] = ()
    declared: ClassVar[dict[str, _Option]] = {}

    def __init_subclass__(cls) -> None:
        if not _is_ours(cls) and "tag" not in vars(cls):  # or it would be saved as its base class
            cls.tag = re.sub(
                r"(?<=[a-z0-9])(?=[A-Z])|\W", "_", cls.__name__, flags=re.ASCII
            ).lower()
        inherited = {
            name: declared
            for base in reversed(cls.__bases__)
            for name, declared in getattr(base, "declared", {}).items()
        }
        # A subclass that sets an option to a plain value withdraws the option.
        merged = inherited | dict(vars(cls))
        cls.declared = {name: item for name, item in merged.items() if isinstance(item, _Option)}
        cls.__signature__ = cls._signature()  # type: ignore[attr-defined]

    @classmethod
    def _signature(cls) -> inspect.Signature:
        """Lets help() and editors list the options."""
        types = inspect.Parameter
        parameters = [
            types(name, types.VAR_POSITIONAL)
            if f"*{name}" in cls.positional
            else types(
                name,
                types.POSITIONAL_OR_KEYWORD if name in cls.positional else types.KEYWORD_ONLY,
                default=declared.default,
            )
            for name, declared in cls.declared.items()
        ]
        return inspect.Signature(
            sorted(parameters, key=lambda p: (p.kind, p.default is not REQUIRED))
        )

    def __init__(self, /, *arguments: Any, **options: Any) -> None:
        faults = Faults()
        where = f"{type(self).__name__}: "
        given = self._name_arguments(arguments, options)
        for name in given:
            if name not in self.declared:
                faults.add(f"{where}no option {brief(name)}. {nearest(name, self.declared)}")
        for name, declared in self.declared.items():
            value = given.get(name, declared.default)
            with faults.gather(where):
                if value is REQUIRED:
                    raise PlanError(f"{name} is missing; give {declared.rule.description}.")
                unset = value is None and declared.default is None
                vars(self)[name] = None if unset else declared.rule.apply(name, value)
        faults.check()
        for fault in self.faults():
            faults.add(where + fault)
        faults.check()

    def _name_arguments(
        self, arguments: tuple[Any, ...], options: dict[str, Any]
    ) -> dict[str, Any]:
        names = self.positional
        if arguments and names and names[0].startswith("*"):
            one_list = len(arguments) == 1 and is_list(arguments[0])
            names, arguments = (names[0][1:],), (arguments if one_list else (arguments,))
        named = dict(zip(names, arguments, strict=False))
        if len(arguments) > len(names) or named.keys() & options.keys():
            raise PlanError(
                f"{type(self).__name__}: too many arguments without a name. "
                f"Its options are {listing(self.declared, 30)}."
            )
        return named | options

    def faults(self) -> Iterable[str]:
        """What is wrong with the options taken together."""
        return ()

    def idle_options(self) -> Iterable[str]:
        """Options that the others leave with nothing to do."""
        return ()

    def options(self, *, defaults: bool = True) -> dict[str, Any]:
        """The options by name; with `defaults=False`, only those that were changed."""
        return {
            name: getattr(self, name)
            for name, declared in self.declared.items()
            if defaults or getattr(self, name) != declared.default
        }

    def replace(self, **changes: Any) -> Self:
        """A copy with the options in `changes` set anew.

        >>> se.KFold(by="customer").replace(folds=10)
        KFold(by='customer', folds=10)
        """
        return type(self)(**(self.options() | changes))

    def to_plain(self, *, defaults: bool = True) -> Any:
        """The form used in YAML and JSON."""
        return to_plain(self.options(defaults=defaults), defaults=defaults)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds a public name and options, so that it survives a move of the class."""
        cls = type(self)
        is_public = _public(cls.__name__) is cls
        options = {name: _with_plain_names(value) for name, value in self.options().items()}
        return construct, (cls.__name__ if is_public else cls, options)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable; use .replace({name}=...)")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.options() == other.options()

    def __hash__(self) -> int:
        return hash((type(self), *self.options().values()))

    def __repr__(self) -> str:
        options = self.options(defaults=False)
        shown: list[str] = []
        for name in self.positional:
            if name.startswith("*"):
                shown += map(repr, options.pop(name[1:]))
            elif self.declared[name].default is REQUIRED:
                shown.append(repr(options.pop(name)))
        shown += [f"{name}={value!r}" for name, value in options.items()]
        return f"{type(self).__name__}({', '.join(shown)})"


def _with_plain_names(value: Any) -> Any:
    """A column as a key has no public class, and is spelled as its name."""
    if isinstance(value, tuple):
        return tuple(map(_with_plain_names, value))
    plain = value.to_plain() if isinstance(value, Configured) else None
    return plain if isinstance(plain, str) else value


def _public(name: str) -> Any:
    """What `sqlenc.<name>` is, if anything."""
    return getattr(sys.modules["sqlenc"], name, None)


def construct(cls: str | type[Configured], options: Mapping[str, Any]) -> Any:
    """Pickles name this function, so it must stay here."""
    return from_options(_public(cls) if isinstance(cls, str) else cls, options)


def to_plain(value: Any, *, defaults: bool = True) -> Any:
    if isinstance(value, Configured):
        return value.to_plain(defaults=defaults)
    if isinstance(value, dict):
        return {name: to_plain(item, defaults=defaults) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return [to_plain(item, defaults=defaults) for item in value]
    return value


def from_options(cls: type[Configured], options: Mapping[Any, Any]) -> Any:
    return cls(**{str(name): value for name, value in options.items()})


def _descendants(cls: type[Configured]) -> Iterator[type[Configured]]:
    for child in cls.__subclasses__():
        yield child
        yield from _descendants(child)


def registered(word: str, base: type[Configured], classes: Sequence[type[Configured]]) -> Rule:
    """An instance of `classes` or of a user's subclass, or a mapping whose `word` names one."""
    built_in = {_loosely(cls.tag): cls for cls in classes}

    def users() -> dict[str, type[Configured]]:
        """Of two with one tag the later counts, as when a notebook's cell runs again."""
        return {_loosely(cls.tag): cls for cls in _descendants(base) if not _is_ours(cls)}

    def convert(value: Any) -> Any:
        if isinstance(value, base) and not _is_ours(type(value)):
            if _loosely(value.tag) in built_in:
                raise PlanError(
                    f"{type(value).__name__} would be saved as {brief(value.tag)}, which is one of "
                    "sqlenc's own. Give the class another name, or a tag attribute."
                )
            return value
        if type(value) in classes:
            return value
        options = {word: value} if isinstance(value, str) else value
        if not isinstance(options, Mapping) or not isinstance(name := options.get(word), str):
            raise ValueError(value)
        cls = built_in.get(_loosely(name)) or users().get(_loosely(name))
        if cls is None:
            hint = nearest(name, (cls.tag for cls in classes))
            raise PlanError(
                f"there is no {word} called {brief(name)} (if it is your own class, import that "
                f"first). {hint}"
            )
        return from_options(cls, {key: item for key, item in options.items() if key != word})

    example = classes[0]
    return Rule(f"like se.{example.__name__}(...) or {{{word}: {example.tag}}}", convert)


def _loosely(tag: str) -> str:
    return tag.lower().replace("_", "")


def _is_ours(cls: type) -> bool:
    return cls.__module__.partition(".")[0] == "sqlenc"
