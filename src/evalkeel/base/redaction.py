"""Keep secrets out of files and messages."""

import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from evalkeel.base.errors import InputError

MASK = "***"
# Shorter values, such as the "x" that local servers take for a key, would mask ordinary words.
_SHORTEST_SECRET = 6
_SECRET_NAME = re.compile(
    r"(?i)(api_?key|(?<![a-z])key|secret|token(?!s|iz)|passw|(?<![a-z])pwd_|credential|cookie"
    r"|auth(?!or(?!iz))|signature)"
)
_SECRET_SHAPE = re.compile(r"\bsk-[\w*-]{6,}|(?<=\bBearer )[\w.~+/=-]{8,}|(?<=://)[^/\s]+(?=@)")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_PLAIN_QUERY_KEYS = frozenset({"api-version"})
_PLAIN_HEADERS = frozenset({"content-type", "accept", "user-agent"})

_known: set[str] = set()


def remember_secret(value: str | None) -> None:
    """From now on, `redact` masks this value."""
    if value and len(value) >= _SHORTEST_SECRET:
        _known.add(value)


def remember_secrets_in(value: object, name: str = "", *, secret: bool = False) -> None:
    """Remember what settings or an object's attributes hold under secret names and in URLs."""
    secret = secret or bool(_SECRET_NAME.search(name))
    if isinstance(value, Mapping):
        for key, inner in value.items():
            is_header = name == "headers" and str(key).lower() not in _PLAIN_HEADERS
            remember_secrets_in(inner, str(key), secret=secret or is_header)
    elif isinstance(value, list | tuple):
        for inner in value:
            remember_secrets_in(inner, name, secret=secret)
    elif isinstance(value, str) and not _VARIABLE.search(value) and not name.endswith("_env"):
        if secret:
            remember_secret(value.removeprefix("Bearer "))
        elif "://" in value and " " not in value:
            _remember_url(value)


def _remember_url(url: str) -> None:
    try:
        parts = urlsplit(url)
    except ValueError:
        return
    pairs = (pair.partition("=") for pair in parts.query.split("&"))
    values = [value for key, _, value in pairs if key not in _PLAIN_QUERY_KEYS]
    for value in (*values, parts.password or parts.username or ""):
        remember_secret(value)
        remember_secret(unquote(value))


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


def redact_data(value: Any, name: str = "") -> Any:
    """A copy of JSON-like settings that is safe to store. `${NAME}` references stay."""
    remember_secrets_in(value, name)
    if isinstance(value, Mapping):
        return {key: redact_data(inner, str(key)) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [redact_data(inner, name) for inner in value]
    if not isinstance(value, str):
        return value
    if _SECRET_NAME.search(name) and not name.endswith("_env") and not _VARIABLE.search(value):
        return MASK
    return redact(value)


def expand_variables(value: Any, name: str = "") -> Any:
    """Replace each `${NAME}` in JSON-like settings from the environment; secrets are remembered."""
    if isinstance(value, Mapping):
        expanded = {key: expand_variables(inner, str(key)) for key, inner in value.items()}
        remember_secrets_in(expanded, name)
        return expanded
    if isinstance(value, list | tuple):
        return [expand_variables(inner, name) for inner in value]
    if isinstance(value, str):
        value = _VARIABLE.sub(_from_environment, value)
        remember_secrets_in(value, name)
    return value


def _from_environment(reference: re.Match[str]) -> str:
    if not (value := os.environ.get(reference[1])):
        raise InputError(f"the settings use {reference[0]}: set that environment variable.")
    return value


def describe_error(error: BaseException) -> str:
    """One safe line about an exception from code that is not ours."""
    return redact(f"{type(error).__name__}: {error}".removesuffix(": "))
