"""`calibrate` on recorded GPT-4 verdicts and people's labels.

python -m benchmarks.calibration DATA
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.agreement.harness import read_rows
from benchmarks.measuring import print_table
from evalkeel import RunRecord, calibrate, score
from evalkeel.analysis.calibration import LabelledScores, corrected_accuracy
from evalkeel.record.labels import Label
from evalkeel.record.tally import wilson

TRIALS = 2000


def judged_run(verdicts: list[tuple[bool, bool]], folder: str) -> RunRecord:
    """A run whose evaluator gives the judge's recorded verdict, with people's as `label`."""
    rows = [
        {"id": n, "prompt": f"{n}", "reference": "True", "response": str(judge), "label": people}
        for n, (judge, people) in enumerate(verdicts)
    ]
    (report,) = score(rows, "exact", dir=folder)
    return RunRecord(Path(folder, report["run_id"]))


def coverage(name: str, verdicts: list[tuple[bool, bool]], folder: str) -> Iterator[list[object]]:
    labels = {(str(n), 0): Label(id=str(n), score=float(v[1])) for n, v in enumerate(verdicts)}
    full = LabelledScores.of(judged_run(verdicts, folder).rows(), labels)
    truth, luck = full.people.mean(), np.random.default_rng(0)
    for size in (50, 200):
        intervals, alone = [], []
        for _ in range(TRIALS):
            shown = luck.permutation(len(verdicts)) < size
            sample = full._replace(people=np.where(shown, full.people, np.nan))
            intervals.append(corrected_accuracy(sample)[1])
            alone.append(wilson(full.people[shown].mean(), size))
        low, high = np.array(intervals).T
        yield [
            f"{name} ({len(verdicts):,} rows)",
            size,
            f"{np.mean((low <= truth) & (truth <= high)):.1%}",
            f"{100 * np.mean(high - low):.1f}",
            f"{100 * np.diff(alone).mean():.1f}",
        ]


def main(data: Path) -> None:
    with TemporaryDirectory() as folder:
        rows = read_rows(data / "nq301/judged.jsonl")
        verdicts = [(bool(row["judges"]["gpt-4"]["verdict"]), row["label"]) for row in rows]
        result = calibrate(judged_run(verdicts, folder), dir=folder)
        print(f"nq301, GPT-4: agreement {result.agreement:.1%}, kappa {result.kappa:.3f}")
        lines = []
        for name in ("closed.jsonl", "short_answer.jsonl.gz"):
            rows = [row for row in read_rows(data / "llmeval2" / name) if row["label"] is not None]
            verdicts = [(row["gpt4_score"] == 3, row["label"]) for row in rows]
            lines += coverage(f"llmeval2 {name.partition('.')[0]}", verdicts, folder)
        print_table(["set", "labels", "covers", "width, points", "labels alone"], lines)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
