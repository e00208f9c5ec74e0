"""Questions that have one answer, each scored by the rule that `auto` picks, with no options."""

from collections.abc import Iterator
from pathlib import Path
from typing import cast

from benchmarks.agreement.harness import Measurement, Row, agreement, percent, read_rows
from evalkeel.core.case import EvalSample
from evalkeel.core.score import Verdict
from evalkeel.evaluators.auto import pick_method
from evalkeel.evaluators.base import Rule
from evalkeel.evaluators.registry import EVALUATORS
from evalkeel.runners.reasoning import split_reasoning

PRIME, HAPPY = "llmdrift/prime_gpt-4.jsonl", "llmdrift/happy_gpt-3.5.jsonl.gz"
SCRIPT_LABELLED = [
    ("gaokao", "gaokao/recorded.jsonl", 99),
    ("mmlu_pro", "mmlu_pro/recorded.jsonl.gz", 97),
    ("gsm8k", "gsm8k/recorded.jsonl.gz", 99.8),
    ("llmdrift happy", HAPPY, 98),
    ("llmdrift prime", PRIME, 98),
]
PUBLISHED = [
    ("prime", PRIME, {"march": 84.0, "june": 51.1}),
    ("happy", HAPPY, {"march": 30.6, "june": 48.2}),
]


def measure(data: Path) -> Iterator[Measurement]:
    yield from _llmeval2(read_rows(data / "llmeval2/closed.jsonl"))
    for name, path, target in SCRIPT_LABELLED:
        yield agreement(name, read_rows(data / path), _passes, target)
    hard = [row | {"label": True} for row in read_rows(data / "mmlu_pro/hard_cases.jsonl")]
    yield agreement(
        "mmlu_pro hard cases, the stated letters",
        hard,
        lambda row: (_verdict(row).extracted or "") == row["stated"],
    )
    for name, path, figures in PUBLISHED:
        for snapshot, published in figures.items():
            rows = [row for row in read_rows(data / path) if row["snapshot"] == snapshot]
            accuracy = percent(map(_passes, rows)) or 0.0
            yield Measurement(f"{name}, accuracy in {snapshot}", len(rows), accuracy, published)


def _llmeval2(rows: list[Row]) -> Iterator[Measurement]:
    for name, kinds, target in [
        ("choice", ["choice"], 92),
        ("number", ["number"], 90),
        ("multi-choice and true/false", ["multi_choice", "true_false"], 85),
        ("multi-choice", ["multi_choice"], None),
        ("true/false", ["true_false"], None),
    ]:
        yield agreement(
            f"llmeval2 {name}",
            (row for row in rows if row["answer_type"] in kinds),
            _passes,
            target,
        )


def _verdict(row: Row) -> Verdict:
    """With the reference as its source wrote it."""
    choices = tuple(row.get("choices", ()))
    case = EvalSample(prompt=row["prompt"], reference=row["reference"], choices=choices)
    rule = cast(Rule, EVALUATORS[pick_method(case, {})]())
    return rule.verdict(case, split_reasoning(row["response"])[0])


def _passes(row: Row) -> bool:
    return _verdict(row).score == 1
