"""Choose a sandbox, and run jobs in it, one to a core for the whole process."""

import asyncio
import os
import secrets
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Literal, NamedTuple

from evalkeel.base.errors import InputError
from evalkeel.evaluators.sandbox.bubblewrap import Bubblewrap
from evalkeel.evaluators.sandbox.harness import REPORT_MARK
from evalkeel.evaluators.sandbox.sandbox import Job, Sandbox, SandboxError
from evalkeel.evaluators.sandbox.wasm import Wasm

SandboxName = Literal["auto", "bubblewrap", "wasm"]


class Outcome(NamedTuple):
    failure: str | None
    """None if the tests passed."""
    output: str
    line: int = 0
    """The line of the tests at which they failed; 0 if they were not reached."""


def open_sandbox(name: SandboxName) -> Sandbox:
    """A sandbox that has just been seen to work, or an `InputError` that says what to install."""
    found = _first_that_works(name)
    if isinstance(found, str):
        raise InputError(f"unit_test runs code only in a sandbox, and none works here. {found}")
    return found


@cache
def _first_that_works(name: SandboxName) -> Sandbox | str:
    reasons = []
    for kind in (Bubblewrap, Wasm):
        if name in ("auto", kind.name):
            try:
                sandbox = kind()
                if failure := execute(sandbox, Job("")).failure:
                    raise SandboxError(f"an empty program failed: {failure}")
                return sandbox
            except SandboxError as error:
                reasons.append(f"{kind.name}: {error}")
    return "; or ".join(reasons)


def execute(sandbox: Sandbox, job: Job) -> Outcome:
    token = secrets.token_hex(16)
    ending = sandbox.run(job, token)
    output, marked, report = ending.output.rpartition(REPORT_MARK)
    if marked and report.startswith(token):
        return Outcome(None, output)
    line, _, failure = report.partition("\n")
    if marked and failure and line.isdecimal() and len(line) < 10:
        return Outcome(failure, output, int(line))
    return Outcome(ending.cause, ending.output)


async def execute_in_turn(sandbox: Sandbox, job: Job) -> Outcome:
    return await asyncio.get_running_loop().run_in_executor(_threads(), execute, sandbox, job)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), "evalkeel-sandbox")
