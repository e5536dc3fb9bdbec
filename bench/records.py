"""Turns dataclasses into plain TOML or JSON values and back, by their type annotations."""

import dataclasses
import difflib
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, NoReturn, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")

_NOUNS = {str: "a string", int: "a whole number", float: "a number", bool: "true or false"}


class SuiteError(Exception):
    """A fault that is the user's to mend. Its message says all."""


class FieldError(Exception):
    """Raised where only the field is known. `Place.blaming` adds the file and the entry."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(problem)
        self.field = field


@dataclass(frozen=True)
class Place:
    file: str
    entry: str = ""
    field: str = ""

    def at(self, key: str | int) -> "Place":
        step = f"[{key}]" if isinstance(key, int) else f".{key}"
        return replace(self, field=(self.field + step).removeprefix("."))

    def fail(self, problem: str) -> NoReturn:
        raise SuiteError(": ".join(filter(None, (self.file, self.entry, self.field, problem))))

    def blaming(self, make: Callable[..., T], *args: Any, **fields: Any) -> T:
        try:
            return make(*args, **fields)
        except FieldError as error:
            self.at(error.field).fail(str(error))


def unknown(noun: str, name: str, known: Iterable[str]) -> str:
    """The message for a name that is none of those `known`."""
    names = list(known)
    if close := difflib.get_close_matches(name, names, 1):
        return f"there is no {noun} {name!r}; did you mean {close[0]!r}?"
    return f"there is no {noun} {name!r}" + (f"; try {', '.join(names)}" * (0 < len(names) < 30))


# Gives the object for a value that only names it, or None if objects of that type are spelled out.
Resolver = Callable[[Any, Any, Place], Any]


@cache
def _hints(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind)


@dataclass(frozen=True)
class Decoder:
    resolve: Resolver = lambda kind, value, place: None
    # Whether a field that the dataclass lacks is a mistake.
    is_strict: bool = True

    def __call__(self, kind: type[T], value: object, place: Place) -> T:
        decoded: T = self._decode(kind, value, place)
        return decoded

    def _decode(self, kind: Any, value: Any, place: Place) -> Any:
        origin, arguments = get_origin(kind), get_args(kind)

        def expect(holds: bool, noun: str) -> None:
            if not holds:
                place.fail(f"expected {noun}, got {value!r:.60}")

        if (resolved := self.resolve(kind, value, place)) is not None:
            return resolved
        if origin is UnionType:
            if type(value) in arguments and value is None:
                return None
            first = next(each for each in arguments if each is not NoneType)
            return self._decode(type(value) if type(value) in arguments else first, value, place)
        if origin in (tuple, list):
            expect(isinstance(value, list), "a list")
            return origin(self._decode(arguments[0], x, place.at(n)) for n, x in enumerate(value))
        if origin is dict:
            expect(isinstance(value, dict), "a table")
            return {key: self._decode(arguments[1], x, place.at(key)) for key, x in value.items()}
        if dataclasses.is_dataclass(kind):
            expect(isinstance(value, dict), "a table")
            return self._record(kind, value, place)
        if issubclass(kind, Enum):
            expect(isinstance(value, str), "a string")
            for member in kind:
                if value.lower() in (member.value, member.name.lower()):
                    return member
            place.fail(unknown("choice", value, (member.value for member in kind)))
        if kind is float:
            expect(type(value) in (int, float) and math.isfinite(value), _NOUNS[float])
            return float(value)
        expect(type(value) is kind, _NOUNS[kind])
        if kind is str:
            expect(value.isprintable(), "text with no control characters")
        return value

    def _record(self, kind: Any, table: Mapping[str, Any], place: Place) -> Any:
        hints = _hints(kind)
        for name in table:
            if name not in hints and self.is_strict:
                place.at(name).fail(unknown("field", name, hints))
        values = {}
        for field in dataclasses.fields(kind):
            if field.name in table:
                given = table[field.name]
                values[field.name] = self._decode(hints[field.name], given, place.at(field.name))
            elif field.default is field.default_factory is dataclasses.MISSING:
                place.at(field.name).fail("this field is required")
        return place.blaming(kind, **values)


def encode(value: Any, abbreviate: Callable[[Any], Any] = lambda value: None) -> Any:
    """`abbreviate` may give a stand-in for any object inside `value`."""

    def inner(item: Any) -> Any:
        return abbreviate(item) or encode(item, abbreviate)

    if dataclasses.is_dataclass(value):
        return {f.name: inner(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: inner(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return list(map(inner, value))
    return value.name if isinstance(value, Enum) else value
