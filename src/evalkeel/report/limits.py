"""Checks of limits in words, as plain text that a page or a comment must still escape.

- A summary, a comment or pytest's message: `limit_lines(checks, language)`.
- JUnit: a test case for each check, named `limit_name(check)`, with `limit_line(check)` as its
  message. `failed` is a failure, `unchecked` an error, and `skipped` is skipped.
"""

from collections.abc import Iterable

from evalkeel.analysis.limits import LimitCheck
from evalkeel.locale import Translator
from evalkeel.report.text import dollars, one_line, percent, seconds
from evalkeel.settings.limits import FLOORS, OUTRIGHT

_ORDER = ("failed", "unchecked", "met", "skipped")


def limit_lines(checks: Iterable[LimitCheck], language: str = "en") -> list[str]:
    """A sentence for each check, the failures first."""
    ordered = sorted(checks, key=lambda check: _ORDER.index(check.status))
    return [limit_line(check, language) for check in ordered]


def limit_line(check: LimitCheck, language: str = "en") -> str:
    t = Translator("limits", language)
    return t(f"line_{check.status}", what=limit_name(check, language), finding=_finding(check, t))


def limit_name(check: LimitCheck, language: str = "en") -> str:
    return Translator("limits", language)(check.key, name=one_line(check.name))


def _finding(check: LimitCheck, t: Translator) -> str:
    if check.reason:
        return t(check.reason)
    value = _amount(check.key, check.value)
    if check.key in FLOORS:
        return t(f"floor_{check.status}", value=value, limit=percent(check.limit))
    if check.key in OUTRIGHT:
        return t(f"bound_{check.status}", value=value, limit=_amount(check.key, check.limit))
    unproven = check.status == "met" and (check.increase or 0) > check.limit
    return t(
        "increase_unproven" if unproven else f"increase_{check.status}",
        change=_change(check, t),
        base=_amount(check.key, check.base),
        value=value,
        n=check.cases,
        limit=f"+{100 * check.limit:g}%",
    )


def _change(check: LimitCheck, t: Translator) -> str:
    if check.increase is None and check.value:
        return t("from_nothing")
    increase = check.increase or 0.0
    return t("times", ratio=f"{1 + increase:,.1f}") if increase >= 2 else f"{increase:+.1%}"


def _amount(key: str, value: float | None) -> str:
    if key in FLOORS:
        return percent(value)
    if "latency" in key:
        return seconds(value)
    return dollars(value) if "cost" in key else f"{value or 0:,.1f}".removesuffix(".0")
