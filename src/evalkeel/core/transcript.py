"""Read a transcript as steps: each tool call, numbered, with its result."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from evalkeel.core.message import Message, ToolCall, text_of

RESULT_ROLES = ("tool", "function")


class Step(msgspec.Struct, gc=False):
    """One tool call. Calls made side by side in one turn are a step each."""

    number: int
    """From 1."""
    call: ToolCall
    turn: int
    """The index of the turn that made it. The answer's own calls come after the last turn."""
    result: str | None = None
    """None if the call was never answered."""
    result_turn: int | None = None


def steps_of(transcript: Sequence[Message], tool_calls: Sequence[ToolCall] = ()) -> list[Step]:
    """The transcript's calls, then the answer's own `tool_calls` unless it ends with those.

    Ids repeat in real logs, so a call takes the next result that has its id.
    """
    steps: list[Step] = []
    waiting: dict[str, deque[Step]] = {}
    round_start = 0
    for index, turn in enumerate(transcript):
        if turn.get("role") != "assistant":
            round_start = index
        if turn.get("role") in RESULT_ROLES:
            # A result with no id of its own can still answer a call that had none.
            if queue := waiting.get(str(turn.get("tool_call_id") or "")) or waiting.get(""):
                step = queue.popleft()
                step.result, step.result_turn = _result_text(turn.get("content")), index
            continue
        for call_id, call in _calls(turn):
            queue = waiting.setdefault(call_id, deque())
            if queue and queue[0].turn < round_start:
                queue.clear()  # Those were never answered, and their id is in use again.
            steps.append(Step(len(steps) + 1, call, index))
            queue.append(steps[-1])
    if tool_calls and [step.call for step in steps[-len(tool_calls) :]] != list(tool_calls):
        numbered = enumerate(tool_calls, len(steps) + 1)
        steps += [Step(number, call, len(transcript)) for number, call in numbered]
    return steps


def replies_of(transcript: Sequence[Message], answer: str = "") -> list[str]:
    """All that the model said, in order. The answer comes last, if it is not there already."""
    said = (text_of(turn.get("content")) for turn in transcript if turn.get("role") == "assistant")
    replies = [text for text in said if text.strip()]
    if answer.strip() and (not replies or replies[-1].strip() != answer.strip()):
        replies.append(answer)
    return replies


def _calls(turn: Message) -> Iterator[tuple[str, ToolCall]]:
    given = turn.get("tool_calls") or turn.get("function_call") or []
    for call in given if isinstance(given, list | tuple) else [given]:
        function = call.get("function", call) if isinstance(call, dict) else None
        if isinstance(function, dict):
            arguments = function.get("arguments", function.get("args")) or {}
            if isinstance(arguments, str):
                with suppress(ValueError, RecursionError):
                    arguments = msgspec.json.decode(arguments)
            yield str(call.get("id") or ""), ToolCall(str(function.get("name")), arguments)


def _result_text(content: Any) -> str:
    """A tool's result is text or text parts, but logs also hold the JSON value itself."""
    is_parts = isinstance(content, list) and all(
        isinstance(part, dict) and part.get("type") == "text" for part in content
    )
    if content is None or isinstance(content, str) or (content and is_parts):
        return text_of(content)
    return msgspec.json.encode(content, enc_hook=str).decode()
