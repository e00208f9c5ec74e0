"""Check the passages and the transcript that an application gives, and bring each to one shape.

Both readers take plain JSON data, and raise `ValueError` with what is wrong and where.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from evalkeel.core.message import Message, Passage, text_of
from evalkeel.core.transcript import RESULT_ROLES

# Ours first, then those of LangChain, LlamaIndex, Haystack, Elasticsearch and Dify.
_TEXT_KEYS = ("text", "page_content", "pageContent", "content")
_ID_KEYS = ("id", "id_", "_id", "doc_id", "document_id", "chunk_id", "source", "url")
_SCORE_KEYS = ("score", "_score", "relevance_score")
_NESTED_KEYS = ("node", "_source", "metadata", "meta")

_ROLES = {role: role for role in ("system", "user", "assistant", *RESULT_ROLES)} | {
    "developer": "system",
    "human": "user",
    "ai": "assistant",
}


def read_passages(given: Any) -> tuple[Passage, ...]:
    """From texts, numeric ids, objects, or pairs of one of those and a score."""
    if not isinstance(given, list):
        raise ValueError('it must be a list, best first, such as [{"id": "a", "text": "..."}].')
    return tuple(_each(given, _passage, "passage"))


def read_transcript(given: Any) -> tuple[Message, ...]:
    """Turns in OpenAI's chat shape, from that, its Responses API's, Anthropic's or LangChain's."""
    if not isinstance(given, list):
        raise ValueError('it must be a list, such as [{"role": "assistant", "content": "Hi"}].')
    return tuple(turn for turns in _each(given, _turns, "turn") for turn in turns)


def final_text(transcript: Sequence[Message]) -> str:
    """The last thing that the model said."""
    said = (text_of(turn["content"]) for turn in transcript[::-1] if turn["role"] == "assistant")
    return next(filter(str.strip, said), "")


def as_id(given: Any) -> str:
    """An id as text. 3.0 is 3: a spreadsheet or pandas may hold it either way."""
    if isinstance(given, bool) or not isinstance(given, str | int | float):
        raise ValueError(f"an id is text or a number, not {given!r:.40}.")
    return str(int(given) if isinstance(given, float) and given.is_integer() else given).strip()


def _each(items: list[Any], read: Callable[[Any], Any], noun: str) -> Iterator[Any]:
    for number, item in enumerate(items, 1):
        try:
            yield read(item)
        except ValueError as error:
            raise ValueError(f"{noun} {number}: {error}") from None


def _passage(given: Any) -> Passage:
    match given:
        case str():
            return Passage(given)
        case int() | float():
            return Passage(id=as_id(given))
        case [str() | int() | dict() as document, int() | float() | None as score]:
            return msgspec.structs.replace(_passage(document), score=_score(score))
        case dict():
            holders = [given, *(given[k] for k in _NESTED_KEYS if isinstance(given.get(k), dict))]
            text, name = _first(holders, _TEXT_KEYS), _first(holders, _ID_KEYS)
            if text is None and name is None:
                raise ValueError(f"it needs an 'id' or a 'text', and has only {[*given]!r:.80}.")
            if not isinstance(text, str | None):
                raise ValueError("its 'text' must be text.")
            name = None if name is None else as_id(name) or None
            return Passage(text, name, _score(_first(holders, _SCORE_KEYS)))
    raise ValueError("it must be a text, or an object with 'id', 'text' and 'score'.")


def _first(holders: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> Any:
    return next((h[key] for key in keys for h in holders if h.get(key) is not None), None)


def _score(given: Any) -> float | None:
    try:
        return float(given) if given is not None and math.isfinite(float(given)) else None
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"its 'score' must be a number, not {given!r:.40}.") from None


def _turns(given: Any) -> list[Message]:
    """One turn, or several where Anthropic puts tools' results in a user's turn."""
    if not isinstance(given, dict):
        raise ValueError("it must be an object with 'role' and 'content'.")
    match given.get("type"):
        case "function_call":
            return [{"role": "assistant", "content": None, "tool_calls": [_call(given)]}]
        case "function_call_output":
            return [_result(given.get("call_id"), given.get("output"))]
        case "reasoning":
            return []
    written = given.get("role") or given.get("type")
    if (role := _ROLES.get(str(written))) is None:
        raise ValueError(f"its 'role' is {written!r:.40}, not user, assistant, tool or system.")
    turn = {key: value for key, value in given.items() if value is not None}
    if "role" not in given:  # LangChain's, whose other keys are its own bookkeeping
        turn = {key: turn[key] for key in ("name", "tool_call_id") if key in turn}
    content = given.get("content")
    blocks = content if isinstance(content, list) and role not in RESULT_ROLES else []
    used, results = _of_type(blocks, "tool_use"), _of_type(blocks, "tool_result")
    if used or results:
        content = text_of(_of_type(blocks, "text")) or None
    calls = given.get("tool_calls") or used
    turn |= {"role": role, "content": _content(content)}
    turn.pop("tool_calls", None)
    if calls:
        turn["tool_calls"] = list(map(_call, calls if isinstance(calls, list) else [calls]))
    turns = [_result(block.get("tool_use_id"), block.get("content")) for block in results]
    return turns if results and content is None else [*turns, turn]


def _of_type(blocks: list[Any], kind: str) -> list[Any]:
    return [block for block in blocks if isinstance(block, dict) and block.get("type") == kind]


def _result(call_id: Any, content: Any) -> Message:
    return {"role": "tool", "tool_call_id": call_id or "", "content": _content(content)}


def _content(given: Any) -> Any:
    """Text and typed parts stay. Other data, such as a tool's result, becomes its JSON."""
    parts = given if isinstance(given, list) else []
    is_parts = parts and all(isinstance(part, dict) and "type" in part for part in parts)
    if given is None or isinstance(given, str) or (is_parts and any(map(_is_part, parts))):
        return given
    return msgspec.json.encode(given).decode()


def _is_part(part: dict[str, Any]) -> bool:
    return str(part["type"]).endswith(("text", "image", "image_url", "thinking", "refusal"))


def _call(given: Any) -> dict[str, Any]:
    function = given.get("function", given) if isinstance(given, dict) else None
    if not (isinstance(function, dict) and isinstance(function.get("name"), str)):
        raise ValueError("a tool call needs a 'name'.")
    arguments = _first([function], ("arguments", "args", "input"))
    if not isinstance(arguments, str):
        arguments = msgspec.json.encode({} if arguments is None else arguments).decode()
    return (given if function is not given else {}) | {
        "id": _first([given], ("call_id", "id")) or "",
        "type": "function",
        "function": {"name": function["name"], "arguments": arguments},
    }
