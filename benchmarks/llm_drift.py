"""LLMDrift's March and June replies, scored by our evaluators, compared and gated.

python -m benchmarks.llm_drift LLMDRIFT_FOLDER [--orders N]
"""

import argparse
import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.measuring import print_table
from evalkeel import Completion, ModelRunner, Request, compare, gate, score
from evalkeel.report.text import percent

FILES = {"prime_gpt-4.jsonl": "boolean", "happy_gpt-3.5.jsonl.gz": "numeric"}
FIELDS = ("id", "prompt", "reference", "response", "category")


class Replay(ModelRunner):
    def __init__(self, rows: list[dict]) -> None:
        self._replies = {row["prompt"]: row["response"] for row in rows}

    async def complete(self, request: Request) -> Completion:
        return Completion(self._replies[request.text])


def snapshots(path: Path) -> list[list[dict]]:
    """March's rows, then June's."""
    by_model: dict[str, list[dict]] = {}
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        for row in map(json.loads, file):
            by_model.setdefault(row["model"], []).append({key: row[key] for key in FIELDS})
    return [by_model[model] for model in sorted(by_model)]


def table(folder: Path, orders: int) -> Iterator[list[object]]:
    for name, evaluator in FILES.items():
        march, june = snapshots(folder / name)
        with TemporaryDirectory() as results:
            for run_id, rows in (("march", march), ("june", june)):
                score(rows, evaluator, run_id=run_id, dir=results)
            found = compare("march", "june", dir=results)
            gates = [
                gate(june, Replay(june), evaluator, baseline="march", dir=results, order_seed=seed)
                for seed in range(orders)
            ]
        calls = [result.calls for result in gates]
        verdicts = "/".join(sorted({result.verdict for result in gates}))
        gated = f"{verdicts}, median {median(calls):.0f} calls, most {max(calls)}"
        parts = found.categories if len(found.categories) > 1 else {}
        for label, change in {name: found, **parts}.items():
            scores = percent(change.base_score), percent(change.new_score)
            yield [label, *scores, change.verdict, gated if change is found else ""]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--orders", type=int, default=40)
    args = parser.parse_args()
    print_table(["set", "March", "June", "compare", "gate"], table(args.folder, args.orders))
