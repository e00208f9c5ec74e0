"""Single cases in a terminal."""

from collections.abc import Iterable

import msgspec

from evalkeel.analysis.worst import FailedCase, Trouble
from evalkeel.record.row import Row
from evalkeel.report.terminal.console import show, styled, table
from evalkeel.report.text import count, one_line, seconds


def print_trouble(trouble: Trouble) -> None:
    if trouble.worst:
        show(
            styled(f"Worst {len(trouble.worst)} of {trouble.failed_cases:,} failed cases", "bold"),
            table(
                ("id", "score", "prompt", "reference", "answer", "scored as"),
                map(_failed_case, trouble.worst),
                text_columns=6,
                spare=(5, 1),
            ),
            styled("One in full: evalkeel show RUN --case ID", "dim"),
            "",
        )
    if trouble.errors:
        rows = (
            [g.category, g.status, count(g.count), g.first_id, one_line(g.first_error, 160)]
            for g in trouble.errors
        )
        show(
            styled("Rows not scored", "bold"),
            table(("category", "status", "rows", "first case", "its error"), rows, text_columns=5),
        )


def _failed_case(case: FailedCase) -> list[str]:
    row = case.row
    flags = f" [{', '.join(row.flags)}]" if row.flags else ""
    return [
        row.id,
        f"{case.score:.2f}",
        one_line(row.prompt, 60),
        one_line(_as_text(row.reference), 30),
        one_line(row.prediction or _as_text(row.tool_calls), 60),
        f"{one_line(row.extracted or '', 30)}{flags}".strip(),
    ]


def print_rows(rows: Iterable[Row]) -> None:
    for row in rows:
        outcome = row.status if row.score is None else f"score {row.score:g}"
        colour = {True: "green", False: "red", None: "yellow"}[row.passed]
        show(
            styled(f"{row.id}, repeat {row.repeat}: {outcome}", f"bold {colour}"),
            styled(f"{row.category}, {row.difficulty}, {seconds(row.latency_s)}", "dim"),
        )
        parts = {
            "prompt": row.prompt,
            "reference": row.reference,
            "reasoning": row.reasoning,
            "answer": row.prediction,
            "tool calls": row.tool_calls,
            "flags": ", ".join(row.flags),
            f"extracted by {row.evaluator}": row.extracted,
            "detail": row.detail,
            "error": row.error,
        }
        for label, value in parts.items():
            if text := _as_text(value):
                show(styled(label, "bold"), text)
        show("")


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if value is None or value in ((), {}):
        return ""
    return msgspec.json.format(msgspec.json.encode(value)).decode()
