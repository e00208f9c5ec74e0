"""What every sandbox takes and gives."""

from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol

OUTPUT_BYTES = 16 << 20
READY = b"ready"
"""A sandbox says this once it is set up, before the code runs."""
OUT_OF_TIME = "the code went over the time limit"
TOO_MUCH_OUTPUT = f"the code wrote more than {OUTPUT_BYTES >> 20} MB"
EXITED = "the code exited before the tests had finished"


class Section(NamedTuple):
    """A part of the tests that is a module of its own, so that test names may repeat."""

    source: str
    helpers: tuple[str, ...] = ()
    """Functions that are named like tests, but which `source` calls."""


class Job(NamedTuple):
    program: str
    tests: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Sections, as plain tuples."""
    support: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    function: str | None = None
    timeout: float = 10.0
    memory_bytes: int = 512 << 20
    imports: tuple[str, ...] = ()
    """What the code and the tests import. `modules` is the tests' part."""
    framework: str | None = None
    """`unittest` or `pytest`. With neither, the test functions are simply called."""
    framework_source: str = ""
    checks_itself: bool = True
    """Whether the sections assert as they run, and so need no collected test to pass."""
    candidate_names: tuple[str, ...] = ()
    trusts_mocks: bool = False
    """Whether an object of `unittest.mock` can only have come from the tests."""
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


@cache
def source_of(module: str) -> str:
    return Path(__file__).with_name(f"{module}.py").read_text("utf-8")
