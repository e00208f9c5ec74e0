"""Runs users' regular expressions, none of which may hang a run."""

import time
from functools import lru_cache

import regex

from evalkeel.base.errors import InputError
from evalkeel.evaluators.base import EvaluatorError

MAX_LENGTH = 10_000
MAX_UNROLLED = 100_000

_PIECE = regex.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]|\{(\d+)(?:,\d*)?\}|.", regex.DOTALL)


class _Patience:
    """The time that a search gets. Time-outs in quick succession shorten it.

    It is shared, as a thousand cases may each bring their own copy of one bad pattern.
    """

    FULL_S = 0.25
    LEAST_S = 0.002
    PER_CHARACTER_S = 5e-7
    RECOVERY_S = 10

    def __init__(self) -> None:
        self._limit = self.FULL_S
        self._last_lost = 0.0

    def seconds_for(self, text: str) -> float:
        if time.monotonic() - self._last_lost > self.RECOVERY_S:
            self._limit = self.FULL_S
        return self._limit + self.PER_CHARACTER_S * len(text)

    def lose(self) -> None:
        self._limit = max(self._limit / 2, self.LEAST_S)
        self._last_lost = time.monotonic()


_patience = _Patience()


@lru_cache(maxsize=4096)
def compile_pattern(source: str, ignore_case: bool = False) -> regex.Pattern[str]:
    """The compiled pattern, or an `InputError`."""
    if len(source) > MAX_LENGTH or _unrolled_size(source) > MAX_UNROLLED:
        raise InputError(
            f"the pattern {source!r:.60} is too large: the limit is {MAX_LENGTH:,} characters, "
            f"or {MAX_UNROLLED:,} with its repeat counts multiplied out. Shorten it."
        )
    try:
        return regex.compile(source, regex.IGNORECASE if ignore_case else 0)
    except (regex.error, RecursionError, ValueError, KeyError) as error:
        raise InputError(
            f"{source!r:.60} is not a regular expression: {error}. "
            "Put a backslash before a sign that stands for itself."
        ) from None


def _unrolled_size(source: str) -> int:
    """Compiling writes each `{n}` out n times, and has no time-out."""
    groups, last = [0], 0
    for piece in _PIECE.finditer(source):
        if piece[1]:
            count = max(int(piece[1][:12]), 1)
            groups[-1] += last * (count - 1)
            last *= count
        elif piece[0] == "(":
            groups.append(0)
        elif not piece[0].isspace():
            last = groups.pop() if piece[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)


def search(pattern: regex.Pattern[str], text: str, whole: bool = False) -> regex.Match[str] | None:
    """The first match, or an `EvaluatorError` if looking takes too long."""
    find = pattern.fullmatch if whole else pattern.search
    try:
        return find(text, timeout=_patience.seconds_for(text))
    except (TimeoutError, MemoryError):
        _patience.lose()
        raise EvaluatorError(
            f"the pattern {pattern.pattern!r:.60} timed out on this answer. "
            "Rewrite repeats that overlap or nest, such as (a|aa)+ or .*.*"
        ) from None
