"""Keep secrets out of files and messages."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any
from urllib.parse import unquote, urlsplit

from evalkeel.base.errors import InputError

MASK = "***"
# Shorter values, such as the "x" that local servers take for a key, would mask ordinary words.
_SHORTEST_SECRET = 6
_SECRET_NAME = re.compile(
    r"api_?key|(?<![a-z])key(?![a-z])|secret|passw|credential|cookie|signature|auth(?!or(?!iz))"
    r"|(?<!stop_)(?<![be]os_)(?<!pad_)token(?!s|iz|_id)",
    re.IGNORECASE,
)
# A larger collection on an object is its data, not its settings.
_MOST_SETTINGS = 200
_SECRET_SHAPE = re.compile(r"\bsk-[\w*-]{6,}|(?<=\bBearer )[\w.~+/=-]{8,}|(?<=://)[^/\s]+(?=@)")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_HEADER = "a header, perhaps secret"
_PLAIN_QUERY_KEYS = frozenset({"api-version"})
_PLAIN_HEADERS = frozenset({"content-type", "accept", "user-agent"})

_SHORTEST_KEY = 12

_known: set[str] = set()
_keys: set[str] = set()


def remember_secret(value: str | None) -> None:
    """From now on `redact` masks this credential, and so does `without_keys`."""
    _remember_doubtful(value)
    if value and len(value) >= _SHORTEST_KEY:
        _keys.add(value)


def _remember_doubtful(value: str | None) -> None:
    """A header or part of a URL may be a secret, or an ordinary word that answers may hold."""
    if value and len(value) >= _SHORTEST_SECRET:
        _known.add(value)


def remember_secrets_in(value: object, name: str = "", depth: int = 5) -> None:
    """Remember what settings or an object's attributes hold under secret names and in URLs."""
    if isinstance(value, str):
        if _is_secret(name, value):
            remember = _remember_doubtful if name == _HEADER else remember_secret
            remember(value.removeprefix("Bearer "))
        elif "://" in value and " " not in value and not _VARIABLE.search(value):
            _remember_url(value)
    elif isinstance(value, Mapping | list | tuple):
        if depth > 0 and len(value) <= _MOST_SETTINGS:
            for inner_name, inner in _named_parts(value, name):
                remember_secrets_in(inner, inner_name, depth - 1)
    elif depth > 1 and not isinstance(value, type | ModuleType):  # such as an SDK's client
        remember_secrets_in(getattr(value, "__dict__", {}), "", depth - 1)


def _named_parts(value: Mapping[Any, Any] | Sequence[Any], name: str) -> list[tuple[str, Any]]:
    """Each part with the name that it is judged by. Any unusual header may be a credential."""
    if not isinstance(value, Mapping):
        return [(name, inner) for inner in value]
    if name.lower().endswith("headers"):
        return [(_header_name(str(key)), inner) for key, inner in value.items()]
    return [(str(key), inner) for key, inner in value.items()]


def _header_name(name: str) -> str:
    return name if is_secret_name(name) or name.lower() in _PLAIN_HEADERS else _HEADER


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not name.endswith("_env")


def _is_secret(name: str, value: str) -> bool:
    return is_secret_name(name) and not _VARIABLE.search(value)


def _remember_url(url: str) -> None:
    try:
        parts = urlsplit(url)
    except ValueError:
        return
    pairs = (pair.partition("=") for pair in parts.query.split("&"))
    values = [value for key, _, value in pairs if key not in _PLAIN_QUERY_KEYS]
    for value in (*values, parts.password or parts.username or ""):
        _remember_doubtful(value)
        _remember_doubtful(unquote(value))


def redact(text: str) -> str:
    """`text` without known secrets, secret variables' values, or what is shaped like a key."""
    from_environment = {
        value
        for name, value in os.environ.items()
        if len(value) >= 2 * _SHORTEST_SECRET and _SECRET_NAME.search(name)
    }
    for secret in sorted(_known | from_environment, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return _SECRET_SHAPE.sub(lambda found: found[0] if "${" in found[0] else MASK, text)


def without_keys(answer: str) -> str:
    """Unlike `redact`, this is quick, and changes a text only where it holds a known credential."""
    for key in tuple(_keys):
        answer = answer.replace(key, MASK)
    return answer


def redact_data(value: Any) -> Any:
    """A copy of JSON-like settings that is safe to store. `${NAME}` references stay."""
    remember_secrets_in(value)
    return _map_strings(
        value, "", lambda name, text: MASK if _is_secret(name, text) else redact(text)
    )


def expand_variables(value: Any) -> Any:
    """Replace each `${NAME}` in JSON-like settings from the environment; secrets are remembered."""
    expanded = _map_strings(value, "", lambda _, text: _VARIABLE.sub(_from_environment, text))
    remember_secrets_in(expanded)
    return expanded


def _map_strings(value: Any, name: str, change: Callable[[str, str], str]) -> Any:
    if isinstance(value, str):
        return change(name, value)
    if not isinstance(value, Mapping | list | tuple):
        return value
    parts = [_map_strings(inner, known_as, change) for known_as, inner in _named_parts(value, name)]
    return dict(zip(value, parts, strict=True)) if isinstance(value, Mapping) else parts


def _from_environment(reference: re.Match[str]) -> str:
    if not (value := os.environ.get(reference[1])):
        raise InputError(f"the settings use {reference[0]}: set that environment variable.")
    before = reference.string[: reference.start()]
    if is_secret_name(reference[1]) or before.count("/") > 2:  # the latter is in a URL's path
        _remember_doubtful(value)
    return value


def describe_error(error: BaseException) -> str:
    """One safe line about an exception from code that is not ours."""
    return redact(f"{type(error).__name__}: {error}".removesuffix(": "))
