"""What an Ollama server can tell about a model, and whether it would cut a prompt.

By default Ollama drops early turns, and then the start, of a prompt that does not fit. Only its
log says so. The native API can be told to refuse instead; `/v1` cannot.
"""

import asyncio
from contextlib import suppress

import msgspec

from evalkeel.runners.chat_api import Body, function_tools
from evalkeel.runners.http import Endpoint, decode_reply
from evalkeel.runners.http_errors import ServiceError
from evalkeel.runners.http_runner import calls_in, inline_image, text_of
from evalkeel.runners.types import Failure, ModelError, Request
from evalkeel.suite.case import Message

_LOOKUP_TIMEOUT_S = 10


class _Listed(msgspec.Struct):
    name: str = ""
    digest: str = ""
    context_length: int | None = None


class _Listing(msgspec.Struct):
    models: list[_Listed] | None = None


_LISTING = msgspec.json.Decoder(_Listing)


class OllamaServer:
    """`beside` is any endpoint of the server, and `path` is that endpoint's own path."""

    def __init__(self, model: str, beside: Endpoint, path: str) -> None:
        self._model = model
        self._endpoints = {
            name: beside.sibling(path, f"/api/{name}") for name in ("tags", "ps", "chat")
        }
        self._lookups: dict[str, asyncio.Task[_Listed]] = {}

    async def served_model(self, name: str | None) -> str:
        """The name with its digest: a pull changes the model and keeps the name."""
        digest = (await self._listed("tags")).digest.removeprefix("sha256:")
        return f"{name or self._model}@sha256:{digest}" if digest else name or self._model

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
            raise (await self.overflow(error, request)) if error.too_long else error from None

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
        for endpoint in self._endpoints.values():
            await endpoint.aclose()

    async def _listed(self, listing: str) -> _Listed:
        """The model's entry in a listing, which is fetched once for all requests in flight."""
        lookup = self._lookups.get(listing)
        if lookup is None or lookup.get_loop() is not asyncio.get_running_loop():
            lookup = self._lookups[listing] = asyncio.create_task(self._look_up(listing))
        return lookup.result() if lookup.done() else await asyncio.shield(lookup)

    async def _look_up(self, listing: str) -> _Listed:
        names = (self._model.lower(), f"{self._model}:latest".lower())
        with suppress(ModelError, TimeoutError):  # a gateway may pass on only the chat
            async with asyncio.timeout(_LOOKUP_TIMEOUT_S):
                models = decode_reply(await self._endpoints[listing].get(), _LISTING).models
            return next((m for m in models or () if m.name.lower() in names), _Listed())
        return _Listed()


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
