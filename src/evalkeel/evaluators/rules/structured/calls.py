"""Reads tool calls from JSON, in the shapes that vendors and chat templates use."""

from collections.abc import Collection, Iterator
from typing import Any

from evalkeel.core.message import ToolCall
from evalkeel.evaluators.rules.structured.fields import decoded
from evalkeel.evaluators.rules.structured.json_values import json_values

CALL_TAG = "<tool_call>"

_WRAPPERS = ("tool_calls", "tool_call", "function", "function_call", "functionCall")
_ARGUMENTS = ("arguments", "parameters", "args", "input", "action_input")
_NAMES = ("name", "tool", "tool_name", "function", "action")


def calls_in(value: Any) -> Iterator[ToolCall]:
    """The calls that a JSON value spells. Arguments that it leaves out are None."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from calls_in(item)
    elif isinstance(value, dict):
        name = next((value[key] for key in _NAMES if isinstance(value.get(key), str)), None)
        if name is None or name == "Final Answer":  # ReAct's action for making no call.
            yield from calls_in([value[key] for key in _WRAPPERS if key in value])
        elif "description" not in value:  # That would be a tool's definition.
            arguments = next((value[key] for key in _ARGUMENTS if key in value), None)
            yield ToolCall(name, decoded(arguments))


def calls_written(text: str, tool_names: Collection[str]) -> list[ToolCall]:
    """Without a tag or arguments, only a tool's name tells a call from data with a `name`."""
    return [
        call
        for call in calls_in([value for value, _ in json_values(text)])
        if call.arguments is not None or call.name in tool_names or CALL_TAG in text
    ]
