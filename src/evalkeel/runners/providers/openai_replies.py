"""Read OpenAI's chat completions, whole or streamed, as the many servers that copy it send them."""

from collections.abc import Callable
from typing import Any

import msgspec

from evalkeel.core.completion import Completion, Flag, Usage
from evalkeel.core.message import text_of
from evalkeel.runners.errors import Failure, ModelError
from evalkeel.runners.http.errors import ServiceError
from evalkeel.runners.http.runner import BLOCKED, tier_name, token_count, tool_call
from evalkeel.runners.http.stream import ReplyStream
from evalkeel.runners.http.transport import decode_reply, unusable_reply

_FLAGS: dict[str | None, tuple[Flag, ...]] = {
    "length": (Flag.CUT_OFF,),
    "max_tokens": (Flag.CUT_OFF,),
    "model_length": (Flag.CUT_OFF,),
    "model_context_window_exceeded": (Flag.CUT_OFF,),
    "repetition": (Flag.CUT_OFF,),  # vLLM stopped an answer that went round in a loop
    "content_filter": BLOCKED,
    "safety": BLOCKED,
    "sensitive": BLOCKED,
    "refusal": (Flag.REFUSED,),
}
# With these the service gave up: what came so far is not the model's answer.
_SERVICE_FAILURES = {"error", "abort", "aborted", "insufficient_system_resource", "network_error"}


class _Function(msgspec.Struct, gc=False):
    name: str | None = None
    arguments: Any = None


class _ToolCall(msgspec.Struct, gc=False):
    index: int | None = None
    function: _Function | None = None


class _Message(msgspec.Struct, gc=False):
    content: Any = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    tool_calls: list[_ToolCall] | None = None
    function_call: _Function | None = None


class _Choice(msgspec.Struct, gc=False):
    index: int | None = None
    message: _Message | None = None
    delta: _Message | None = None
    finish_reason: str | int | None = None
    error: Any = None


class _Reply(msgspec.Struct, gc=False):
    choices: list[_Choice] | None = None
    model: str | None = None
    system_fingerprint: Any = None
    service_tier: Any = None
    usage: Any = None
    error: Any = None


_DECODER = msgspec.json.Decoder(_Reply)


def read_reply(raw: bytes, see_fingerprint: Callable[[Any], None]) -> Completion:
    reply = decode_reply(raw, _DECODER)
    see_fingerprint(reply.system_fingerprint)
    choice = reply.choices[0] if reply.choices else _Choice()
    if error := reply.error or choice.error:
        raise ServiceError.inside_reply(error)
    # A filter may leave out the message, but then it gives a reason.
    if choice.message is None and finish_flags(choice.finish_reason) != BLOCKED:
        raise unusable_reply(raw)
    return _answer(choice.message or _Message(), choice.finish_reason, reply)


def finish_flags(finish_reason: str | int | None) -> tuple[Flag, ...]:
    reason = str(finish_reason).lower().partition(":")[0]  # Gemini adds a cause after a colon
    if reason in _SERVICE_FAILURES:
        raise ServiceError.inside_reply(f"the service stopped with the finish reason '{reason}'")
    return _FLAGS.get(reason, ())


def _answer(message: _Message, finish_reason: str | int | None, reply: _Reply) -> Completion:
    flags = finish_flags(finish_reason)
    if message.refusal and Flag.REFUSED not in flags:
        flags = (*flags, Flag.REFUSED)
    functions = [call.function for call in message.tool_calls or ()] or [message.function_call]
    return Completion(
        text_of(message.content) or message.refusal or "",
        reasoning=text_of(message.reasoning_content or message.reasoning) or None,
        tool_calls=tuple([tool_call(f.name or "", f.arguments) for f in functions if f]),
        finish_reason=None if finish_reason is None else str(finish_reason),
        flags=flags,
        usage=read_usage(reply.usage, "prompt_tokens", "completion_tokens"),
        served_model=reply.model or None,
        service_tier=tier_name(reply.service_tier),
    )


def read_usage(usage: Any, input_name: str, output_name: str) -> Usage:
    """OpenAI's two APIs report usage alike, but for the names of the two counts."""
    if not isinstance(usage, dict):
        return Usage()
    prompt, output = usage.get(f"{input_name}_details"), usage.get(f"{output_name}_details")
    prompt = prompt if isinstance(prompt, dict) else {}
    output = output if isinstance(output, dict) else {}
    read = token_count(usage.get(input_name))
    written = token_count(usage.get(output_name))
    reasoning = token_count(output.get("reasoning_tokens"))
    cached = token_count(prompt.get("cached_tokens", usage.get("prompt_cache_hit_tokens")))
    stored = token_count(prompt.get("cache_write_tokens"))
    # A gateway to another vendor may count the cache beside the prompt, and not within it.
    if read is not None and (in_cache := (cached or 0) + (stored or 0)) > read:
        read += in_cache
    total = token_count(usage.get("total_tokens")) or 0
    # Some services count thinking, which is charged as output, only in the total.
    if read is not None and written is not None and total > read + written:
        reasoning, written = reasoning or total - read - written, total - read
    return Usage(read, written, cached, stored, reasoning, _cost(usage))


def _cost(usage: dict[str, Any]) -> float | None:
    """What OpenRouter charged. With the user's own key that is a fee, beside the vendor's bill."""
    charges: list[Any] = [usage.get("cost")]
    if usage.get("is_byok"):
        details = usage.get("cost_details")
        charges.append(isinstance(details, dict) and details.get("upstream_inference_cost"))
    known = all(type(charge) in (int, float) and 0 <= charge < 1e6 for charge in charges)
    return float(sum(charges)) if known else None


class ChunkStream(ReplyStream[_Reply]):
    decoder = _DECODER

    def __init__(self, see_fingerprint: Callable[[Any], None]) -> None:
        super().__init__()
        self._see_fingerprint = see_fingerprint
        self._text: list[Any] = []
        self._reasoning: list[Any] = []
        self._refusal: list[str] = []
        self._calls: list[tuple[str, list[Any]]] = []
        self._arguments_at: dict[int | None, list[Any]] = {}
        self._finish_reason: str | int | None = None
        self._reply = _Reply()
        self._has_delta = False

    def take(self, events: list[_Reply]) -> None:
        if events:
            self._see_fingerprint(events[0].system_fingerprint)
        reply = self._reply
        for chunk in events:
            if chunk.error:
                raise ServiceError.inside_reply(chunk.error)
            reply.model = chunk.model or reply.model
            reply.usage = chunk.usage or reply.usage
            reply.service_tier = chunk.service_tier or reply.service_tier
            if chunk.choices and not (choice := chunk.choices[0]).index:
                self._take_choice(choice)

    def _take_choice(self, choice: _Choice) -> None:
        if choice.error:
            raise ServiceError.inside_reply(choice.error)
        if choice.finish_reason:
            self._finish_reason, self.finished = choice.finish_reason, True
        if (delta := choice.delta) is None:
            return
        self._has_delta = True
        if delta.content:
            self._text.append(delta.content)
        if thought := delta.reasoning_content or delta.reasoning:
            self._reasoning.append(thought)
        if delta.refusal:
            self._refusal.append(delta.refusal)
        for call in delta.tool_calls or ():
            self._take_call(call.index, call.function or _Function())

    def _take_call(self, index: int | None, function: _Function) -> None:
        arguments = self._arguments_at.get(index)
        # Some servers give every call the same index, or none: then a name starts the next one.
        if arguments is None or (function.name and _is_whole(arguments)):
            arguments = self._arguments_at[index] = []
            self._calls.append((function.name or "", arguments))
        if function.arguments:
            arguments.append(function.arguments)

    def has_output(self) -> bool:
        return bool(self._text or self._reasoning or self._refusal or self._calls)

    def answer(self) -> Completion:
        if not self._has_delta and finish_flags(self._finish_reason) != BLOCKED:
            raise ModelError(
                "the stream held no part of an answer; if that lasts, check the URL",
                Failure.PASSING,
            )
        message = _Message(
            content=_joined(self._text),
            refusal="".join(self._refusal),
            reasoning=_joined(self._reasoning),
            tool_calls=[
                _ToolCall(function=_Function(name, _arguments(parts)))
                for name, parts in self._calls
            ],
        )
        return _answer(message, self._finish_reason, self._reply)


def _joined(pieces: list[Any]) -> str:
    try:
        return "".join(pieces)
    except TypeError:  # content in parts
        return text_of(pieces)


def _arguments(pieces: list[Any]) -> Any:
    return pieces[0] if len(pieces) == 1 else _joined(pieces)


def _is_whole(pieces: list[Any]) -> bool:
    return bool(pieces) and not isinstance(tool_call("", _arguments(pieces)).arguments, str)
