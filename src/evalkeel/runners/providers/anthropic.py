"""Anthropic's Messages API."""

from dataclasses import dataclass, field
from typing import Any

from evalkeel.base.validation import Count
from evalkeel.core.completion import Completion, Request
from evalkeel.core.message import Message, text_of
from evalkeel.runners.http.address import read_key
from evalkeel.runners.http.runner import calls_in, inline_image
from evalkeel.runners.providers.anthropic_replies import EventStream, read_reply
from evalkeel.runners.providers.chat_api import Body, ChatApiRunner

# Later versions take no temperature. The maker keeps each version working as it was.
_API_VERSION = "2023-06-01"
# Past this, the maker's own client refuses to wait for a reply that is not streamed.
_MOST_TOKENS_UNSTREAMED = 21_333
_SYSTEM_ROLES = ("system", "developer")


@dataclass(eq=False, repr=False)
class AnthropicRunner(ChatApiRunner):
    max_tokens: Count = field(default=4096, kw_only=True)

    default_url = "https://api.anthropic.com"
    url_variable = "ANTHROPIC_BASE_URL"
    key_variable = "ANTHROPIC_API_KEY"
    path = "/v1/messages"
    vendor_hosts = ("api.anthropic.com",)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.stream = self.stream or self.max_tokens > _MOST_TOKENS_UNSTREAMED
        if self.seed is not None:
            self._note("seed", "seed is not sent, because this API has no such setting")

    def _headers(self, key: str | None) -> dict[str, str]:
        credentials = {"x-api-key": key} if key else {}
        if not (key or self.api_key_env):
            credentials = super()._headers(read_key("ANTHROPIC_AUTH_TOKEN"))
        return {"anthropic-version": _API_VERSION, **credentials}

    def _wire_settings(self) -> Body:
        settings = super()._wire_settings()
        settings.pop("seed", None)
        if "stop" in settings:
            settings["stop_sequences"] = settings.pop("stop")
        return settings

    def _body(self, request: Request, settings: Body) -> Body:
        body = {"model": self.model, "messages": _turns(request.messages), **settings}
        if system := [
            text_of(m["content"]) for m in request.messages if m["role"] in _SYSTEM_ROLES
        ]:
            body["system"] = "\n\n".join(system)
        if request.tools:
            body["tools"] = [_tool(tool) for tool in request.tools]
        if self.stream:
            body["stream"] = True
        return body

    def _read(self, raw: bytes) -> Completion:
        return read_reply(raw)

    def _new_stream(self) -> EventStream:
        return EventStream()


def _tool(tool: dict[str, Any]) -> Body:
    others = {key: value for key, value in tool.items() if key != "parameters"}
    return others | {"input_schema": tool.get("parameters") or {"type": "object"}}


def _turns(messages: list[Message]) -> list[Message]:
    turns: list[Message] = []
    results: list[Body] | None = None
    for message in messages:
        if message["role"] == "tool":
            # The results of parallel calls must share one user turn.
            if results is None:
                turns.append({"role": "user", "content": (results := [])})
            results.append(
                {
                    "type": "tool_result",
                    "tool_use_id": message.get("tool_call_id"),
                    "content": _content(message),
                }
            )
        elif message["role"] not in _SYSTEM_ROLES:
            results = None
            turns.append({"role": message["role"], "content": _content(message)})
    return turns


def _content(message: Message) -> str | list[Body]:
    content = message.get("content") or ""
    if isinstance(content, str):
        if not message.get("tool_calls"):
            return content
        content = [{"type": "text", "text": content}] if content else []
    uses = [
        {"type": "tool_use", "id": call_id, "name": call.name, "input": call.arguments}
        for call_id, call in calls_in(message)
    ]
    return [*map(_block, content), *uses]


def _block(part: Body) -> Body:
    if part.get("type") != "image_url":
        return part
    source = {"type": "url", "url": part["image_url"]["url"]}
    if image := inline_image(part):
        source = {"type": "base64", "media_type": image[0], "data": image[1]}
    return {"type": "image", "source": source}
