"""python -m benchmarks.sandbox_speed DATA: HumanEval's solutions, sandboxed and bare."""

import argparse
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from time import perf_counter

from benchmarks.agreement.harness import Row
from benchmarks.agreement.humaneval import canonical_rows, read_problems, verdicts
from evalkeel.evaluators.sandbox.execution import cores

_ROUNDS = 5


def run_bare(problems: dict[str, Row], flags: list[str], at_once: int) -> None:
    def run(problem: Row) -> None:
        program = "{prompt}{canonical_solution}\n{test}\ncheck({entry_point})".format(**problem)
        # Not the virtual environment's Python, whose packages may slow its start.
        subprocess.run([Path(sys.executable).resolve(), *flags, "-c", program], check=True)

    with ThreadPoolExecutor(at_once) as threads:
        list(threads.map(run, problems.values()))


def run_sandboxed(problems: dict[str, Row]) -> None:
    if not all(verdict.score for verdict in verdicts(canonical_rows(problems), problems)):
        raise SystemExit("a canonical solution failed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    problems = read_problems(parser.parse_args().data)
    ways: dict[str, Callable[[], None]] = {
        "sandboxed, one to a core": lambda: run_sandboxed(problems),
        "bare, one at a time": lambda: run_bare(problems, [], 1),
        "bare, one to a core": lambda: run_bare(problems, [], cores()),
        "bare with -I -S, one to a core": lambda: run_bare(problems, ["-I", "-S"], cores()),
    }
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(_ROUNDS):
        for name, way in ways.items():
            started = perf_counter()
            way()
            seconds[name].append(perf_counter() - started)
    sandboxed = median(seconds["sandboxed, one to a core"])
    print(
        f"| {len(problems)} programs, {cores()} cores | Seconds | Sandboxed / this |\n|---|---|---|"
    )
    for name, times in seconds.items():
        print(f"| {name} | {median(times):.2f} | {sandboxed / median(times):.2f} |")


if __name__ == "__main__":
    main()
