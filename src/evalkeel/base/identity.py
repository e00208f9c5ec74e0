"""Tell a user's runners and evaluators apart without storing what they hold."""

import inspect

from evalkeel.base.hashing import content_hash
from evalkeel.base.redaction import is_secret_name

_UNREADABLE = object()


def object_hash(instance: object) -> str:
    """Covers the class's source, and the plain data kept under its constructor's parameter names.

    Other attributes, such as a counter, change while it works and say nothing of what it is.
    """
    known = {name: value for name, value in _argument_hashes(instance).items() if value}
    return content_hash([source_of(type(instance)), known])


def hash_covers_all_of(instance: object) -> bool:
    """False if two such objects could differ in an argument and share a hash."""
    return all(_argument_hashes(instance).values())


def _argument_hashes(instance: object) -> dict[str, str | None]:
    hashes: dict[str, str | None] = {}
    for name in inspect.signature(type(instance)).parameters:
        if not is_secret_name(name):  # a new key does not make a new model
            value = getattr(instance, name, getattr(instance, f"_{name}", _UNREADABLE))
            try:
                hashes[name] = content_hash(value)
            except (TypeError, ValueError, RecursionError):
                hashes[name] = None
    return hashes


def source_of(code: object) -> str:
    try:
        return inspect.getsource(code)  # type: ignore[arg-type]
    except (OSError, TypeError):  # typed at a prompt, or compiled
        return str(getattr(code, "__qualname__", type(code).__qualname__))
