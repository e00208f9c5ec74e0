"""A JSON body with `{{name}}` places, and paths into a JSON reply."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import msgspec

from evalkeel.base.errors import InputError
from evalkeel.base.text import as_text
from evalkeel.base.validation import suggest

_PLACE = re.compile(r"\{\{\s*([^{}]*?)\s*\}\}")
_PATH = re.compile(r"(?:[^.\[\]]+|\[-?\d+\])(?:\.[^.\[\]]+|\[-?\d+\])*")


class BodyTemplate:
    """Values go into the parsed body, once, so that no text of theirs can change its shape."""

    def __init__(self, body: Any, known: Collection[str]) -> None:
        if isinstance(body, str):
            try:
                body = msgspec.json.decode(body)
            except msgspec.DecodeError as error:
                raise InputError(
                    f'the body is not JSON ({error}). Quote each place, as in "{{{{prompt}}}}".'
                ) from None
        self.body = body
        self.names = set(_names_in(body))
        if unknown := sorted(self.names - set(known)):
            raise InputError(
                *(f"the body has no value for {{{{{n}}}}}. {suggest(n, known)}" for n in unknown)
            )

    def fill(self, values: Mapping[str, Any]) -> Any:
        return _filled(self.body, values)


def _names_in(node: Any) -> Iterator[str]:
    if isinstance(node, str):
        yield from _PLACE.findall(node)
    elif isinstance(node, dict | list):
        for inner in node.values() if isinstance(node, dict) else node:
            yield from _names_in(inner)


def _filled(node: Any, values: Mapping[str, Any]) -> Any:
    if isinstance(node, dict):
        return {key: _filled(inner, values) for key, inner in node.items()}
    if isinstance(node, list):
        return [_filled(inner, values) for inner in node]
    if not isinstance(node, str):
        return node
    if alone := _PLACE.fullmatch(node):
        return values[alone[1]]
    return _PLACE.sub(lambda place: as_text(values[place[1]], compact=True), node)


class JsonPath:
    """Such as `data.choices[0].text`. `$` is the whole document."""

    def __init__(self, path: str) -> None:
        self.path = path
        inner = path.removeprefix("$").removeprefix(".")
        if inner and not _PATH.fullmatch(inner):
            raise InputError(f"'{path}' is not a path. Write it like data.choices[0].text.")
        self._steps = re.findall(r"[^.\[\]]+", inner)

    def find_all(self, documents: list[Any]) -> list[Any]:
        """The value in each document that has one. A stream brings thousands at a time."""
        for step in self._steps:
            inner = [d.get(step) if isinstance(d, dict) else _item(d, step) for d in documents]
            documents = [value for value in inner if value is not None]
        return documents


def _item(node: Any, step: str) -> Any:
    try:
        return node[int(step)] if isinstance(node, list) else None
    except (IndexError, ValueError):
        return None
