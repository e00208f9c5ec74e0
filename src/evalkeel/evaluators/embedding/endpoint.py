"""Any server that speaks OpenAI's embeddings API."""

import asyncio
from functools import reduce
from operator import add

import msgspec

from evalkeel.base.errors import InputError
from evalkeel.base.redaction import expand_variables
from evalkeel.base.validation import build
from evalkeel.core.completion import Completion, Request, Usage
from evalkeel.evaluators.embedding.chunks import Vector, pooled, split_to_fit
from evalkeel.runners.client.cost import estimate_tokens
from evalkeel.runners.errors import Failure, ModelError
from evalkeel.runners.http.runner import token_count
from evalkeel.runners.http.transport import decode_reply, unusable_reply
from evalkeel.runners.pool import ModelPool
from evalkeel.runners.providers.chat_api import Body
from evalkeel.runners.providers.openai import OpenAIRunner

# Answers arrive one by one, so the first waits this long for company.
_GATHER_S = 0.02

_Waiting = list[tuple[str, "asyncio.Future[list[float]]"]]


class _Item(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _Reply(msgspec.Struct):
    data: list[_Item]
    usage: dict[str, object] | None = None


class EmbeddingsRunner(OpenAIRunner):
    """Embeds each message, and answers with the vectors as JSON.

    As a runner it gets the keys, retries, pacing and budget that models have.
    """

    path = "/embeddings"

    def _wire_settings(self) -> Body:
        return {}

    async def complete(self, request: Request) -> Completion:
        texts = [message["content"] for message in request.messages]
        body = {"model": self.model, "input": texts, **self.extra_body}
        raw = await self._endpoint.post(msgspec.json.encode(body))
        reply = decode_reply(raw, _Reply)
        vectors = [item.embedding for item in sorted(reply.data, key=lambda item: item.index)]
        if len(vectors) != len(texts):
            raise unusable_reply(raw)
        usage = Usage(token_count((reply.usage or {}).get("prompt_tokens")), 0)
        return Completion(msgspec.json.encode(vectors).decode(), usage=usage)


class EndpointEncoder:
    def __init__(self, name: str, models: ModelPool, batch_size: int, chunk_tokens: int) -> None:
        # The address and the key come from the settings or the environment, never from a suite.
        spec = models.settings.judge_spec(name)
        if spec.provider != "openai":
            raise InputError(
                f"'{name}' is not an embeddings endpoint. Write openai:MODEL; for another "
                "service, give that a name and a base_url under 'models' in evalkeel.yaml."
            )
        options = {"model": spec.model_id, "base_url": spec.base_url, **spec.options}
        runner = build(EmbeddingsRunner, expand_variables(options), f"model '{spec.label}'")
        self.client = models.adopt(runner, spec)
        self._batch_size = batch_size
        self._chunk_tokens = chunk_tokens
        self._waiting: _Waiting = []
        self._sending: set[asyncio.Task[None]] = set()
        self._usages: list[Usage] = []

    async def embed(self, text: str) -> Vector:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_later(_GATHER_S, self._send_waiting)
        parts = split_to_fit(text, estimate_tokens, self._chunk_tokens)
        mine: _Waiting = [(part, loop.create_future()) for part in parts]
        self._waiting += mine
        return pooled(await asyncio.gather(*(vector for _, vector in mine)), parts)

    def take_usage(self) -> Usage | None:
        """What was used since the last call. A batch is billed as one, so one row reports it."""
        usages, self._usages = self._usages, []
        return reduce(add, usages) if usages else None

    def _send_waiting(self) -> None:
        waiting, self._waiting = self._waiting, []
        for start in range(0, len(waiting), self._batch_size):
            task = asyncio.create_task(self._send(waiting[start : start + self._batch_size]))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)

    async def _send(self, batch: _Waiting) -> None:
        if not (batch := [(text, future) for text, future in batch if not future.done()]):
            return
        try:
            reply = await self.client.complete(
                Request([{"role": "user", "content": text} for text, _ in batch])
            )
            self._usages.append(reply.usage)
            vectors = msgspec.json.decode(reply.text)
        except ModelError as error:
            if error.failure is Failure.CASE and len(batch) > 1:
                # One text may be at fault, or the service may take fewer at once.
                half = len(batch) // 2
                await asyncio.gather(self._send(batch[:half]), self._send(batch[half:]))
            else:
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
            return
        for (_, future), vector in zip(batch, vectors, strict=True):
            if not future.done():
                future.set_result(vector)
