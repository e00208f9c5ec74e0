"""The parts of an answer that a judge found no support for."""

from itertools import groupby
from typing import NamedTuple

from evalkeel.record.row import Row


class Stretch(NamedTuple):
    text: str
    unsupported: bool


def marked_claims(row: Row) -> list[Stretch]:
    """The whole answer in stretches. A quote that is not in it marks nothing."""
    answer = row.prediction or ""
    marks = bytearray(len(answer))
    for score in row.metric_scores().values():
        quotes, spans = (score.detail.get(key) for key in ("unsupported", "spans"))
        for n, quote in enumerate(quotes if isinstance(quotes, list | tuple) else ()):
            if not isinstance(quote, str):
                continue
            match spans[n : n + 1] if isinstance(spans, list | tuple) else None:
                # The place tells repeated words apart, unless the text was masked or shortened.
                case [[int(start), _]] if start >= 0 and answer.startswith(quote, start):
                    pass
                case _:
                    start = answer.find(quote)
            if start >= 0:
                marks[start : start + len(quote)] = b"\1" * len(quote)
    if not any(marks):
        return [Stretch(answer, False)]
    stretches, start = [], 0
    for mark, run in groupby(marks):
        end = start + len(bytes(run))
        stretches.append(Stretch(answer[start:end], bool(mark)))
        start = end
    return stretches
