"""The reader of verdicts on real judges' replies, against each source's own reading of them."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.agreement.harness import Measurement, Row, agreement, read_rows
from evalkeel.evaluators.judge.reading import Unreadable, read_verdict
from evalkeel.evaluators.judge.scale import Scale


def measure(data: Path) -> Iterator[Measurement]:
    for name, rows in (
        ("gaokao", list(_gaokao(data))),
        ("nq301", list(_nq301(data))),
        ("judgebench", list(_judgebench(data))),
    ):
        yield agreement(f"{name} judge texts, read as the source did", rows, _same)
        yield agreement(f"{name} judge texts, read so or asked again", rows, _not_misread)


def _same(row: Row) -> bool:
    return row["ours"] == row["theirs"]


def _not_misread(row: Row) -> bool:
    return row["ours"] in (row["theirs"], None)


def _compared(row: Row, reply: str, scale: Scale, theirs: object) -> Row:
    try:
        ours = scale.label(read_verdict(reply, scale, row.get("response", "")).grade)
    except Unreadable:
        ours = None
    return {"id": row["id"], "label": True, "ours": ours, "theirs": theirs, "reply": reply}


def _gaokao(data: Path) -> Iterator[Row]:
    for row in read_rows(data / "gaokao/judged.jsonl"):
        yield _compared(row, row["judge_raw"], Scale.of(row["points"]), row["judge_score"][0])


def _nq301(data: Path) -> Iterator[Row]:
    for row in read_rows(data / "nq301/judged.jsonl"):
        for judge in row["judges"].values():
            yield _compared(row, judge["raw"], Scale.of(1), judge["verdict"])


def _judgebench(data: Path) -> Iterator[Row]:
    scale = Scale.of(["B>>A", "B>A", "A=B", "A>B", "A>>B"])
    for row in read_rows(data / "judgebench/judgments.jsonl"):
        for order in ("", "_swapped"):
            compared = _compared(row, row[f"raw{order}"], scale, row[f"decision{order}"])
            # The source does not tell "better" from "much better".
            yield compared | {"ours": compared["ours"] and compared["ours"].replace(">>", ">")}
