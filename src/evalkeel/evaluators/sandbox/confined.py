"""Runs first inside bubblewrap: sets the limits, then starts the harness. See `harness`."""

import _signal  # type: ignore[import-not-found]
import _thread
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


# The usual 8 MB would let a few dozen threads use up the memory limit.
_THREAD_STACK_BYTES = 2 << 20
# Compiled libraries reserve far more addresses than they use.
_PACKAGE_BYTES = 512 << 20


def start(
    run: "Callable[..., None]",
    job: "dict[str, Any]",
    packages: list[str],
    token_pipe: int,
    ready: bytes,
) -> None:
    import resource  # Windows has none.

    # Before the limits, so that a slow or broken package is not held against the code.
    for name in packages:
        __import__(name)
    _thread.stack_size(_THREAD_STACK_BYTES)
    for limit, value in (
        (resource.RLIMIT_CPU, int(sum(os.times()[:2]) + job["timeout"]) + 2),
        (resource.RLIMIT_AS, job["memory_bytes"] + (_PACKAGE_BYTES if packages else 0)),
        (resource.RLIMIT_FSIZE, job["output_bytes"]),
        (resource.RLIMIT_NPROC, 256),
        (resource.RLIMIT_NOFILE, 64),
        (resource.RLIMIT_CORE, 0),
    ):
        resource.setrlimit(limit, (value, value))
    # The timer is exact, but code can cancel it; it cannot raise the limit above.
    _signal.setitimer(_signal.ITIMER_PROF, job["timeout"])
    _signal.signal(_signal.SIGXFSZ, _signal.SIG_DFL)
    os.environ.clear()
    os.putenv("OMP_NUM_THREADS", "1")  # For libraries that a package loads later.
    os.ftruncate(0, 0)
    # From here on the code cannot write to standard error, so it cannot pose as a broken sandbox.
    os.write(2, ready)
    os.dup2(1, 2)
    output, write, leave, printed = os.dup(1), os.write, os._exit, sys.stdout

    def send(report: str) -> None:
        try:
            printed.flush()
        finally:
            write(output, report.encode(errors="replace"))
            leave(0)  # Before any exit handler or thread of the code's can add to the report.

    run(job, lambda: os.read(token_pipe, 64).decode(), send)
