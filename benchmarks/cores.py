"""A user's CPU-bound evaluator on one Dask worker, on two, and on one machine's cores.

python -m benchmarks.cores [--cases N]
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import evalkeel, print_table, write_jsonl
from benchmarks.stand_in import prompt, serving

EVALUATOR = """
from evalkeel import Evaluator

class Busy(Evaluator):
    def score(self, pred, ref, **kwargs):
        sum(n * n for n in range(2_000_000))
        return float(pred == str(ref))
"""
BUSY = ["--evaluator", "python:busy:Busy"]
SETUPS = {
    "one Dask worker": [*BUSY, "--cluster", "local:1"],
    "two Dask workers": [*BUSY, "--cluster", "local:2"],
    "no cluster": BUSY,
    "no cluster, an instant evaluator": [],
}


def table(cases: int) -> Iterator[list[str]]:
    with TemporaryDirectory() as name, serving("--latency", 0.05) as url:
        folder = Path(name)
        (folder / "busy.py").write_text(EVALUATOR)
        write_jsonl(
            folder / "s.jsonl", ({"prompt": prompt(n), "reference": n} for n in range(cases))
        )
        first = None
        for setup, flags in SETUPS.items():
            model = ["--model", "openai:m", "--base-url", url, "--output", "report.json"]
            seconds = evalkeel(folder, "run", "s.jsonl", *model, *flags).seconds
            latency = json.loads((folder / "report.json").read_text())["latency"]
            first = first or seconds
            milliseconds = (f"{1000 * latency[share]:.0f}" for share in ("p50", "p95"))
            yield [setup, f"{seconds:.1f}", f"{first / seconds:.2f}x", *milliseconds]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=600)
    headings = ["server latency 50 ms", "seconds", "speed", "p50 ms", "p95 ms"]
    print_table(headings, table(parser.parse_args().cases))
