"""Time evalkeel and its peers side by side, as whole processes with their defaults.

benchmarks/peers/install.sh FOLDER
python -m benchmarks.peers FOLDER [--work NAME ...] [--tool NAME ...]
"""

import argparse
import resource
from collections.abc import Iterator
from pathlib import Path
from statistics import median_low
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.measuring import Measured, measure, print_table, write_jsonl
from benchmarks.peers.tools import QUIET, Tool, leave_only_loopback, tools
from benchmarks.stand_in import calls_since_last_asked, prompt, serving

_TRIES = 5
# A slower tool is timed once: noise is then small beside its figure.
_SECONDS_FOR_TRIES = 20


class Work(NamedTuple):
    title: str
    cases: int
    server: tuple[object, ...] = ()
    limit_s: float = 60


WORK = {
    "throughput": Work("10,000 cases, no latency", 10_000, limit_s=300),
    "one": Work("one case", 1),
    "throttled": Work(
        "400 cases, 200 ms, 429 above 16 in flight (ideal: 5 s)",
        400,
        ("--latency", 0.2, "--capacity", 16),
    ),
    "flaky": Work("1,000 cases, 10% get a passing 500 or 429", 1000, ("--flaky", 0.1)),
    "broken": Work("200 cases, a quarter always get 500", 200, ("--broken", 4)),
}


def attempt(tool: Tool, work: Work, url: str, home: str) -> tuple[Measured, int | None, int]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        cases = (
            {"id": f"c{n}", "prompt": prompt(n), "reference": str(n)} for n in range(work.cases)
        )
        write_jsonl(folder / "suite.jsonl", cases)
        # Answers must not come from a cache that an earlier try filled.
        fresh = {"HOME": home, "PROMPTFOO_CACHE_PATH": f"{name}/cache"}
        measured = measure(tool.command(folder, url, 64), folder, QUIET | fresh, work.limit_s)
        try:
            right = tool.right(folder)
        except (OSError, StopIteration):
            right = None
        return measured, right, calls_since_last_asked(url)


def compare(work: Work, chosen: list[Tool], home: str) -> Iterator[list[object]]:
    ours = None
    for tool in chosen:
        with serving(*work.server) as url:
            tries = [attempt(tool, work, url, home)]
            while len(tries) < _TRIES and sum(t[0].seconds for t in tries) < _SECONDS_FOR_TRIES:
                tries.append(attempt(tool, work, url, home))
        middle = median_low(t[0].seconds for t in tries)
        measured, right, calls = next(t for t in tries if t[0].seconds == middle)
        ours = ours or middle
        # A child's peak memory starts from its parent's.
        own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        yield [
            tool.name,
            f"{middle:.2f}",
            f"{middle / ours:.1f}x",
            f"{measured.megabytes:.0f}" if measured.megabytes > own else f"at most {own:.0f}",
            "no result" if right is None else right,
            calls,
            "killed" if measured.status == -9 else measured.status,
        ]


def time_help(chosen: list[Tool], home: str) -> Iterator[list[object]]:
    for tool in chosen:
        if tool.help:
            tries = (measure(tool.help, Path(home), QUIET | {"HOME": home}) for _ in range(_TRIES))
            yield [tool.name, f"{median_low(t.seconds for t in tries):.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environments", type=Path)
    parser.add_argument("--work", nargs="+", choices=[*WORK, "help"], default=[*WORK, "help"])
    parser.add_argument("--tool", nargs="+", help="default: all")
    options = parser.parse_args()
    leave_only_loopback()
    every = tools(options.environments.resolve())
    chosen = [tool for tool in every if not options.tool or tool.name in options.tool]
    with TemporaryDirectory() as home:
        for name in options.work:
            if name == "help":
                print_table(["--help", "seconds"], time_help(chosen, home))
                continue
            headings = [WORK[name].title, "seconds", "ratio", "MB", "right", "calls", "exit"]
            print_table(headings, compare(WORK[name], chosen, home))


main()
