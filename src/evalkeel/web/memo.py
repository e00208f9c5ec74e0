"""Bounded caches of what is slow to work out."""

from collections.abc import Callable, Hashable
from pathlib import Path
from threading import Condition
from typing import Any, TypeVar, cast

from cachetools import LRUCache, cached

from evalkeel.base.errors import InputError

T = TypeVar("T")


class Memo:
    """A key must change whenever its value would. Threads that want one value share the work."""

    def __init__(self, size: int) -> None:
        self._recall = cached(
            LRUCache[Hashable, Any](size), key=lambda key, _: key, condition=Condition()
        )(_outcome)

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        if isinstance(value := self._recall(key, make), InputError):
            raise type(value)(*value.faults)
        return cast(T, value)


def _outcome(_key: Hashable, make: Callable[[], object]) -> object:
    """A refusal may have taken a pass over a large run, so it is kept as well."""
    try:
        return make()
    except InputError as error:
        return type(error)(*error.faults)  # without the traceback, and all that it holds


def stamp(path: Path) -> tuple[int, int, int] | None:
    """It changes when the file does. None if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
