"""Copy one run into the database, a part at a time.

Rows are kept twice: in a table for people who write SQL, and packed into columns, so that a year
of them is read in milliseconds.
"""

import hashlib
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from itertools import count, islice
from math import nan

import msgspec

from evalkeel.core.completion import Flag
from evalkeel.core.score import Score
from evalkeel.history.database import Session
from evalkeel.history.entries import IndexedRun
from evalkeel.history.migrations import REDATE
from evalkeel.record.directory import ROWS, RunRecord
from evalkeel.record.reader import damaged
from evalkeel.record.row import Row

CACHED, REFUSED, CUT_OFF, UNANSWERED = 1, 2, 4, 8
_BITS: dict[str, int] = {
    Flag.CACHED: CACHED,
    Flag.REFUSED: REFUSED,
    Flag.FILTERED: REFUSED,
    Flag.CUT_OFF: CUT_OFF,
}
_ROWS_IN_A_PART = 1000
_TABLES = ("eval_rows", "eval_scores", "eval_categories", "eval_columns", "eval_runs")


def save_run(session: Session, record: RunRecord, run: IndexedRun) -> None:
    """Replaces what the database holds under the run's id."""
    delete_run(session, run.run_id)
    [(number,)] = session.run("SELECT coalesce(max(run_no), 0) + 1 FROM eval_runs")
    times = stamp(run.timestamp), stamp(record.meta.created)
    about = (run.run_id, run.suite, run.model, run.model_version, *times, run.in_trends)
    summary = msgspec.json.encode(run).decode()
    claimed = stamp(record.stored_meta.timestamp)
    original = run.replaces.run_ids[0] if run.replaces and run.in_trends else None
    digest = run.report["digest"]
    session.insert("eval_runs", [(number, *about, digest, summary, claimed, original)])
    _choose_current(session, original or run.run_id)
    sums: defaultdict[str, list[float]] = defaultdict(lambda: [0, 0.0, 0, 0.0])
    parts = count()
    for rows, starts in _parts(record):
        _save_rows(session, number, rows, starts)
        _save_columns(session, number, next(parts), None, rows, rows)
        for metric, (own, scores) in _by_metric(rows).items() if run.report["metrics"] else ():
            _save_scores(session, number, metric, own, scores)
            _save_columns(session, number, next(parts), metric, own, scores)
        _add_up(sums, rows)
    day = times[0][:10]
    session.insert("eval_categories", [(number, day, name, *sums[name]) for name in sums])
    for statement in REDATE:
        session.run(statement.format_map(session.types))


def delete_run(session: Session, run_id: str) -> None:
    found = session.run("SELECT run_no, replaces FROM eval_runs WHERE run_id = ?", run_id)
    for number, original in found:
        for table in _TABLES:
            session.run(f"DELETE FROM {table} WHERE run_no = ?", number)
        if original:
            session.run("UPDATE eval_runs SET in_trends = TRUE WHERE run_id = ?", original)
            _choose_current(session, original)


def _choose_current(session: Session, original: str) -> None:
    """Of a run and the rescores that replace it, leave only the last in trends."""
    last = "SELECT run_id FROM eval_runs WHERE replaces = ? ORDER BY created DESC, run_id LIMIT 1"
    for (current,) in session.run(last, original):
        session.run(
            "UPDATE eval_runs SET in_trends = (run_id = ?) WHERE run_id = ? OR replaces = ?",
            *(current, original, original),
        )


def stamp(moment: datetime) -> str:
    """Of one width, so that SQLite's text sorts as time does."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


def _parts(record: RunRecord) -> Iterator[tuple[list[Row], list[int]]]:
    """Rows, and where the line of each starts."""
    with record.row_file() as file:
        lines = file.lines()
        while part := list(islice(lines, _ROWS_IN_A_PART)):
            if len(rows := [line.row for line in part if line.row]) < len(part):
                raise damaged(record.path / ROWS, "a line is not a row")
            yield rows, [line.start for line in part]


def _save_rows(session: Session, number: int, rows: Sequence[Row], starts: Sequence[int]) -> None:
    session.insert(
        "eval_rows",
        [
            (
                number,
                row.id,
                row.repeat,
                row.category,
                row.difficulty,
                row.status,
                row.score,
                row.latency_s,
                row.input_tokens,
                row.output_tokens,
                msgspec.json.encode(row.detail).decode(),
                start,
            )
            for row, start in zip(rows, starts, strict=True)
        ],
    )


def _by_metric(rows: Sequence[Row]) -> dict[str, tuple[list[Row], list[Score]]]:
    """The rows that have each metric, and its score in each."""
    found: dict[str, tuple[list[Row], list[Score]]] = defaultdict(lambda: ([], []))
    for row in rows:
        for name, score in row.metric_scores().items():
            found[name][0].append(row)
            found[name][1].append(score)
    return found


def _save_scores(
    session: Session, number: int, metric: str, rows: Sequence[Row], scores: Sequence[Score]
) -> None:
    session.insert(
        "eval_scores",
        [
            (number, row.id, row.repeat, row.category, metric, own.status, own.score, own.passed)
            for row, own in zip(rows, scores, strict=True)
        ],
    )


def _save_columns(
    session: Session,
    number: int,
    part: int,
    metric: str | None,
    rows: Sequence[Row],
    scores: Sequence[Row | Score],
) -> None:
    """Pack one metric's scores, or whole rows'. Runs of one suite share their lists of cases."""
    calls = rows if metric is None else []
    cases = msgspec.msgpack.encode(
        [
            (row.id, row.case_hash, own.evaluator_hash, row.category, row.group)
            for row, own in zip(rows, scores, strict=True)
        ]
    )
    case_list = hashlib.sha256(cases).hexdigest()
    session.run(
        "INSERT INTO eval_case_lists VALUES (?, ?) ON CONFLICT DO NOTHING", case_list, cases
    )
    columns = (
        _packed([own.score for own in scores]),
        bytes([UNANSWERED if row.status == "model_error" else _bits(row.flags) for row in rows]),
        _packed([row.latency_s for row in calls]),
        _packed([row.output_tokens for row in calls]),
    )
    session.insert("eval_columns", [(number, part, case_list, *columns, metric)])


def _packed(values: Sequence[float | None]) -> bytes:
    return array("f", [nan if value is None else value for value in values]).tobytes()


@cache
def _bits(flags: tuple[str, ...]) -> int:
    return sum({_BITS.get(flag, 0) for flag in flags})


def _add_up(sums: defaultdict[str, list[float]], rows: Sequence[Row]) -> None:
    for row in rows:
        own = sums[row.category]
        if row.score is not None:
            own[0] += 1
            own[1] += row.score
        if row.latency_s is not None and Flag.CACHED not in row.flags:
            own[2] += 1
            own[3] += row.latency_s
