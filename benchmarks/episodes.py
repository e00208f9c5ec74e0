"""Time episodes of five tool steps in evalkeel and its peers, side by side, then kill and resume.

benchmarks/peers/install.sh FOLDER
python -m benchmarks.episodes FOLDER [--episodes N] [--tool NAME ...]

Each tool runs the same Python function as its tool, and an answer is right only after five calls.
"""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median_low
from tempfile import TemporaryDirectory

from benchmarks.measuring import EVALKEEL, Measured, measure, print_table, write_jsonl
from benchmarks.peers.tools import (
    HERE,
    QUIET,
    Tool,
    leave_only_loopback,
    right_in_evalkeel,
    right_in_text,
)
from benchmarks.stand_in import calls_since_last_asked, prompt, serving

STEPS, CONCURRENCY = 5, 64
_TRIES = 5
# A slower tool is timed once: noise is then small beside its figure.
_SECONDS_FOR_TRIES = 20


def _evalkeel(_: Path, url: str, concurrency: int) -> list[object]:
    flags = ["--model", "openai:m", "--base-url", url, "--concurrency", concurrency]
    return [EVALKEEL, "run", "suite.jsonl", "--tools", "python:counting", *flags]


def tools(environments: Path) -> list[Tool]:
    def peer(name: str, environment: str, script: str) -> Tool:
        python = environments / environment / "bin/python"
        return Tool(name, lambda _, url, width: [python, HERE / script, url, width], right_in_text)

    return [
        Tool("evalkeel", _evalkeel, right_in_evalkeel),
        peer("pydantic-evals", "pydantic-evals", "episodes_with_pydantic_evals.py"),
        peer("Inspect", "inspect", "episodes_with_inspect.py"),
    ]


def prepare(folder: Path, episodes: int) -> None:
    cases = (
        {"id": f"c{n}", "prompt": prompt(n), "reference": str(n + STEPS)} for n in range(episodes)
    )
    write_jsonl(folder / "suite.jsonl", cases)
    shutil.copy(HERE / "counting.py", folder)


def attempt(tool: Tool, episodes: int, url: str, home: str) -> tuple[Measured, object, int]:
    with TemporaryDirectory() as name:
        prepare(folder := Path(name), episodes)
        command = tool.command(folder, url, CONCURRENCY)
        measured = measure(command, folder, QUIET | {"HOME": home}, limit_s=3600)
        try:
            right: object = tool.right(folder)
        except (OSError, StopIteration):
            right = "no result"
            print(measured.output[-2000:], file=sys.stderr)
        return measured, right, calls_since_last_asked(url)


def compare(chosen: list[Tool], episodes: int) -> Iterator[list[object]]:
    first = None
    for tool in chosen:
        with serving("--steps", STEPS) as url, TemporaryDirectory() as home:
            tries = [attempt(tool, episodes, url, home)]
            while len(tries) < _TRIES and sum(t[0].seconds for t in tries) < _SECONDS_FOR_TRIES:
                tries.append(attempt(tool, episodes, url, home))
        middle = median_low(t[0].seconds for t in tries)
        measured, right, calls = next(t for t in tries if t[0].seconds == middle)
        first = first or middle
        figures = [f"{middle:.2f}", f"{middle / first:.1f}x", f"{measured.cpu_seconds:.2f}"]
        yield [tool.name, *figures, f"{measured.megabytes:.0f}", right, calls]


def kill_and_resume(episodes: int) -> list[object]:
    needed = episodes * (STEPS + 1)
    with serving("--steps", STEPS, "--latency", 0.01) as url, TemporaryDirectory() as name:
        prepare(folder := Path(name), episodes)
        command = map(str, [*_evalkeel(folder, url, CONCURRENCY), "--run-id", "killed"])
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        before = 0
        with subprocess.Popen(list(command), cwd=folder, **quiet) as process:
            while before < needed / 2 and process.poll() is None:
                time.sleep(0.01)
                before += calls_since_last_asked(url)
            process.kill()
        measure([EVALKEEL, "resume", "killed"], folder)
        twice = before + calls_since_last_asked(url) - needed
        return [needed, before, twice, CONCURRENCY, right_in_evalkeel(folder)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environments", type=Path)
    parser.add_argument("--episodes", type=int, default=2000)
    parser.add_argument("--tool", nargs="+", help="default: all")
    options = parser.parse_args()
    leave_only_loopback()
    every = tools(options.environments.resolve())
    chosen = [tool for tool in every if not options.tool or tool.name in options.tool]
    title = f"{options.episodes:,} episodes of {STEPS} tool steps"
    headings = [title, "seconds", "ratio", "CPU seconds", "MB", "right", "calls"]
    print_table(headings, compare(chosen, options.episodes))
    headings = ["calls needed", "made before kill -9", "paid twice", "most in flight", "right"]
    print_table(headings, [kill_and_resume(options.episodes)])


if __name__ == "__main__":
    main()
