"""What every sandbox takes and gives."""

from pathlib import Path
from typing import NamedTuple, Protocol

OUTPUT_BYTES = 16 << 20
READY = b"ready"
"""A sandbox says this once it is set up, before the code runs."""
OUT_OF_TIME = "the code went over the time limit"
TOO_MUCH_OUTPUT = f"the code wrote more than {OUTPUT_BYTES >> 20} MB"
EXITED = "the code exited before the tests had finished"


class Job(NamedTuple):
    program: str
    tests: str
    support: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    function: str | None = None
    timeout: float = 10.0
    memory_bytes: int = 512 << 20
    imports: tuple[str, ...] = ()
    """What the code and the tests import. `modules` is the tests' part."""
    examples_may_fail: bool = False
    output_bytes: int = OUTPUT_BYTES


class Ending(NamedTuple):
    output: str
    """What the code printed, and after it the harness's report if it got that far."""
    cause: str = EXITED
    """Why there is no report, if there is none."""


class SandboxError(Exception):
    """The sandbox itself failed, which says nothing about the code."""


class Sandbox(Protocol):
    name: str

    def lends(self, module: str) -> bool:
        """Whether code can import this package, which is not in the standard library."""

    def run(self, job: Job, token: str) -> Ending:
        """Blocks until the job ends. It may be called from several threads."""


def source_of(module: str) -> str:
    return Path(__file__).with_name(f"{module}.py").read_text("utf-8")
