"""Compares a JSON value with the expected one, field by field."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from evalkeel.evaluators.rules.structured.json_values import parse_json
from evalkeel.reading.normalising import normalize

_ABSENT = object()


def decoded(value: Any) -> Any:
    """The object or array that a text spells, as in a spreadsheet's cell; else the value itself."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return parse_json(value)
    return value


class FieldMatcher(NamedTuple):
    case_sensitive: bool
    allow_extra: bool

    def fields(self, given: Any, expected: Any, path: str = "") -> Iterator[tuple[str, bool]]:
        """Each innermost field's dotted path, and whether it is right. An array is one field."""
        if not isinstance(expected, dict) or not isinstance(given, dict):
            yield path or "$", self._same(given, expected)
            return
        if not expected:
            yield path or "$", True
        prefix = f"{path}." if path else ""
        for name, part in expected.items():
            yield from self.fields(given.get(str(name), _ABSENT), part, f"{prefix}{name}")
        if not self.allow_extra:
            yield from ((f"{prefix}{name}", False) for name in given if name not in expected)

    def wrong(self, given: Any, expected: Any) -> list[str]:
        return [path for path, right in self.fields(given, expected) if not right]

    def _same(self, given: Any, expected: Any) -> bool:
        if isinstance(expected, list | tuple):
            if not isinstance(given, list) or len(given) != len(expected):
                return False
            return not any(map(self.wrong, given, expected))
        if isinstance(given, str) and isinstance(expected, str):
            return given == expected or (
                normalize(given, self.case_sensitive) == normalize(expected, self.case_sensitive)
            )
        # Python holds that True is 1.
        return isinstance(given, bool) == isinstance(expected, bool) and bool(given == expected)
