"""`faithfulness` against people's labels, with a judge that answers from files.

python -m benchmarks.faithfulness prompts DATA FOLDER     save the judge's prompts, without labels
python -m benchmarks.faithfulness score DATA FOLDER       score FOLDER/replies*.jsonl

A prompt is a line of {"key", "prompt"}, and its reply a line of {"key", "reply"}.
"""

import json
import random
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.agreement.harness import read_rows
from benchmarks.measuring import print_table
from evalkeel import RunRecord, score
from evalkeel.base.hashing import content_hash
from evalkeel.record.row import Row
from evalkeel.record.tally import wilson

SETS = ("ragtruth_qa", "citecheck_zh")
PER_CLASS = 30
PER_FILE = 30
SEED = 0


def sample(data: Path, name: str) -> list[dict[str, Any]]:
    """As many faithful rows as unfaithful ones, shuffled."""
    rows, luck = read_rows(data / "faithfulness" / f"{name}.jsonl.gz"), random.Random(SEED)
    chosen = [
        row
        for label in (True, False)
        for row in luck.sample([row for row in rows if row["label"] is label], PER_CLASS)
    ]
    luck.shuffle(chosen)
    return chosen


def judged(rows: list[dict[str, Any]], judge: Callable[[str], str]) -> list[Row]:
    """The product's rows, in the same order. It is given no label."""
    fields = ("prompt", "context", "response")
    cases = [{"id": n, **{name: row[name] for name in fields}} for n, row in enumerate(rows)]
    with TemporaryDirectory() as folder:
        (report,) = score(cases, "faithfulness", judge=judge, dir=folder)
        return sorted(RunRecord(Path(folder, report["run_id"])).rows(), key=lambda r: int(r.id))


def save_prompts(data: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in SETS:
        rows = judged(sample(data, name), lambda prompt: '{"claims": []}')
        prompts = [row.detail["prompt"] for row in rows]
        lines = [{"key": content_hash(prompt), "prompt": prompt} for prompt in prompts]
        for start in range(0, len(lines), PER_FILE):
            part = (
                json.dumps(line, ensure_ascii=False) for line in lines[start : start + PER_FILE]
            )
            path = folder / f"prompts-{name}-{start // PER_FILE + 1}.jsonl"
            path.write_text("\n".join(part) + "\n", encoding="utf-8")
            print(path)


def score_replies(data: Path, folder: Path) -> None:
    """A row that could not be scored counts as wrong."""
    files = sorted(folder.glob("replies*.jsonl"))
    replies = {line["key"]: line["reply"] for path in files for line in read_rows(path)}
    table = []
    for name in SETS:
        labelled = sample(data, name)
        rows = judged(labelled, lambda prompt: replies.get(content_hash(prompt), ""))
        pairs = [(row.passed, truth["label"]) for row, truth in zip(rows, labelled, strict=True)]
        kept, caught = pairs.count((True, True)), pairs.count((False, False))
        low, high = wilson((kept + caught) / len(pairs), len(pairs))
        spans = [span for row in rows for span in row.detail.get("spans", ())]
        table.append(
            [
                name,
                f"{(kept + caught) / len(pairs):.1%} ({low:.0%} to {high:.0%})",
                f"{kept}/{PER_CLASS}",
                f"{caught}/{PER_CLASS}",
                sum(row.passed is None for row in rows),
                f"{sum(map(bool, spans))}/{len(spans)}",
            ]
        )
    head = ["set", "balanced accuracy", "faithful passed", "unfaithful failed", "unscored"]
    print_table([*head, "quotes found in the answer"], table)


if __name__ == "__main__":
    step, data, folder = sys.argv[1:]
    {"prompts": save_prompts, "score": score_replies}[step](Path(data), Path(folder))
