"""Run a user's `Evaluator.score` on one thread, on several, or in processes.

It starts on one thread, which is safe for any code. Once it has proved slow, and has changed
neither its attributes nor its globals, it moves: to processes if it computes, else to threads.
"""

import asyncio
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from time import perf_counter, thread_time
from typing import NamedTuple

from evalkeel.base.threads import DaemonThreads
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion
from evalkeel.core.score import Verdict
from evalkeel.evaluators.base import Evaluator, score_case
from evalkeel.evaluators.workers import in_process

_TRIAL_SECONDS = 0.3
_TRIAL_CALLS = 3
# Below this, handing a call over costs as much as making it.
_SLOW_CALL_SECONDS = 0.002
_LONGEST_CALL_SECONDS = 3600
_COMPUTING_SHARE = 0.2
_THREADS = 10
_LARGEST_PICKLE = 1 << 20


class ScoreExecutor:
    def __init__(self, evaluator: Evaluator, *, may_move: bool) -> None:
        self._evaluator = evaluator
        pickle = _pickled(evaluator) if may_move and evaluator.parallel else None
        self._setup = _WorkerSetup(pickle, Path.cwd(), tuple(sys.path))
        self._measuring = pickle is not None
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
                        await self._consider_moving()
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
        call = in_process(_score_in_worker, self._setup, case, text, seconds=_LONGEST_CALL_SECONDS)
        return asyncio.ensure_future(call)

    async def _consider_moving(self) -> None:
        if not self._measuring or self._seconds < _TRIAL_SECONDS or self._calls < _TRIAL_CALLS:
            return
        self._measuring = False
        slow = self._seconds / self._calls >= _SLOW_CALL_SECONDS
        if not slow or _pickled(self._evaluator) != self._setup.pickle:
            return
        if self._cpu_seconds < _COMPUTING_SHARE * self._seconds:
            self._moved = self._in_thread
            return
        with suppress(Exception):  # one that cannot be built there stays here
            await in_process(_try_to_build, self._setup)
            self._moved = self._in_process


class _WorkerSetup(NamedTuple):
    """An evaluator, and the surroundings that a worker process must share with this one."""

    pickle: bytes | None
    folder: Path
    import_path: tuple[str, ...]


class _LimitedBuffer(bytearray):
    def write(self, data: bytes) -> None:
        if len(self) + memoryview(data).nbytes > _LARGEST_PICKLE:
            raise OverflowError
        self.extend(data)


def _pickled(evaluator: Evaluator) -> bytes | None:
    """With its code and the globals that it uses. None if it holds a lock or a whole model."""
    import cloudpickle

    file = _LimitedBuffer()
    with ExitStack() as undo:
        try:
            if not (module := type(evaluator).__module__).startswith("evalkeel."):
                cloudpickle.register_pickle_by_value(sys.modules[module])
                undo.callback(cloudpickle.unregister_pickle_by_value, sys.modules[module])
            cloudpickle.dump(evaluator, file)
        except Exception:
            return None
    return bytes(file)


@lru_cache(maxsize=1)
def _built(setup: _WorkerSetup) -> Evaluator:
    import cloudpickle

    os.chdir(setup.folder)
    sys.path[:] = setup.import_path
    evaluator: Evaluator = cloudpickle.loads(setup.pickle)
    return evaluator


def _try_to_build(setup: _WorkerSetup) -> None:
    _built(setup)


def _score_in_worker(setup: _WorkerSetup, case: EvalSample, text: str) -> float:
    return score_case(_built(setup), case, text)
