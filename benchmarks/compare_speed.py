"""The time and memory of `evalkeel compare`, as a whole process.

python -m benchmarks.compare_speed [--rows N...]
"""

import argparse
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import evalkeel, print_table, write_jsonl


def cases(count: int, seed: int) -> Iterator[dict[str, object]]:
    rng = random.Random(seed)
    for n in range(count):
        yield {
            "id": f"case-{n}",
            "prompt": f"第 {n} 题：What number comes after {n - 1}? Explain, and then answer.",
            "reference": n,
            "response": f"{'Counting on by one. ' * 10}The answer is {n + (rng.random() < 0.2)}.",
            "category": f"category-{n % 20}",
            "latency_s": rng.random(),
        }


def table(sizes: Sequence[int]) -> Iterator[list[str]]:
    for count in sizes:
        with TemporaryDirectory() as name:
            folder = Path(name)
            for seed, run_id in enumerate(("base", "new")):
                write_jsonl(folder / "s.jsonl", cases(count, seed))
                evalkeel(folder, "score", "s.jsonl", "--evaluator", "numeric", "--run-id", run_id)
            timings = (
                evalkeel(folder, "compare", "base", "new", statuses=(0, 1)) for _ in range(3)
            )
            middle = sorted(timings)[1]
        figures = (f"{middle.seconds:.2f}", f"{middle.cpu_seconds:.2f}", f"{middle.megabytes:.0f}")
        yield [f"{count:,}", *figures]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=(100, 10_000, 100_000))
    print_table(["rows a run", "seconds", "CPU seconds", "MB"], table(parser.parse_args().rows))
