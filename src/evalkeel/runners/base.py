"""The class that users subclass: it adapts the blocking `run` and `batch_run` to `complete`."""

import asyncio
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from inspect import isawaitable, signature
from typing import Any, TypeVar

from evalkeel.base.loop import block_on
from evalkeel.base.subclasses import accepted
from evalkeel.base.threads import DaemonThreads
from evalkeel.core.completion import Completion, Request
from evalkeel.runners.batching import Batcher
from evalkeel.runners.client.client import ModelClient
from evalkeel.runners.client.description import spec_of
from evalkeel.runners.contract import Runner
from evalkeel.runners.returned import as_completion

T = TypeVar("T")

_threads = DaemonThreads(1024, "evalkeel-runner")


class ModelRunner(Runner):
    """Write `run`, or `complete` for messages, usage and finish reasons. Each gives the other."""

    batch_size: int = 32
    """The most prompts in one call of `batch_run`, where a subclass writes that."""

    def run(self, prompt: str, **kwargs: Any) -> str:
        """The answer to one prompt. A richer case also brings `messages` and `tools`.

        `images`, a list of data: URLs, come only where `run` names that parameter.
        """
        return block_on(self._ask([prompt]))[0]

    def batch_run(self, prompts: Sequence[str]) -> list[str]:
        if self._overrides("run"):
            return [self.run(prompt) for prompt in prompts]
        return block_on(self._ask(prompts))

    async def complete(self, request: Request) -> Completion:
        extras: dict[str, Any] = {"messages": request.messages} if len(request.messages) > 1 else {}
        if request.tools:
            extras["tools"] = list(request.tools)
        if request.images:
            extras["images"] = request.images
        if self._overrides("batch_run") and not (extras and self._overrides("run")):
            return as_completion(await self._batcher.submit(request.text))
        extras = accepted(self.run, extras) if extras else extras
        answer = await self._in_thread(partial(self.run, request.text, **extras))
        return as_completion(await answer if isawaitable(answer) else answer)

    def why_no_images(self) -> str | None:
        if self._overrides("complete"):
            return super().why_no_images()
        is_named = self.takes_images or "images" in signature(self.run).parameters
        if is_named and self._overrides("run") and accepted(self.run, {"images": ()}):
            return None
        return "Give its 'run' a parameter images=(), which gets a list of data: URLs."

    def default_concurrency(self) -> int:
        if self.concurrency is None and self._overrides("batch_run"):
            return 2 * self.batch_size
        return super().default_concurrency()

    def _overrides(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(ModelRunner, method)

    async def _in_thread(self, call: Callable[[], T]) -> T:
        return await asyncio.wrap_future(_threads.submit(call))

    @cached_property
    def _batcher(self) -> Batcher[str, str]:
        return Batcher(self.batch_run, self.batch_size)

    async def _ask(self, prompts: Sequence[str]) -> list[str]:
        """The answers through a client, with its retries."""
        self.prepare()
        client = ModelClient(self, spec_of(self))
        try:
            answers = await asyncio.gather(*(client.complete(Request.of(p)) for p in prompts))
        finally:
            await self.aclose()
        return [answer.text for answer in answers]
