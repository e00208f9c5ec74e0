"""Read the tool calls that a model writes as text, in each family's notation."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from evalkeel.core.message import ToolCall

Tools = Sequence[dict[str, Any]]

_NOT_A_CALL = (msgspec.DecodeError, KeyError, TypeError, RecursionError)
# Splitting here puts each call in a part of its own.
_BOUNDARY = re.compile(
    r"</?tool_call>|<\|tool_call>|<tool_call\|>|<\|call\|>|<\|start\|>assistant"
    r"|(?=<function=)|(?<=</function>)"
)
_FUNCTION = re.compile(r"<function=([^<>\n]+)>(.*)</function>", re.DOTALL)
_PARAMETER = re.compile(r"\s*<parameter=([^<>\n]+)>\n?(.*)", re.DOTALL)
_GEMMA_CALL = re.compile(r"call:([\w.-]+)(\{.*\})", re.DOTALL)
_GEMMA_QUOTE = '<|"|>'
_GEMMA_KEY = re.compile(r'(?<=[{,])\s*+([^\s{}\[\],:"][^{}\[\],:"]*+):')
_HARMONY_RECIPIENT = re.compile(r"to=functions\.([\w.-]+)")
_PYTHON_VALUES = {"True": True, "False": False, "None": None}


def split_tool_calls(text: str, tools: Tools) -> tuple[str, tuple[ToolCall, ...]]:
    """The text without its calls, and the calls. One that is unfinished stays text."""
    rest, calls = [], []
    for part in _BOUNDARY.split(text):
        if call := _read_call(part.strip(), tools):
            calls.append(call)
        else:
            rest.append(part)
    return ("".join(rest).strip(), tuple(calls)) if calls else (text, ())


def _read_call(text: str, tools: Tools) -> ToolCall | None:
    for read in _NOTATIONS:
        with suppress(*_NOT_A_CALL):
            if call := read(text, tools):
                return call
    return None


def _json_call(text: str, tools: Tools) -> ToolCall:
    """Qwen, Hermes and Llama: `{"name": "look", "arguments": {"at": 1}}`."""
    call = msgspec.json.decode(text)
    arguments = call["arguments"] if "arguments" in call else call["parameters"]
    return ToolCall(str(call["name"]), arguments)


def _xml_call(text: str, tools: Tools) -> ToolCall | None:
    """Qwen3.5: `<function=look><parameter=at>1</parameter></function>`."""
    if not (function := _FUNCTION.fullmatch(text)):
        return None
    name, body = function.groups()
    *parts, tail = body.split("</parameter>")
    if tail.strip():  # Llama puts JSON in the same tag.
        return ToolCall(name, msgspec.json.decode(body))
    tool = next((tool for tool in tools if tool.get("name") == name), {})
    schemas = (tool.get("parameters") or {}).get("properties") or {}
    arguments = {}
    for part in parts:
        if not (parameter := _PARAMETER.fullmatch(part)):
            return None
        key, value = parameter.groups()
        arguments[key] = _typed(value.removesuffix("\n"), schemas.get(key))
    return ToolCall(name, arguments)


def _typed(value: str, schema: Any) -> Any:
    """An argument in the type that the tool's schema gives it. This notation has no quotes."""
    options = [schema, *schema.get("anyOf", ())] if isinstance(schema, dict) else []
    declared = [option.get("type") for option in options if isinstance(option, dict)]
    types = [name for kind in declared for name in (kind if isinstance(kind, list) else [kind])]
    if "string" in types:
        return None if "null" in types and value in ("null", "None") else value
    try:
        return msgspec.json.decode(value)
    except msgspec.DecodeError:
        return _PYTHON_VALUES.get(value, value)


def _gemma_call(text: str, tools: Tools) -> ToolCall | None:
    """Gemma 4: `call:look{at:<|"|>Oslo<|"|>}`, which is JSON with bare keys and its own quotes."""
    if not (call := _GEMMA_CALL.fullmatch(text)):
        return None
    parts = call[2].split(_GEMMA_QUOTE)
    parts[::2] = [_GEMMA_KEY.sub(r'"\1":', part) for part in parts[::2]]
    parts[1::2] = [msgspec.json.encode(part).decode() for part in parts[1::2]]
    return ToolCall(call[1], msgspec.json.decode("".join(parts)))


def _harmony_call(text: str, tools: Tools) -> ToolCall | None:
    """gpt-oss: `<|channel|>commentary to=functions.look<|message|>{"at": 1}`."""
    header, _, arguments = text.partition("<|message|>")
    recipient = _HARMONY_RECIPIENT.search(header)
    return ToolCall(recipient[1], msgspec.json.decode(arguments)) if recipient else None


_NOTATIONS: tuple[Callable[[str, Tools], ToolCall | None], ...] = (
    _json_call,
    _xml_call,
    _gemma_call,
    _harmony_call,
)
