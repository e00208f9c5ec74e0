"""Tell a user's runners and evaluators apart without storing what they hold."""

import inspect
from collections.abc import Mapping
from typing import Any

from evalkeel.base.hashing import content_hash
from evalkeel.base.redaction import is_credential, is_key_name, sounds_secret

_UNREADABLE = object()


def object_hash(instance: object, replaced: Mapping[str, Any] | None = None) -> str:
    """Covers the class's source, and the plain data kept under its constructor's parameter names.

    Other attributes, such as a counter, change while it works and say nothing of what it is.
    Keys are left out, since a new key makes no new model. `replaced` stands in for arguments.
    """
    hashes = {
        name: _hash_of(value)
        for name, value in _arguments(instance, replaced or {}).items()
        if not (is_credential(name, value) or (value is None and sounds_secret(name)))
    }
    return content_hash([source_of(type(instance)), {n: h for n, h in hashes.items() if h}])


def cache_arguments(instance: object) -> dict[str, str | None]:
    """The hash of each argument that could shape an answer, or None where it cannot be read."""
    return {
        name: _hash_of(value)
        for name, value in _arguments(instance, {}).items()
        if not is_surely_key(name, value)
    }


def is_surely_key(name: str, value: object) -> bool:
    """Whether the value is certainly a credential, and so may be left out of a cache key."""
    is_token = name.lower().endswith("token") and sounds_secret(name)
    return (is_key_name(name) or is_token) and (value is _UNREADABLE or is_credential(name, value))


def defaults_of(instance: object) -> dict[str, Any]:
    return {name: p.default for name, p in inspect.signature(type(instance)).parameters.items()}


def _arguments(instance: object, replaced: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: replaced.get(
            name, getattr(instance, name, getattr(instance, f"_{name}", _UNREADABLE))
        )
        for name in defaults_of(instance)
    }


def _hash_of(value: object) -> str | None:
    try:
        return content_hash(value)
    except (TypeError, ValueError, RecursionError):
        return None


def source_of(code: object) -> str:
    try:
        return inspect.getsource(code)  # type: ignore[arg-type]
    except (OSError, TypeError):  # typed at a prompt, or compiled
        return str(getattr(code, "__qualname__", type(code).__qualname__))
