"""Values inside values: the paths of `--map`, and the requests and replies in an API's log."""

import re
from collections.abc import Collection
from typing import Any

from evalkeel.base.documents import parse_json
from evalkeel.base.errors import InputError

Row = dict[str, Any]

_STEP = re.compile(r"[^.\[\]]+")
_INDEX = re.compile(r"-?\d{1,9}")
_FACTS = {
    "model": ("model", "modelVersion"),
    "finish_reason": ("choices.0.finish_reason", "stop_reason", "candidates.0.finishReason"),
    "input_tokens": ("usage.prompt_tokens", "usage.input_tokens"),
    "output_tokens": ("usage.completion_tokens", "usage.output_tokens"),
}


def _opened(value: Any) -> Any:
    """The data that JSON text spells, as in a table's cell; anything else as it is."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            return parse_json(value)
        except InputError:
            pass
    return value


def _follow(value: Any, steps: list[str]) -> Any:
    for at, step in enumerate(steps):
        value = _opened(value)
        if isinstance(value, dict):
            value = value.get(step)
        elif not isinstance(value, list):
            return None
        elif _INDEX.fullmatch(step):
            value = value[int(step)] if -len(value) <= int(step) < len(value) else None
        else:  # a name reaches into each item
            found = (_follow(item, steps[at:]) for item in value)
            lists = (each if isinstance(each, list) else [each] for each in found)
            return [item for each in lists for item in each if item is not None] or None
    return value


def reach(value: Any, path: str) -> Any:
    """What a path such as `choices[0].text` leads to, or None."""
    return _follow(value, _STEP.findall(path))


def root_of(path: str) -> str:
    return re.split(r"[.\[]", path)[0]


def with_paths(row: Row, paths: Collection[str]) -> Row:
    """The row with a key for each path that it has. The keys that they start from are metadata."""
    found = {p: value for p in paths if p not in row and (value := reach(row, p)) is not None}
    roots = {root_of(path) for path in paths if path not in row} - {"metadata", *paths}
    return {f"metadata.{k}" if k in roots else k: value for k, value in row.items()} | found


def with_request(row: Row) -> Row:
    """The row with the conversation of a logged request as its own."""
    for key in ("request", "body"):
        if key in row and isinstance(request := _opened(row[key]), dict) and "messages" in request:
            asked = {
                k: request[k] for k in ("messages", "tools", "system", "model") if k in request
            }
            if isinstance(asked.get("system"), list):
                asked["system"] = reach(request, "system.text")
            if row.keys().isdisjoint(("prompt", "question", "messages")):
                return asked | {f"metadata.{k}" if k == key else k: v for k, v in row.items()}
    return row


def open_reply(response: Any) -> tuple[list[Any], Row] | None:
    """The turns in an API's reply and what it says of the call, if `response` is such a reply."""
    if not isinstance(reply := _opened(response), dict):
        return None
    if "status_code" in reply and "body" in reply:  # a line of a batch's output
        if (found := open_reply(reply["body"])) or "request_id" not in reply:
            return found
        raise InputError("its response is a call that failed. Remove the row, or ask again.")
    facts = {
        name: value
        for name, paths in _FACTS.items()
        for path in paths
        if (value := reach(reply, path)) is not None
    }
    is_marked = "object" in reply or bool(facts.keys() - {"model"})
    match reply:
        case {"choices": [{"message": dict(turn)}, *_]} | {
            "message": {"role": _} as turn,
            "done": _,
        }:
            return [{"role": "assistant"} | turn], facts
        case {"role": "assistant"}:
            return [{key: reply.get(key) for key in ("role", "content", "tool_calls")}], facts
        case {"output": list(items)} if is_marked:  # OpenAI's Responses API
            return items, facts
        case {"choices": [{"text": said}, *_]} | {"content": list(said)} if is_marked:
            return [{"role": "assistant", "content": said}], facts
        case {"candidates": [{"content": {"parts": list(parts)}}, *_]}:  # Gemini
            spoken = [part for part in parts if not reach(part, "thought")]
            said = "".join(map(str, reach(spoken, "text") or ()))
            calls = reach(spoken, "functionCall")
            return [{"role": "assistant", "content": said, "tool_calls": calls}], facts
        case {"object": _, "usage": _} | {"usageMetadata": _}:
            raise InputError(
                "its response is an API's reply in which no answer was found. "
                "Name the text inside it, such as --map response=response.output.text."
            )
    return None
