"""Find runners, evaluators and channels by name, importing each only when it is used."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Generic, TypeVar

from evalkeel.base.errors import InputError
from evalkeel.base.redaction import describe_error
from evalkeel.base.validation import suggest

T = TypeVar("T")


class Registry(Generic[T]):
    """Factories by name. Packages add theirs under the entry-point group `evalkeel.<kind>s`."""

    def __init__(self, kind: str, built_in: Mapping[str, str]) -> None:
        self._kind = kind
        self._factories: dict[str, str | Callable[..., T]] = dict(built_in)

    def register(self, name: str, factory: Callable[..., T]) -> None:
        self._factories[name] = factory

    def names(self) -> list[str]:
        from importlib.metadata import entry_points

        for entry in entry_points(group=f"evalkeel.{self._kind}s"):
            self._factories.setdefault(entry.name, entry.value)
        return sorted(self._factories)

    def __getitem__(self, name: str) -> Callable[..., T]:
        if name not in self._factories and name not in (known := self.names()):
            raise InputError(f"unknown {self._kind} '{name}'. {suggest(name, known)}")
        factory = self._factories[name]
        if isinstance(factory, str):
            loaded: Callable[..., T] = resolve_name(factory)
            self._factories[name] = factory = loaded
        return factory


def import_from_project(target: str) -> Any:
    """The object at `module:name`, looked for in the working folder first."""
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, folder)
    try:
        return resolve_name(target)
    except Exception as error:
        raise InputError(
            f"cannot load '{target}' from {folder}: {describe_error(error)}. "
            "Write python:module:name, and run from the folder that holds the module."
        ) from error
