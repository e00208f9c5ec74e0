"""Say in words how a JSON value differs from the expected one."""

from collections.abc import Sequence
from typing import Any

from evalkeel.base.text import as_text

_LONGEST_VALUE = 200
_FIELDS_NAMED = 3
_ABSENT = object()


def describe_mismatches(given: Any, expected: Any, paths: Sequence[str]) -> str:
    """`paths` are the dotted paths of the wrong fields, as `FieldMatcher` gives them."""
    parts = [_mismatch(p, _at(given, p), _at(expected, p)) for p in paths[:_FIELDS_NAMED]]
    if more := len(paths[_FIELDS_NAMED:]):
        parts.append(f"{more} more wrong")
    return "; ".join(parts)


def brief(value: Any) -> str:
    """The value as JSON, cut to fit in a sentence."""
    text = as_text([value])[1:-1]
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def _mismatch(path: str, given: Any, expected: Any) -> str:
    if given is _ABSENT:
        return f"{path} is missing, and should be {brief(expected)}"
    if expected is _ABSENT:
        return f"{path} should not be there"
    return f"{'it' if path == '$' else path} is {brief(given)}, not {brief(expected)}"


def _at(value: Any, path: str) -> Any:
    """A field's own name may hold a dot, so the path cannot just be split."""
    for key, inner in value.items() if isinstance(value, dict) else ():
        if path == str(key):
            return inner
        rest = path.removeprefix(f"{key}.")
        if rest != path and (found := _at(inner, rest)) is not _ABSENT:
            return found
    return value if path == "$" else _ABSENT
