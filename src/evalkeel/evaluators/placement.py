"""Where a user's `Evaluator.score` runs.

It starts on one thread, which asks nothing of it. Once it has proved slow, and has not changed
its own attributes, it moves: to processes if it computes, and to several threads if it waits.
"""

import asyncio
from collections.abc import Callable
from functools import lru_cache
from time import perf_counter, thread_time

from evalkeel.base.threads import DaemonThreads
from evalkeel.evaluators.base import Evaluator, Verdict, score_case
from evalkeel.runners.types import Completion
from evalkeel.suite.case import EvalSample

_TRIAL_SECONDS = 0.3
_TRIAL_CALLS = 3
# Below this, handing a call over costs as much as making it.
_SLOW_CALL_SECONDS = 0.002
_LONGEST_CALL_SECONDS = 3600
_COMPUTING_SHARE = 0.2
_THREADS = 10
_LARGEST_PICKLE = 1 << 20


class Placement:
    def __init__(self, evaluator: Evaluator, *, may_move: bool) -> None:
        self._evaluator = evaluator
        self._pickle = _pickled(evaluator) if may_move and evaluator.parallel else None
        self._on_trial = self._pickle is not None
        self._turn = asyncio.Lock()
        self._threads = DaemonThreads(_THREADS, "evalkeel-evaluator")
        self._moved: Callable[[EvalSample, str], asyncio.Future[float]] | None = None
        self._calls = 0
        self._seconds = self._cpu_seconds = 0.0

    async def evaluate(self, case: EvalSample, answer: Completion) -> Verdict:
        if self._moved is None:
            async with self._turn:
                if self._moved is None:
                    try:
                        return Verdict(await self._in_thread(case, answer.text))
                    finally:
                        self._consider_moving()
        return Verdict(await self._moved(case, answer.text))

    def _in_thread(self, case: EvalSample, text: str) -> asyncio.Future[float]:
        return asyncio.wrap_future(self._threads.submit(self._timed, case, text))

    def _timed(self, case: EvalSample, text: str) -> float:
        started, cpu_started = perf_counter(), thread_time()
        try:
            return score_case(self._evaluator, case, text)
        finally:
            self._calls += 1
            if self._calls > 1:  # the first may import or load
                self._seconds += perf_counter() - started
                self._cpu_seconds += thread_time() - cpu_started

    def _in_process(self, case: EvalSample, text: str) -> asyncio.Future[float]:
        from evalkeel.evaluators.workers import in_process

        call = in_process(_score_pickled, self._pickle, case, text, seconds=_LONGEST_CALL_SECONDS)
        return asyncio.ensure_future(call)

    def _consider_moving(self) -> None:
        if not self._on_trial or self._seconds < _TRIAL_SECONDS or self._calls < _TRIAL_CALLS:
            return
        self._on_trial = False
        slow = self._seconds / self._calls >= _SLOW_CALL_SECONDS
        if slow and _pickled(self._evaluator) == self._pickle:
            computes = self._cpu_seconds >= _COMPUTING_SHARE * self._seconds
            self._moved = self._in_process if computes else self._in_thread


class _Bounded(bytearray):
    def write(self, data: bytes) -> None:
        if len(self) + memoryview(data).nbytes > _LARGEST_PICKLE:
            raise OverflowError
        self.extend(data)


def _pickled(evaluator: Evaluator) -> bytes | None:
    """None for one that holds a connection, a lock or a whole model."""
    import cloudpickle

    file = _Bounded()
    try:
        cloudpickle.dump(evaluator, file)
    except Exception:
        return None
    return bytes(file)


@lru_cache(maxsize=8)
def _unpickled(pickle: bytes) -> Evaluator:
    import cloudpickle

    evaluator: Evaluator = cloudpickle.loads(pickle)
    return evaluator


def _score_pickled(pickle: bytes, case: EvalSample, text: str) -> float:
    return score_case(_unpickled(pickle), case, text)
