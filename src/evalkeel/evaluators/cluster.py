"""Score on the workers of a Dask cluster, in batches that outweigh a task's overhead."""

import asyncio
from collections import deque
from functools import partial
from time import perf_counter
from typing import NamedTuple

from msgspec.structs import replace

from evalkeel.base.redaction import describe_error, mask, remember_key_variables
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion
from evalkeel.core.score import Verdict
from evalkeel.evaluators.base import EvaluatorError
from evalkeel.evaluators.metrics import MetricSet
from evalkeel.evaluators.scoring import Scoring
from evalkeel.runners.cluster.client import Cluster
from evalkeel.runners.cluster.worker import WorkerObject, wait_for
from evalkeel.runners.errors import ModelError
from evalkeel.runners.pool import ModelPool
from evalkeel.settings.project import Settings

_SECONDS_PER_BATCH = 0.25
# A second batch for each thread is on its way while the first is scored.
_BATCHES_PER_THREAD = 2

Item = tuple[str, EvalSample, Completion]
"""The name of a metric, and what it is to score."""


class _Scored(NamedTuple):
    outcomes: list[Verdict | Exception]
    seconds: float


class RemoteScoring:
    def __init__(self, cluster: Cluster, scoring: Scoring, settings: Settings) -> None:
        self._cluster = cluster
        self._remote = cluster.on_workers(
            partial(_scoring, scoring.chosen, Settings(models=settings.models))
        )
        self._waiting: deque[tuple[Item, asyncio.Future[Verdict]]] = deque()
        self._senders: set[asyncio.Task[None]] = set()
        self._batch_size = 1

    async def verdict(self, metric: str, case: EvalSample, answer: Completion) -> Verdict:
        future: asyncio.Future[Verdict] = asyncio.get_running_loop().create_future()
        self._waiting.append(((metric, case, answer), future))
        self._senders = {sender for sender in self._senders if not sender.done()}
        if len(self._senders) < self._cluster.threads * _BATCHES_PER_THREAD:
            self._senders.add(asyncio.create_task(self._send()))
        return await future

    async def _send(self) -> None:
        while self._waiting:
            fair_share = -(-len(self._waiting) // len(self._senders))
            batch = [self._waiting.popleft() for _ in range(min(self._batch_size, fair_share))]
            outcomes = await self._score([item for item, _ in batch])
            for (_, future), outcome in zip(batch, outcomes, strict=True):
                if future.done():
                    continue
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)

    async def _score(self, items: list[Item]) -> list[Verdict | Exception]:
        try:
            scored: _Scored = await self._cluster.call(_score_batch, self._remote, items)
        except (ModelError, EvaluatorError) as error:
            return [error] * len(items)
        self._batch_size = max(1, int(_SECONDS_PER_BATCH * len(items) / scored.seconds))
        return scored.outcomes

    def cancel(self) -> None:
        for sender in self._senders:
            sender.cancel()


def _scoring(chosen: MetricSet, settings: Settings) -> Scoring:
    remember_key_variables()
    return Scoring(ModelPool(settings), chosen, spread=False)  # Dask decides on the cores


def _score_batch(remote: WorkerObject[Scoring], items: list[Item]) -> _Scored | Exception:
    async def one(
        scoring: Scoring, name: str, case: EvalSample, answer: Completion
    ) -> Verdict | Exception:
        try:
            verdict = await scoring.scorer(name, case).verdict(case, answer)
        except (ModelError, EvaluatorError) as error:
            if isinstance(error, EvaluatorError):
                error.detail = mask(error.detail)
            return error.with_traceback(None)
        # Only this worker may know its own keys.
        return replace(verdict, extracted=mask(verdict.extracted), detail=mask(verdict.detail))

    async def each(scoring: Scoring) -> list[Verdict | Exception]:
        return await asyncio.gather(*(one(scoring, *item) for item in items))

    try:
        scoring = remote.get()
        started = perf_counter()
        return _Scored(wait_for(each(scoring)), perf_counter() - started)
    except Exception as error:
        return EvaluatorError(f"on a worker: {describe_error(error)}")
