"""The contract for a model."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from inspect import isawaitable
from typing import Any, TypeVar

from evalkeel.base.identity import defaults_of, object_hash
from evalkeel.base.loop import block_on
from evalkeel.base.subclasses import accepted
from evalkeel.base.threads import DaemonThreads
from evalkeel.core.completion import Completion, Request
from evalkeel.runners.batching import Batcher
from evalkeel.runners.returned import as_completion

T = TypeVar("T")

_CONCURRENCY = 10
_threads = DaemonThreads(1024, "evalkeel-runner")


class ModelRunner:
    """Write `run`, or `complete` for messages, usage and finish reasons. Each gives the other.

    A runner makes one attempt per call and raises `ModelError`. Retries, pacing and deadlines
    are the caller's.
    """

    concurrency: int | None = None
    """Calls at once, if not 10 and the user does not say. Set 1 if `run` is not thread-safe."""
    batch_size: int = 32
    """The most prompts in one call of `batch_run`, where a subclass writes that."""
    address: str | None = None
    """Where it sends requests, if anywhere. It is recorded, and keeps caches apart."""
    timeout: float | None = 300.0
    """Seconds for one call, unless the user says otherwise."""

    def run(self, prompt: str, **kwargs: Any) -> str:
        """The answer to one prompt. A richer case also brings `messages` and `tools`."""
        return self._ask([prompt])[0]

    def batch_run(self, prompts: Sequence[str]) -> list[str]:
        if not self._writes("run"):
            return self._ask(prompts)
        return [self.run(prompt) for prompt in prompts]

    async def complete(self, request: Request) -> Completion:
        extras: dict[str, Any] = {"messages": request.messages} if len(request.messages) > 1 else {}
        if request.tools:
            extras["tools"] = list(request.tools)
        if self._writes("batch_run") and not (extras and self._writes("run")):
            return as_completion(await self._batcher.submit(request.text))
        extras = accepted(self.run, extras) if extras else extras
        answer = await self._in_thread(partial(self.run, request.text, **extras))
        return as_completion(await answer if isawaitable(answer) else answer)

    def default_concurrency(self) -> int:
        if self.concurrency is not None:
            return self.concurrency
        return 2 * self.batch_size if self._writes("batch_run") else _CONCURRENCY

    def prepare(self) -> None:
        """Raise `InputError` if no call could work. It must make no paid call."""

    async def aclose(self) -> None:
        """Release what is tied to the event loop. The runner may be used again afterwards."""

    def describe(self) -> dict[str, Any]:
        """The settings that shape the answers, as sent. They are recorded and hashed."""
        return {"code": self._code_hash({})}

    def notes(self) -> list[str]:
        """What the record should say about the calls so far, such as a dropped setting."""
        return []

    def _code_hash(self, replaced: Mapping[str, Any] | None) -> str:
        """Of its source and options, with some replaced. With None, of its source alone."""
        original = self._original()
        return object_hash(original, defaults_of(original) if replaced is None else replaced)

    def _original(self) -> object:
        """The user's own object, where this one wraps it."""
        return self

    def _writes(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(ModelRunner, method)

    async def _in_thread(self, call: Callable[[], T]) -> T:
        return await asyncio.wrap_future(_threads.submit(call))

    @cached_property
    def _batcher(self) -> Batcher[str, str]:
        return Batcher(self.batch_run, self.batch_size)

    def _ask(self, prompts: Sequence[str]) -> list[str]:
        from evalkeel.runners.client.client import ModelClient

        async def ask_all() -> list[str]:
            client = ModelClient.around(self)
            try:
                answers = await asyncio.gather(*(client.complete(Request.of(p)) for p in prompts))
            finally:
                await self.aclose()
            return [answer.text for answer in answers]

        return block_on(ask_all())
