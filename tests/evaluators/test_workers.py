import asyncio
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from evalkeel.evaluators.base import EvaluatorError
from evalkeel.evaluators.workers import call_in_process, in_process


def has_ended(pid):
    for _ in range(200):
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
        if state.strip()[:1] in (b"", b"Z"):
            return True
        time.sleep(0.05)
    return False


def test_a_worker_is_another_process_and_is_used_again():
    assert os.getpid() != call_in_process(os.getpid) == asyncio.run(in_process(os.getpid))


def test_an_exception_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        call_in_process(lambda: 1 / 0)


def test_a_hang_or_a_crash_fails_its_own_job_alone():
    async def jobs():
        return await asyncio.gather(
            in_process(pow, 9, 9**9, seconds=0.3),  # holds the GIL throughout
            in_process(os._exit, 1),
            *(in_process(abs, -n) for n in range(6)),
            return_exceptions=True,
        )

    hung, crashed, *results = asyncio.run(jobs())
    assert isinstance(hung, EvaluatorError) and "more than 0.3 seconds" in str(hung)
    assert isinstance(crashed, EvaluatorError) and "died" in str(crashed)
    assert results == list(range(6))


def test_cancelling_ends_the_work(tmp_path):
    pid_file = tmp_path / "pid"

    def work():
        Path(f"{pid_file}.new").write_text(str(os.getpid()))
        Path(f"{pid_file}.new").rename(pid_file)
        time.sleep(60)

    async def cancelled():
        job = asyncio.ensure_future(in_process(work))
        while not (pid_file.exists() or job.done()):
            await asyncio.sleep(0.02)
        job.cancel()
        await asyncio.wait([job])

    asyncio.run(cancelled())
    assert has_ended(int(pid_file.read_text()))


@pytest.mark.parametrize("ending", ["pass", f"os.kill(os.getpid(), {int(signal.SIGTERM)})"])
def test_no_worker_outlives_the_program(ending):
    program = (
        "import os; from evalkeel.evaluators.workers import call_in_process\n"
        f"call_in_process(print, 'noise'); print(call_in_process(os.getpid), flush=True); {ending}"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert has_ended(int(done.stdout))


def test_a_command_that_used_workers_ends_quietly(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"prompt": "?", "reference": "2x+1", "response": "1+2x"}')
    command = [sys.executable, "-m", "evalkeel", "score", "a.jsonl", "--min-accuracy", "1"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0
    assert "Traceback" not in done.stderr and "leaked" not in done.stderr
