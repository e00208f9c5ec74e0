"""Final answers in mathematics that are hard to verify, scored with no options."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

from benchmarks.agreement.harness import Measurement, Row, agreement, read_rows
from evalkeel.base.errors import InputError
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion, Flag
from evalkeel.core.score import Verdict
from evalkeel.evaluators.auto import pick_method
from evalkeel.evaluators.registry import EVALUATORS


def measure(data: Path) -> Iterator[Measurement]:
    rows = read_rows(data / "hardverify/recorded.jsonl.gz")
    for method in ("auto", "math"):
        yield from _measure(rows, method)


def _measure(rows: list[Row], method: str) -> Iterator[Measurement]:
    name = f"hardverify, {method}"
    verdicts = {row["id"]: verdict for row in rows if (verdict := _verdict(row, method))}
    scored = [row for row in rows if row["id"] in verdicts]
    yield agreement(name, scored, lambda row: verdicts[row["id"]].score == 1, 90)
    yield Measurement(f"{name}: rows refused", len(rows), len(rows) - len(scored), 0)
    false_passes = sum(verdicts[row["id"]].score == 1 and not row["label"] for row in scored)
    yield Measurement(f"{name}: false passes", len(scored), false_passes)
    sure = [row for row in scored if Flag.UNSURE not in verdicts[row["id"]].flags]
    yield agreement(f"{name}, sure rows", sure, lambda row: verdicts[row["id"]].score == 1)


def _verdict(row: Row, method: str) -> Verdict | None:
    """None if the case would be refused in a run without a judge."""
    case = EvalSample(prompt=row["prompt"], reference=row["reference"])
    try:
        method = pick_method(case, {}) if method == "auto" else method
        if method == "llm_judge":
            return None
        evaluator = EVALUATORS[method]()
        evaluator.check(case)
    except InputError:
        return None
    return asyncio.run(evaluator.evaluate(case, Completion(row["response"])))
