"""Keep secrets out of files and messages.

A value is secret because of where it came from: a `${NAME}`, a key variable, a header or a URL's
credentials. Only a literal, which has no such origin, is judged by its name, in `is_credential`.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from types import ModuleType
from typing import Any
from urllib.parse import quote, quote_plus, unquote, urlsplit

import msgspec

from evalkeel.base.errors import InputError

MASK = "***"
VARIABLE = re.compile(r"\$\{(\w+)\}")

# Shorter values, such as the "x" that local servers take for a key, would mask ordinary words.
_SHORTEST_SECRET = 6
_SHORTEST_KEY = 12
_SHORTEST_PIECE = 8
_COMMON = re.compile(r"[^\W\d][^\W\dA-Z]{,10}|[A-Z_]{,11}|[\d.]{,7}")
"""A word or a small number, which any answer may hold."""
_PASSWORD_NAME = re.compile(r"passw|passcode|(?<![a-z])(pass|pwd|pin)(?![a-z])", re.IGNORECASE)
_KEY_NAME = re.compile(
    r"(api.?key|(secret|access|private).?key|secret|passw(or)?d|credentials?|cookies?|authorization)$",
    re.IGNORECASE,
)
_SUSPECT_NAME = re.compile(
    r"api_?key|(?<![a-z])key(?![a-z])|secret|passw|credential|cookie|signature|auth(?!or(?!iz))"
    r"|(?<!stop_)(?<![be]os_)(?<!pad_)token(?!s|iz|_id)",
    re.IGNORECASE,
)
_PROSE = re.compile(r"[A-Za-z]{1,15}(_[A-Za-z]{1,15})*|(?!Bearer |Basic |-----).*\s.*", re.DOTALL)
_KEY_SHAPE = re.compile(r"\bsk-[\w*-]{6,}|(?<=\bBearer )[\w.~+/=-]{8,}|(?<=://)[^/\s]+(?=@)")
_HEADER = "a header's secret"
_PLAIN_HEADERS = frozenset({"content-type", "accept", "user-agent"})
_PLAIN_QUERY_KEYS = frozenset({"api-version"})
# A larger collection on an object is its data, not its settings.
_MAX_SETTINGS = 200

_in_messages: set[str] = set()
_everywhere: dict[bytes, str] = {}
"""Each spelling of a secret, under the bytes that it has inside a JSON string."""


def remember_secret(value: str | None, name: str = "") -> None:
    """From now on `redact` masks this value, and so does `mask` unless it is a common one.

    What `name` calls a password is never common, since people choose words and numbers for those.
    """
    if value and len(value := _encodable(value.strip())) >= _SHORTEST_SECRET:
        spellings = _spellings(value)
        _in_messages.update(spellings)
        if not _COMMON.fullmatch(value) or (_PASSWORD_NAME.search(name) and not is_key_name(value)):
            _everywhere.update({msgspec.json.encode(text)[1:-1]: text for text in spellings})


def _spellings(value: str) -> set[str]:
    escaped = {value, repr(value)[1:-1]}
    for _ in range(2):  # an echoed body may hold JSON as text, as a tool call's arguments are
        escaped |= {
            json.dumps(t, ensure_ascii=only)[1:-1] for t in escaped for only in (True, False)
        }
    escaped |= {text.replace("/", r"\/") for text in escaped}
    encoded = {quote(value), quote(value, safe=""), quote_plus(value)}
    encoded |= {re.sub("%..", lambda byte: byte[0].lower(), text) for text in encoded}
    return escaped | encoded


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()  # half a surrogate pair is no text


def sounds_secret(name: str) -> bool:
    return bool(_SUSPECT_NAME.search(name)) and not name.endswith("_env")


def is_key_name(name: str) -> bool:
    """Whether the name leaves no doubt, as `api_key` does and `sort_key` does not."""
    return bool(_KEY_NAME.search(name))


def is_credential(name: str, value: object) -> bool:
    """Whether a literal is a key: its name says so, or hints at it and the value looks like one."""
    if is_key_name(name):
        return not isinstance(value, int | float)
    if not (isinstance(value, str) and sounds_secret(name)):
        return False
    if name.lower().endswith("token"):  # a tokenizer's are written like <eos> or [SEP]
        return len(value) >= _SHORTEST_SECRET and not value.startswith(("<", "["))
    shortest = _SHORTEST_SECRET if name.lower() in ("key", "auth") else _SHORTEST_KEY
    return len(value) >= shortest and not _PROSE.fullmatch(value)


def remember_secrets_in(value: object, name: str = "", depth: int = 5) -> None:
    """Remember the headers, URL credentials and keys in settings or an object's attributes."""
    if isinstance(value, str):
        if VARIABLE.search(value):
            return
        if is_credential(name, value):
            remember_secret(re.sub(r"^(Bearer|Basic|Token) ", "", value), name)
        elif sounds_secret(name) and len(value) >= _SHORTEST_SECRET:
            _in_messages.add(value)
        if "://" in value and " " not in value:
            _remember_url(value)
    elif isinstance(value, Mapping | list | tuple):
        if depth > 0 and len(value) <= _MAX_SETTINGS:
            for inner_name, inner in _named_parts(value, name):
                remember_secrets_in(inner, inner_name, depth - 1)
    elif depth > 1 and not isinstance(value, type | ModuleType):  # such as an SDK's client
        remember_secrets_in(getattr(value, "__dict__", {}), "", depth - 1)


def remember_key_variables() -> None:
    """Register the keys in the environment for masking, since a user's code reads them itself."""
    for name, value in _key_variables().items():
        if is_credential(name, value):
            remember_secret(value)


def _key_variables() -> dict[str, str]:
    variables = os.environ.items()
    return {n: value for n, value in variables if len(value) >= _SHORTEST_KEY and sounds_secret(n)}


def _named_parts(value: Any, name: str) -> list[tuple[str, Any]]:
    """Each part with the name that it is judged by. Any unusual header may be a credential."""
    if not isinstance(value, Mapping):
        return [(name, inner) for inner in value]
    if name.lower().endswith("headers"):
        return [("" if str(k).lower() in _PLAIN_HEADERS else _HEADER, v) for k, v in value.items()]
    return [(str(key), inner) for key, inner in value.items()]


def _remember_url(url: str) -> None:
    for value in _url_credentials(url):
        remember_secret(value)
        remember_secret(unquote(value))


def _url_credentials(url: str) -> list[str]:
    try:
        parts = urlsplit(url)
    except ValueError:
        return []
    pairs = (pair.partition("=") for pair in parts.query.split("&"))
    values = [value for key, _, value in pairs if key not in _PLAIN_QUERY_KEYS]
    return [*values, parts.password or parts.username or ""]


def expand_variables(value: Any) -> Any:
    """Replace each `${NAME}` in JSON-like settings from the environment; secrets are remembered."""
    expanded = map_strings(value, lambda _, text: VARIABLE.sub(_from_environment, text))
    remember_secrets_in(expanded)
    return expanded


def _from_environment(reference: re.Match[str]) -> str:
    if not (value := os.environ.get(reference[1])):
        raise InputError(f"the settings use {reference[0]}: set that environment variable.")
    remember_secret(value, reference[1])
    remember_secret(value.removeprefix("Bearer "))
    if "://" in value:  # messages name an address without its credentials and query
        remember_secret(re.sub(r"(?<=://)[^/]*@|/?(\?.*)?$", "", value))
    return value


def map_strings(value: Any, change: Callable[[str, str], str], name: str = "") -> Any:
    """A copy of JSON-like settings, with `change(name, text)` in place of each text."""
    if isinstance(value, str):
        return change(name, value)
    if not isinstance(value, Mapping | list | tuple):
        return value
    parts = [map_strings(inner, change, known_as) for known_as, inner in _named_parts(value, name)]
    return dict(zip(value, parts, strict=True)) if isinstance(value, Mapping) else parts


def redact(text: str) -> str:
    """A message without known secrets, key variables' values, or what is shaped like a key."""
    return _without_shapes(_without(_encodable(text), _in_messages | {*_key_variables().values()}))


def describe_error(error: BaseException) -> str:
    """One safe line about an exception from code that is not ours."""
    return redact(f"{type(error).__name__}: {error}".removesuffix(": "))


def redact_data(value: Any) -> Any:
    """A copy of JSON-like settings that is safe to store. `${NAME}` references stay."""
    remember_secrets_in(value)
    return map_strings(value, _storable)


def _storable(name: str, text: str) -> str:
    if is_credential(name, text) and not VARIABLE.search(text):
        return MASK
    credentials = _url_credentials(text) if "://" in text and " " not in text else []
    literal = (c for c in credentials if len(c) >= _SHORTEST_SECRET and not VARIABLE.search(c))
    return _without_shapes(_without(text, [*literal, *_everywhere.values()]))


def _without(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def _without_shapes(text: str) -> str:
    return _KEY_SHAPE.sub(lambda found: found[0] if "${" in found[0] else MASK, text)


def secrets_in(encoded: bytes) -> list[str]:
    """The known secrets in a JSON document. It is quick enough for every row."""
    return [secret for spelling, secret in tuple(_everywhere.items()) if spelling in encoded]


def mask(value: Any, quoted: Iterable[str] = ()) -> Any:
    """JSON-like output of a model or an evaluator without the known secrets, and with all else.

    An evaluator cuts and normalises what it quotes, so pieces of the `quoted` secrets go too.
    """
    secrets = list(_everywhere.values())
    pieces = {piece for secret in quoted for piece, _, _ in _pieces(secret)}

    def masked(part: Any) -> Any:
        if isinstance(part, dict):
            return {_without(str(key), secrets): masked(inner) for key, inner in part.items()}
        if isinstance(part, list | tuple):
            return [masked(inner) for inner in part]
        if isinstance(part, str):
            return _without_pieces(_without(part, secrets), pieces)
        return MASK if isinstance(part, int) and str(part) in secrets else part

    return masked(value)


def _pieces(text: str) -> Iterable[tuple[str, int, int]]:
    """Each run of a few letters and digits, whatever their case and whatever is between them."""
    places = [place for place, character in enumerate(text) if character.isalnum()]
    letters = "".join(text[place].lower()[0] for place in places)
    for first, last in enumerate(range(_SHORTEST_PIECE - 1, len(places))):
        yield letters[first : last + 1], places[first], places[last] + 1


def _without_pieces(text: str, pieces: set[str]) -> str:
    kept, done = [], 0
    for piece, start, end in _pieces(text) if pieces else ():
        if piece in pieces:
            if start >= done:
                kept.append(text[done:start])
            done = end
    return MASK.join([*kept, text[done:]])
