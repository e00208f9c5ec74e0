"""Questions that have one answer, each scored by the rule that `auto` picks, with no options."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.agreement.harness import (
    Measurement,
    Row,
    agreement,
    percent,
    read_rows,
    verdict_of,
    with_doubt,
)
from evalkeel.core.score import Verdict

PRIME, HAPPY = "llmdrift/prime_gpt-4.jsonl", "llmdrift/happy_gpt-3.5.jsonl.gz"
SCRIPT_LABELLED = [
    ("gaokao", "gaokao/recorded.jsonl", 99),
    ("mmlu_pro", "mmlu_pro/recorded.jsonl.gz", 97),
    ("gsm8k", "gsm8k/recorded.jsonl.gz", 99.8),
    ("llmdrift happy", HAPPY, 98),
    ("llmdrift prime", PRIME, 98),
]
WITH_DOUBT = [
    ("llmeval2 closed", "llmeval2/closed.jsonl", None),
    ("financebench", "financebench/recorded.jsonl.gz", 84),
    ("answer_matching", "answer_matching/recorded.jsonl.gz", 84),
    ("bbh", "bbh/recorded.jsonl.gz", 99.5),
]
PUBLISHED = [
    ("prime", PRIME, {"march": 84.0, "june": 51.1}),
    ("happy", HAPPY, {"march": 30.6, "june": 48.2}),
]


def measure(data: Path) -> Iterator[Measurement]:
    yield from _llmeval2(read_rows(data / "llmeval2/closed.jsonl"))
    for name, path, target in SCRIPT_LABELLED:
        yield agreement(name, read_rows(data / path), _passes, target)
    for name, path, least in WITH_DOUBT:
        yield from with_doubt(name, read_rows(data / path), least)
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
    return verdict_of(row) or Verdict(0.0)


def _passes(row: Row) -> bool:
    return _verdict(row).score == 1
