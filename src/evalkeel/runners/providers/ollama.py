"""Ollama's native API, which can refuse a prompt that does not fit."""

import re
from dataclasses import KW_ONLY, dataclass
from typing import Any

import msgspec

from evalkeel.base.errors import InputError
from evalkeel.base.validation import Count
from evalkeel.core.completion import Completion, Flag, Request, Usage
from evalkeel.runners.errors import Failure, ModelError
from evalkeel.runners.http.address import join_url, parse_url
from evalkeel.runners.http.errors import ServiceError
from evalkeel.runners.http.runner import token_count, tool_call
from evalkeel.runners.http.stream import ReplyStream
from evalkeel.runners.http.transport import decode_reply, unusable_reply
from evalkeel.runners.providers.chat_api import Body, ChatApiRunner
from evalkeel.runners.providers.ollama_server import OllamaServer, chat_body

_PORT = 11434
_IN_OPTIONS = ("temperature", "top_p", "num_predict", "seed", "stop", "num_ctx")


@dataclass(eq=False, repr=False)
class OllamaRunner(ChatApiRunner):
    _: KW_ONLY
    num_ctx: Count | None = None
    think: bool | str | None = None

    default_url = "127.0.0.1"
    url_variable = "OLLAMA_HOST"
    key_variable = "OLLAMA_API_KEY"
    path = "/api/chat"
    vendor_hosts = ("ollama.com",)
    reserved_keys = (*ChatApiRunner.reserved_keys, "truncate", "shift")

    def __post_init__(self) -> None:
        if self.num_ctx and self.max_tokens and self.max_tokens >= self.num_ctx:
            raise InputError(
                f"max_tokens of {self.max_tokens} leaves no room for a prompt in a num_ctx of "
                f"{self.num_ctx}. Lower the first or raise the second."
            )
        super().__post_init__()
        self._server = OllamaServer(self.model, self._endpoint, self.path, self._note)

    def _full_url(self, base: str | None) -> str:
        """As Ollama's clients read OLLAMA_HOST: with no scheme, the usual port is the default."""
        typed = (base or self.default_url).strip()
        if "://" not in typed:
            url = parse_url(f"http://{'127.0.0.1' if typed.startswith(':') else ''}{typed}")
            typed = url._replace(netloc=url.netloc + ("" if url.port else f":{_PORT}")).geturl()
        url = parse_url(typed)
        root = re.sub(r"/v1(/chat/completions)?/*$", "", url.path)
        return join_url(url._replace(path=root).geturl(), self.path)

    def _wire_settings(self) -> Body:
        settings = super()._wire_settings()
        settings["num_predict"] = settings.pop("max_tokens", None)
        settings |= {"num_ctx": self.num_ctx, "think": self.think}
        return {name: value for name, value in settings.items() if value is not None}

    def _body(self, request: Request, settings: Body) -> Body:
        body: Body = {**chat_body(self.model, request), **settings, "stream": self.stream}
        options = {name: body.pop(name) for name in _IN_OPTIONS if name in body}
        return body | {"options": options | body.get("options", {})}

    async def complete(self, request: Request) -> Completion:
        try:
            answer = await super().complete(request)
        except ServiceError as error:
            if error.too_long:
                raise await self._server.overflow(error, request) from None
            raise
        return await self._server.identified(answer)

    def _explained(self, error: ServiceError) -> ModelError:
        if error.status == 404 and "model" in error.words:
            return error.treated_as(Failure.FATAL, f"Get it with: ollama pull {self.model}")
        if "does not support thinking" in error.words:
            return error.treated_as(Failure.FATAL, "Remove the option 'think'.")
        return super()._explained(error)

    def _read(self, raw: bytes) -> Completion:
        whole = self._new_stream()
        whole.take([decode_reply(raw, whole.decoder)])
        if not whole.finished:
            raise unusable_reply(raw)
        return whole.answer()

    def _new_stream(self) -> "_LineStream":
        return _LineStream()

    async def aclose(self) -> None:
        await self._server.aclose()
        await super().aclose()


class _Function(msgspec.Struct, gc=False):
    name: str = ""
    arguments: Any = None


class _ToolCall(msgspec.Struct, gc=False):
    function: _Function


class _Message(msgspec.Struct, gc=False):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[_ToolCall] | None = None


class _Line(msgspec.Struct, gc=False):
    model: str | None = None
    message: _Message | None = None
    done: bool = False
    done_reason: str | None = None
    prompt_eval_count: Any = None
    eval_count: Any = None
    error: Any = None


class _LineStream(ReplyStream[_Line]):
    """A reply that is not streamed has the shape of one such line."""

    decoder = msgspec.json.Decoder(_Line)
    separator = b"\n"

    def __init__(self) -> None:
        super().__init__()
        self._text: list[str] = []
        self._thinking: list[str] = []
        self._calls: list[_ToolCall] = []
        self._last = _Line()

    def take(self, events: list[_Line]) -> None:
        for line in events:
            if line.error:
                raise ServiceError.inside_reply(line.error)
            if line.done:
                self._last = line
                self.finished = self.ended = True
            if message := line.message:
                if message.content:
                    self._text.append(message.content)
                if message.thinking:
                    self._thinking.append(message.thinking)
                if message.tool_calls:
                    self._calls += message.tool_calls

    def has_output(self) -> bool:
        return bool(self._text or self._thinking or self._calls)

    def answer(self) -> Completion:
        last = self._last
        read, written = token_count(last.prompt_eval_count), token_count(last.eval_count)
        return Completion(
            "".join(self._text),
            reasoning="".join(self._thinking) or None,
            tool_calls=tuple(
                [tool_call(c.function.name, c.function.arguments) for c in self._calls]
            ),
            finish_reason=last.done_reason,
            flags=(Flag.CUT_OFF,) if last.done_reason == "length" else (),
            # A count of zero is left out.
            usage=Usage() if read is None and written is None else Usage(read or 0, written or 0),
            served_model=last.model,
        )
