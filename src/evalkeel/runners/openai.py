"""Any server that speaks OpenAI's chat completions."""

from dataclasses import dataclass
from typing import Any

import aiohttp
import msgspec

from evalkeel.runners.base import ModelRunner
from evalkeel.runners.types import Completion, Failure, ModelError, Request, Usage


@dataclass(eq=False)
class OpenAIRunner(ModelRunner):
    model: str
    base_url: str = "https://api.openai.com/v1"
    temperature: float | None = 0.0

    def __post_init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None

    def describe(self) -> dict[str, Any]:
        return {"temperature": self.temperature}

    async def complete(self, request: Request) -> Completion:
        self._session = self._session or aiohttp.ClientSession()
        body = {"model": self.model, "messages": request.messages, **self.describe()}
        async with self._session.post(f"{self.base_url}/chat/completions", json=body) as response:
            if response.status != 200:
                raise ModelError(f"HTTP {response.status}", Failure.PASSING)
            reply = msgspec.json.decode(await response.read())
        usage = reply["usage"]
        return Completion(
            reply["choices"][0]["message"]["content"],
            usage=Usage(usage["prompt_tokens"], usage["completion_tokens"]),
            served_model=reply["model"],
        )

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None
