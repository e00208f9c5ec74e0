"""What an Ollama server can tell about a model, and whether it would cut a prompt.

By default Ollama drops early turns, and then the start, of a prompt that does not fit. Only its
log says so. The native API can be told to refuse instead; `/v1` cannot.
"""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress

import msgspec

from evalkeel.core.completion import Completion, Request
from evalkeel.core.message import Message, text_of
from evalkeel.runners.errors import Failure, ModelError
from evalkeel.runners.http.errors import ServiceError
from evalkeel.runners.http.runner import calls_in, inline_image
from evalkeel.runners.http.transport import Endpoint, decode_reply
from evalkeel.runners.providers.chat_api import Body, function_tools

_FIRST_TO_REFUSE = [0, 12, 6]
_LOOKUP_TIMEOUT_S = 10


class _Listed(msgspec.Struct):
    name: str = ""
    digest: str = ""
    context_length: int | None = None


class _Listing(msgspec.Struct):
    models: list[_Listed] | None = None
    version: str = ""


_LISTING = msgspec.json.Decoder(_Listing)


class OllamaServer:
    """`beside` is an endpoint of the server, at `path`. `note` puts a warning on record, once."""

    def __init__(
        self, model: str, beside: Endpoint, path: str, note: Callable[[str, str], None]
    ) -> None:
        self._model = model
        self._note = note
        self._digest: str | None = None
        self._endpoints = {
            name: beside.sibling(path, f"/api/{name}") for name in ("tags", "ps", "version", "chat")
        }
        self._lookups: dict[str, asyncio.Task[_Listing]] = {}

    async def identified(self, answer: Completion) -> Completion:
        """The answer with the model's digest: a pull changes the model and keeps its name."""
        if self._digest is None:
            self._digest = (await self._listed("tags")).digest.removeprefix("sha256:")
            version = (await self._listing("version")).version
            numbers = [int(number) for number in re.findall(r"\d{1,9}", version)[:3]]
            if any(numbers) and numbers < _FIRST_TO_REFUSE:  # a build from source is 0.0.0
                self._warn_of_cuts("it is too old to refuse one; upgrade it")
        if not self._digest:
            return answer
        served = f"{answer.served_model or self._model}@sha256:{self._digest}"
        return msgspec.structs.replace(answer, served_model=served)

    async def refuse_if_cut(self, request: Request, tokens_read: int | None) -> None:
        """Raise if `/v1` answered only part of `request`. A short prompt costs no call."""
        context = (await self._listed("ps")).context_length
        if context and tokens_read:
            # No token is shorter than a byte, and `tokens_read` covers the template's own text.
            most_tokens = tokens_read + len(msgspec.json.encode((request.messages, request.tools)))
            if most_tokens < context:
                return
        body = chat_body(self._model, request) | {"stream": False, "options": {"num_predict": 1}}
        try:
            await self._endpoints["chat"].post(msgspec.json.encode(body))
        except ServiceError as error:
            if error.too_long:
                raise await self.overflow(error, request) from None
            if error.failure is not Failure.FATAL:
                raise
            self._warn_of_cuts("its /api/chat cannot be reached to check")

    async def overflow(self, error: ServiceError, request: Request) -> ModelError:
        context = (await self._listed("ps")).context_length
        return error.treated_as(
            Failure.CASE,
            f"The prompt has {len(request.text):,} characters"
            + (f", and the context holds {context:,} tokens" if context else "")
            + ". Shorten it, or raise num_ctx on an ollama: model.",
        )

    async def aclose(self) -> None:
        for lookup in self._lookups.values():
            lookup.cancel()
        self._lookups.clear()
        self._digest = None
        for endpoint in self._endpoints.values():
            await endpoint.aclose()

    def _warn_of_cuts(self, reason: str) -> None:
        self._note("context", f"Ollama silently cuts a prompt that does not fit, and {reason}")

    async def _listed(self, name: str) -> _Listed:
        wanted = (self._model.lower(), f"{self._model}:latest".lower())
        models = (await self._listing(name)).models or ()
        return next((model for model in models if model.name.lower() in wanted), _Listed())

    async def _listing(self, name: str) -> _Listing:
        """Fetched once for all requests in flight."""
        lookup = self._lookups.get(name)
        if lookup is None or lookup.get_loop() is not asyncio.get_running_loop():
            lookup = self._lookups[name] = asyncio.create_task(self._look_up(name))
        return lookup.result() if lookup.done() else await asyncio.shield(lookup)

    async def _look_up(self, name: str) -> _Listing:
        with suppress(ModelError, TimeoutError):  # a gateway may pass on only the chat
            async with asyncio.timeout(_LOOKUP_TIMEOUT_S):
                return decode_reply(await self._endpoints[name].get(), _LISTING)
        return _Listing()


def chat_body(model: str, request: Request) -> Body:
    """A native request that is refused, and not cut, if it does not fit."""
    messages = [_message(message) for message in request.messages]
    names = {i: call.name for m in request.messages for i, call in calls_in(m)}
    for message in messages:
        if message.get("tool_call_id") in names:
            message["tool_name"] = names[message["tool_call_id"]]
    body = {"model": model, "messages": messages, "truncate": False, "shift": False}
    return body | {"tools": function_tools(request.tools)} if request.tools else body


def _message(message: Message) -> Message:
    content = message.get("content")
    native = message | {"content": text_of(content)}
    if native["role"] == "developer":
        native["role"] = "system"
    if "reasoning_content" in native:
        native["thinking"] = native.pop("reasoning_content")
    if message.get("tool_calls"):
        native["tool_calls"] = [
            {"id": call_id, "function": call} for call_id, call in calls_in(message)
        ]
    if isinstance(content, list):
        images = [inline_image(part) for part in content if part.get("type") != "text"]
        if not all(images):
            raise ModelError("Ollama takes only text, and images as data: URLs")
        native["images"] = [image[1] for image in images if image]
    return native
