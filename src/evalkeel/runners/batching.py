"""Gather concurrent calls for code that is blocking and works best on many items at once."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Generic, TypeVar

from evalkeel.runners.errors import Failure, ModelError

T = TypeVar("T")
R = TypeVar("R")


class Job(Generic[T, R]):
    def __init__(self, item: T) -> None:
        self.item = item
        self.future: Future[R] = Future()

    @property
    def wanted(self) -> bool:
        """False once it is settled, or its caller has given up."""
        return not self.future.done()

    def settle(self, outcome: R | Exception) -> None:
        with suppress(InvalidStateError):  # cancelled meanwhile
            if isinstance(outcome, StopIteration):  # asyncio cannot deliver this one
                self.future.set_exception(RuntimeError("StopIteration was raised"))
            elif isinstance(outcome, Exception):
                self.future.set_exception(outcome)
            else:
                self.future.set_result(outcome)


class Inbox(Generic[T, R]):
    """The worker thread's view of the jobs that wait."""

    def __init__(self) -> None:
        self.waiting: deque[Job[T, R]] = deque()
        self._taken: list[Job[T, R]] = []

    def take(self, most: int | None = None) -> list[Job[T, R]]:
        jobs: list[Job[T, R]] = []
        while self.waiting and len(jobs) != most:
            if (job := self.waiting.popleft()).wanted:
                jobs.append(job)
        if jobs:
            self._taken = [job for job in self._taken if job.wanted] + jobs
        return jobs

    def drain(self, serve: Callable[["Inbox[T, R]"], None]) -> None:
        """Call `serve` until nothing waits. If it raises, no caller is left hanging."""
        while self.waiting:
            try:
                serve(self)
            except BaseException as error:
                outcome = error if isinstance(error, Exception) else RuntimeError(repr(error))
                for job in self._taken or self.take():
                    job.settle(outcome)
            self._taken = []


class Worker(Generic[T, R]):
    """One thread on which `serve` takes jobs at its own pace and settles them in any order.

    It is tied to no event loop, and its thread ends when it is dropped.
    """

    def __init__(self, serve: Callable[[Inbox[T, R]], None]) -> None:
        self._serve = serve
        self._inbox: Inbox[T, R] = Inbox()
        self._arriving: list[Job[T, R]] = []
        self._thread = ThreadPoolExecutor(1, "evalkeel-batch")

    async def submit(self, item: T) -> R:
        job: Job[T, R] = Job(item)
        answer = asyncio.wrap_future(job.future)
        self._arriving.append(job)
        # After this turn of the loop, so that calls which start together arrive together.
        asyncio.get_running_loop().call_soon(self._hand_over)
        return await answer

    def _hand_over(self) -> None:
        if self._arriving:
            arrived, self._arriving = self._arriving, []
            self._inbox.waiting.extend(arrived)
            self._thread.submit(self._inbox.drain, self._serve)


Work = Callable[[list[T]], Sequence[R | Exception]]


class Batcher(Worker[T, R]):
    """Turns concurrent `await submit(item)` into calls of `work` with up to `size` items.

    `work` gives one result for each item, in order; an exception among them is raised for that
    item alone. If `work` itself raises, the batch is halved until the item at fault is found.
    """

    def __init__(self, work: Work[T, R], size: int) -> None:
        super().__init__(partial(_serve_batch, work, size))


def _serve_batch(work: Work[T, R], size: int, inbox: Inbox[T, R]) -> None:
    _settle(work, inbox.take(size))


def _settle(work: Work[T, R], jobs: list[Job[T, R]]) -> None:
    if not (jobs := [job for job in jobs if job.wanted]):
        return
    results: list[R | Exception] | None
    try:
        results = list(work([job.item for job in jobs]))
    except Exception as error:
        results = [error] * len(jobs) if len(jobs) == 1 or _concerns_all(error) else None
    if results is None:
        _settle(work, jobs[: len(jobs) // 2])
        _settle(work, jobs[len(jobs) // 2 :])
    elif len(results) != len(jobs):
        raise ModelError(f"a batch of {len(jobs)} gave {len(results)} results.")
    else:
        for job, result in zip(jobs, results, strict=True):
            job.settle(result)


def _concerns_all(error: Exception) -> bool:
    if isinstance(error, ModelError):
        return error.failure is not Failure.CASE
    return isinstance(error, ConnectionError | TimeoutError)
