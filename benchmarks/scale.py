"""Time and peak memory of each command as suites grow.

python -m benchmarks.scale [--largest CASES]
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import evalkeel, print_table, write_jsonl
from benchmarks.stand_in import prompt, serving

SIZES = [(15_000, 0), (150_000, 0), (1_000_000, 0), (50_000, 20_000)]
COMMANDS = ["run", "resume", "verify", "show", "rescore", "compare", "report"]


def measure_size(cases: int, answer_bytes: int) -> list[str]:
    with TemporaryDirectory() as name, serving("--pad", answer_bytes) as url:
        folder = Path(name)
        rows = (
            {"id": f"c{n}", "prompt": prompt(n), "reference": n, "category": f"kind-{n % 8}"}
            for n in range(cases)
        )
        write_jsonl(folder / "suite.jsonl", rows)
        flags = ["--model", "openai:m", "--base-url", url, "--concurrency", 64, "--run-id", "r"]
        results = [evalkeel(folder, "run", "suite.jsonl", *flags)]
        interrupt(folder / "eval_results/r")
        for words in (
            ["resume", "r"],
            ["verify", "r"],
            ["show", "r"],
            ["rescore", "r", "--run-id", "again"],
            ["compare", "r", "again"],
            ["report", "r", "--output", "r.html"],
        ):
            results.append(evalkeel(folder, *words))
    return [f"{each.seconds:.1f} s, {each.megabytes:.0f} MB" for each in results]


def interrupt(run: Path) -> None:
    """Leave the run as a kill at nine tenths would."""
    (run / "report.json").unlink()
    with (run / "raw_results.jsonl").open("r+b") as rows:
        rows.truncate(rows.seek(0, 2) * 9 // 10)


def table(largest: int) -> Iterator[list[str]]:
    for cases, answer_bytes in SIZES:
        if cases <= largest:
            label = f"{cases:,}" + (f" x {answer_bytes // 1000} KB" if answer_bytes else "")
            yield [label, *measure_size(cases, answer_bytes)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--largest", type=int, default=1_000_000)
    print_table(["cases", *COMMANDS], table(parser.parse_args().largest))
