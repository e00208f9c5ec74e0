"""The contract for a model."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any

from evalkeel.base.identity import object_hash
from evalkeel.base.loop import block_on
from evalkeel.runners.types import Completion, ModelError, Request

_MOST_THREADS = 1024


class ModelRunner:
    """Write `run`, or `complete` for messages, usage and finish reasons. Each gives the other.

    A runner makes one attempt per call and raises `ModelError`. Retries, pacing and deadlines
    are the caller's.
    """

    concurrency: int = 10
    """Calls at once, unless the user says otherwise. Set 1 if `run` is not thread-safe."""
    timeout: float | None = 300.0
    """Seconds for one call, unless the user says otherwise."""

    def run(self, prompt: str, **kwargs: Any) -> str:
        """The answer to one prompt. A richer case also brings `messages` and `tools`."""
        return self._ask([prompt])[0]

    def batch_run(self, prompts: Sequence[str]) -> list[str]:
        if type(self).run is ModelRunner.run:
            return self._ask(prompts)
        return [self.run(prompt) for prompt in prompts]

    async def complete(self, request: Request) -> Completion:
        extras: dict[str, Any] = {"messages": request.messages} if len(request.messages) > 1 else {}
        if request.tools:
            extras["tools"] = list(request.tools)
        call = partial(self.run, request.text, **extras)
        text = await asyncio.get_running_loop().run_in_executor(self._threads, call)
        if not isinstance(text, str):
            raise ModelError(f"{type(self).__name__}.run gave {type(text).__name__}, not str.")
        # Half of a surrogate pair cannot be stored.
        return Completion(text.encode(errors="replace").decode())

    def prepare(self) -> None:
        """Raise `InputError` if no call could work. It must make no paid call."""

    async def aclose(self) -> None:
        """Release what is tied to the event loop. The runner may be used again afterwards."""

    def describe(self) -> dict[str, Any]:
        """The settings that shape the answers, as sent. They are recorded and hashed."""
        return {"code": object_hash(self)}

    def notes(self) -> list[str]:
        """What the record should say about the calls so far, such as a dropped setting."""
        return []

    @cached_property
    def _threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(_MOST_THREADS, "evalkeel-runner")

    def _ask(self, prompts: Sequence[str]) -> list[str]:
        from evalkeel.runners.client import ModelClient

        async def ask_all() -> list[str]:
            client = ModelClient.around(self)
            try:
                answers = await asyncio.gather(*(client.complete(Request.of(p)) for p in prompts))
            finally:
                await self.aclose()
            return [answer.text for answer in answers]

        return block_on(ask_all())
