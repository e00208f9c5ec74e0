"""Run CPU-bound work in other processes, with a time limit that holds whatever the work does."""

import asyncio
import atexit
import contextlib
import faulthandler
import importlib
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, ThreadPoolExecutor
from functools import cache
from typing import Any, Generic, TypeVar

from evalkeel.evaluators.base import EvaluatorError

T = TypeVar("T")

DEFAULT_SECONDS = 60.0
_PARENT_CHECK_SECONDS = 0.5


async def in_process(
    function: Callable[..., T],
    *args: Any,
    seconds: float = DEFAULT_SECONDS,
    imports: Sequence[str] = (),
) -> T:
    """`function(*args)` in a worker. A time-out or a crash raises `EvaluatorError`.

    The clock starts when a worker is free and has imported the modules in `imports`.
    """
    job = _Job(function, args, seconds, imports)
    try:
        return await asyncio.wrap_future(_dispatchers().submit(job.run))
    except asyncio.CancelledError:
        job.cancel()
        raise


def call_in_process(
    function: Callable[..., T],
    *args: Any,
    seconds: float = DEFAULT_SECONDS,
    imports: Sequence[str] = (),
) -> T:
    """`in_process`, for a caller that cannot await."""
    return _dispatchers().submit(_Job(function, args, seconds, imports).run).result()


class _Worker:
    """One process in a pool of its own, since a pool that loses a process fails all its jobs."""

    def __init__(self) -> None:
        from loky import ProcessPoolExecutor

        self.pool = ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),))
        self.pid: int = self.pool.submit(os.getpid).result()

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))


# The worker used last is used next, so that work done one job at a time starts one process.
_idle: list[_Worker] = []


@cache
def _dispatchers() -> ThreadPoolExecutor:
    """A thread for each core. Each waits on one worker at a time, whatever loop asked."""
    from loky import cpu_count

    atexit.register(_idle.clear)  # a pool that outlives loky's own module prints a traceback
    return ThreadPoolExecutor(cpu_count(), "evalkeel-worker")


class _Job(Generic[T]):
    def __init__(
        self,
        function: Callable[..., T],
        args: Sequence[Any],
        seconds: float,
        imports: Sequence[str],
    ) -> None:
        self._call = (function, args, seconds, imports)
        self._seconds = seconds
        self._lock = threading.Lock()
        self._worker: _Worker | None = None
        self._cancelled = False

    def run(self) -> T:
        worker = _free_worker()
        started = time.monotonic()
        try:
            with self._lock:
                if self._cancelled:
                    raise CancelledError
                self._worker = worker
            result: T = worker.pool.submit(_within_limit, *self._call).result()
        except BrokenExecutor:
            if time.monotonic() - started < self._seconds:
                raise EvaluatorError("the process that was scoring the answer died.") from None
            raise EvaluatorError(f"scoring took more than {self._seconds:g} seconds.") from None
        finally:
            with self._lock:
                self._worker = None
                if not self._cancelled:
                    _idle.append(worker)
        return result

    def cancel(self) -> None:
        with self._lock:
            self._cancelled = True
            if self._worker:
                self._worker.kill()


def _free_worker() -> _Worker:
    """An idle worker that is still alive, or a new one."""
    while True:
        try:
            worker = _idle.pop()
        except IndexError:
            return _Worker()
        with contextlib.suppress(BrokenExecutor):
            worker.pool.submit(os.getpid).result()
            return worker


def _serve(parent: int) -> None:
    # Ctrl-C reaches the whole process group, and the parent decides what it means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # what user code prints must not land in the output of --json
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    while os.name != "posix" or os.getppid() == parent:
        time.sleep(_PARENT_CHECK_SECONDS)
    os._exit(1)


def _within_limit(
    function: Callable[..., T], args: Sequence[Any], seconds: float, imports: Sequence[str]
) -> T:
    for module in imports:
        importlib.import_module(module)
    # This watchdog is a C thread, so it also ends a computation that never releases the GIL.
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
        try:
            return function(*args)
        finally:
            faulthandler.cancel_dump_traceback_later()
