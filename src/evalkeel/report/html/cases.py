"""Rows as a page shows them: with their conversation, and of a bounded size."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import chain, islice
from typing import Any, Literal, NamedTuple, TypeVar, get_args

import msgspec
from msgspec.structs import replace

from evalkeel.analysis.compare.comparison import CaseChange, Comparison
from evalkeel.core.case import EvalSample
from evalkeel.core.message import Message
from evalkeel.record.directory import RunRecord
from evalkeel.record.row import Row
from evalkeel.suite.prompt import Prompt

Outcome = Literal["failed", "error", "passed"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)

BRIEF, WHOLE = 4_000, 200_000
"""The characters kept of one text: in a list of cases, and on a case's own page."""
_MOST_ITEMS, _MOST_DEPTH = 60, 8
_FILE_ROWS, _FILE_BYTES = 2_000, 6 << 20

C = TypeVar("C", bound=Comparison)
S = TypeVar("S", bound=msgspec.Struct)


class ShownRow(NamedTuple):
    row: Row
    conversation: list[Message]


def outcome_of(row: Row) -> Outcome:
    return "error" if row.passed is None else "passed" if row.passed else "failed"


def shown(row: Row, case: EvalSample | None, prompt: Prompt, most: int = BRIEF) -> ShownRow:
    return ShownRow(short_row(row, most), _conversation(case, prompt, most) if case else [])


def _conversation(case: EvalSample, prompt: Prompt, most: int = BRIEF) -> list[Message]:
    return [_shortened(turn, most) for turn in prompt.render(case)]


def with_short_texts(comparison: C) -> C:
    def short(case: CaseChange) -> CaseChange:
        base, new = (_short_fields(a, "prediction", "extracted") for a in (case.base, case.new))
        return replace(_short_fields(case, "prompt", "reference"), base=base, new=new)

    return replace(
        comparison,
        broken_cases=list(map(short, comparison.broken_cases)),
        fixed_cases=list(map(short, comparison.fixed_cases)),
    )


def short_row(row: Row, most: int = BRIEF) -> Row:
    texts = ("prompt", "reference", "prediction", "extracted", "detail", "error", "reasoning")
    calls = tuple(_short_fields(call, "arguments", most=most) for call in row.tool_calls)
    return replace(_short_fields(row, *texts, most=most), tool_calls=calls)


def _short_fields(struct: S, *names: str, most: int = BRIEF) -> S:
    return replace(struct, **{name: _shortened(getattr(struct, name), most) for name in names})


def _shortened(value: Any, most: int, depth: int = _MOST_DEPTH) -> Any:
    """A long text keeps both ends, since its answer is usually at one."""
    if isinstance(value, str) and len(value) > most:
        return f"{value[: most // 2]}\n[… {len(value) - most:,} …]\n{value[-most // 2 :]}"
    if not isinstance(value, dict | list | tuple):
        return value
    if not depth:
        return "…"
    more = ["…"] * (len(value) > _MOST_ITEMS)
    if isinstance(value, dict):
        entries = islice(value.items(), _MOST_ITEMS)
        return {k: _shortened(v, most, depth - 1) for k, v in entries} | dict.fromkeys(more, "")
    return [_shortened(item, most, depth - 1) for item in value[:_MOST_ITEMS]] + more


class Selection(NamedTuple):
    rows: list[ShownRow]
    counts: Counter[Outcome]
    """Of the whole run."""


def filter_choices(rows: Collection[Any]) -> dict[str, list[str]]:
    """The values that each filter can take."""
    return {
        "category": sorted({row.category for row in rows}),
        "tag": sorted({tag for row in rows for tag in row.tags}),
        "flag": sorted({flag for row in rows for flag in row.flags}),
    }


def select_for_file(record: RunRecord) -> Selection:
    """As many rows as a browser opens with ease: failures and errors first, then passes."""
    counts = Counter[Outcome]()
    kept = {outcome: _BoundedList() for outcome in OUTCOMES}
    for row in record.rows():
        counts[outcome := outcome_of(row)] += 1
        if not kept[outcome].full:
            kept[outcome].add(short_row(row))
    # Failures may fill the file, and a few of the others should be in it all the same.
    few = _FILE_ROWS // 20
    heads, tails = zip(*((s.items[:few], s.items[few:]) for s in kept.values()), strict=True)
    rows = _BoundedList().filled(chain(*heads, *tails))
    wanted = {row.id for row in rows}
    suite = record.suite()
    conversations = {c.id: _conversation(c, suite.prompt) for c in suite if c.id in wanted}
    chosen = _BoundedList().filled(ShownRow(row, conversations.get(row.id, [])) for row in rows)
    return Selection(sorted(chosen, key=lambda item: OUTCOMES.index(outcome_of(item.row))), counts)


class _BoundedList:
    """A list that is full at the number of rows, or of bytes, that one report may hold."""

    def __init__(self) -> None:
        self.items: list[Any] = []
        self.full = False
        self._bytes = 0

    def add(self, item: object) -> None:
        self.items.append(item)
        self._bytes += len(msgspec.json.encode(item))
        self.full = len(self.items) >= _FILE_ROWS or self._bytes >= _FILE_BYTES

    def filled(self, items: Iterable[object]) -> list[Any]:
        for item in items:
            if self.full:
                break
            self.add(item)
        return self.items
