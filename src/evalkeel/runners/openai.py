"""Any server that speaks OpenAI's chat completions."""

import os
from typing import TYPE_CHECKING, Any, ClassVar

from evalkeel.runners.chat_api import Body, ChatApiRunner, function_tools
from evalkeel.runners.openai_replies import ChunkStream, read_reply
from evalkeel.runners.types import Completion, Request

if TYPE_CHECKING:
    from evalkeel.runners.ollama_server import OllamaServer

_ACCOUNT_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class OpenAIRunner(ChatApiRunner):
    default_url = "https://api.openai.com/v1"
    url_variable = "OPENAI_BASE_URL"
    key_variable = "OPENAI_API_KEY"
    path = "/chat/completions"
    vendor_hosts: ClassVar[tuple[str, ...]] = ("api.openai.com",)

    _ollama: "OllamaServer | None" = None
    """Set once a reply shows that the server is Ollama."""

    def _headers(self, key: str | None) -> dict[str, str]:
        headers = super()._headers(key)
        if self._is_at_openai():
            headers |= {h: os.environ[v] for h, v in _ACCOUNT_HEADERS.items() if os.environ.get(v)}
        return headers

    def _wire_settings(self) -> Body:
        settings = super()._wire_settings()
        # OpenAI's newer models take only the new name; other servers may silently ignore it.
        if self._is_at_openai() and "max_tokens" in settings:
            settings["max_completion_tokens"] = settings.pop("max_tokens")
        return settings

    def _is_at_openai(self) -> bool:
        return self._is_at(OpenAIRunner.vendor_hosts)

    def _body(self, request: Request, settings: Body) -> Body:
        body = {"model": self.model, "messages": request.messages, **settings}
        if request.tools:
            body["tools"] = function_tools(request.tools)
        if self.stream:
            body["stream"] = True
            if "stream_options" not in self._changes:
                body.setdefault("stream_options", {"include_usage": True})
        return body

    def _read(self, raw: bytes) -> Completion:
        return read_reply(raw, self._see_fingerprint)

    def _new_stream(self) -> ChunkStream:
        return ChunkStream(self._see_fingerprint)

    def _see_fingerprint(self, fingerprint: Any) -> None:
        if fingerprint == "fp_ollama" and self._ollama is None:
            from evalkeel.runners.ollama_server import OllamaServer

            self._ollama = OllamaServer(self.model, self._endpoint, f"/v1{self.path}", self._note)

    async def complete(self, request: Request) -> Completion:
        answer = await super().complete(request)
        if self._ollama is None:
            return answer
        await self._ollama.refuse_if_cut(request, answer.usage.input_tokens)
        return await self._ollama.identified(answer)

    async def aclose(self) -> None:
        if self._ollama:
            await self._ollama.aclose()
        await super().aclose()
