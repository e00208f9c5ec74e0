"""From a request to tokens, and from generated text to an answer."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from evalkeel.base.hashing import content_hash
from evalkeel.base.redaction import describe_error
from evalkeel.runners.hf.generation import Generation
from evalkeel.runners.reasoning import split_reasoning
from evalkeel.runners.types import Completion, Flag, ModelError, Request, ToolCall, Usage
from evalkeel.suite.case import Message

_TOOL_TAG = re.compile("</?tool_call>")


@dataclass(frozen=True)
class Chat:
    tokenizer: Any
    generation: Generation
    version: str
    context: int | None
    answer_in_context: bool = True
    """False for an encoder-decoder, whose context holds the prompt alone."""

    def __post_init__(self) -> None:
        self.generation.check(self.context if self.answer_in_context else None)

    def describe(self) -> dict[str, Any]:
        template = self.tokenizer.chat_template
        return self.generation.describe() | {"chat_template": template and content_hash(template)}

    def notes(self) -> list[str]:
        if self.tokenizer.chat_template:
            return []
        return ["The model has no chat template, so prompts were sent as plain text."]

    def encode(self, request: Request) -> list[int]:
        """The prompt's tokens. It is never cut."""
        text = self._render(request)
        if request.tools and text == self._render(Request(request.messages)):
            raise ModelError("the case has tools, and this model's chat template shows it none.")
        # A template writes the special tokens itself.
        tokens: list[int] = self.tokenizer.encode(
            text, add_special_tokens=not self.tokenizer.chat_template, verbose=False
        )
        if not tokens:
            raise ModelError("the prompt has no tokens.")
        reserved = self.generation.limit if self.answer_in_context else 0
        if self.context and len(tokens) + reserved > self.context:
            kept = f", of which max_new_tokens keeps {reserved} for the answer" if reserved else ""
            raise ModelError(
                f"the prompt has {len(tokens)} tokens, and the model's context is "
                f"{self.context}{kept}."
            )
        return tokens

    def completion(
        self, request: Request, text: str, usage: Usage, *, cut_off: bool, latency_s: float
    ) -> Completion:
        calls: tuple[ToolCall, ...] = ()
        reasoning = None
        if request.tools:  # a call that is only being thought about is not one
            text, reasoning = split_reasoning(text)
            text, calls = _split_tool_calls(text)
        return Completion(
            text,
            reasoning=reasoning,
            tool_calls=calls,
            finish_reason="length" if cut_off else "stop",
            flags=(Flag.CUT_OFF,) if cut_off else (),
            usage=usage,
            latency_s=latency_s,
            served_model=self.version,
        )

    def _render(self, request: Request) -> str:
        if not self.tokenizer.chat_template:
            return request.text
        try:
            text: str = self.tokenizer.apply_chat_template(
                [_with_decoded_arguments(message) for message in request.messages],
                tools=[{"type": "function", "function": tool} for tool in request.tools] or None,
                add_generation_prompt=True,
                tokenize=False,
                **self.generation.chat_template_kwargs,
            )
        except Exception as error:
            raise ModelError(f"the chat template refused: {describe_error(error)}") from None
        return text


def _with_decoded_arguments(message: Message) -> Message:
    """Templates expect a past call's arguments as an object; OpenAI's shape has them as text."""
    copy: Message = msgspec.to_builtins(message)
    for call in copy.get("tool_calls") or ():
        function = call.get("function", call)
        if isinstance(function.get("arguments"), str):
            with suppress(msgspec.DecodeError):
                function["arguments"] = msgspec.json.decode(function["arguments"])
    return copy


def _split_tool_calls(text: str) -> tuple[str, tuple[ToolCall, ...]]:
    """Calls are JSON in `<tool_call>` tags (Qwen, Hermes), or the whole answer (Llama)."""
    rest, calls = [], []
    for part in _TOOL_TAG.split(text):
        try:
            call = msgspec.json.decode(part)
            arguments = call["arguments"] if "arguments" in call else call["parameters"]
            calls.append(ToolCall(str(call["name"]), arguments))
        except (msgspec.DecodeError, KeyError, TypeError, RecursionError):
            rest.append(part)
    return ("".join(rest).strip(), tuple(calls)) if calls else (text, ())
