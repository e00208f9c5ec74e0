"""How one series is doing: is it worse, why, and on which cases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from evalkeel.alerts.state import told_together
from evalkeel.alerts.wording import gravest
from evalkeel.analysis.compare.comparison import Comparison
from evalkeel.history.alert_log import Alert
from evalkeel.history.entries import IndexedRun, Series

State = Literal["critical", "warning", "regressed", "improved", "steady", "new"]
Trouble = list[Alert]
"""An alert, followed by those that are part of it."""

_GRAVEST_FIRST = get_args(State)
_SHORT_HISTORY = 10
_RUNS_IN_A_SPARKLINE = 60
_LEAST_SPARKLINE_RANGE = 0.2


@dataclass(frozen=True)
class Standing:
    runs: Sequence[IndexedRun]
    """Oldest first."""
    alerts: Sequence[Alert]
    """Past and active, as a check would leave them now."""
    checked: frozenset[str]
    """The ids of the alerts that a check has raised. The others have been sent to nobody."""
    comparison: Comparison | None
    """The latest run against the one before the trouble began, or else the one before it."""
    pair: Mapping[str, str]
    """The comparison's `base` and `new`, as a page names them."""

    @property
    def latest(self) -> IndexedRun:
        return self.runs[-1]

    @property
    def series(self) -> Series:
        return self.latest.suite, self.latest.model

    @property
    def key(self) -> dict[str, str]:
        return {"suite": self.latest.suite, "model": self.latest.model}

    @cached_property
    def active(self) -> list[Trouble]:
        """All that make a check fail, the gravest first."""
        groups = told_together([alert for alert in self.alerts if alert.status == "active"])
        return sorted(groups, key=lambda group: (gravest(group), group[0].once))

    @property
    def past(self) -> list[Trouble]:
        """The newest first."""
        return told_together([alert for alert in self.alerts if alert.status != "active"])[::-1]

    @cached_property
    def state(self) -> State:
        if self.active:
            return gravest(self.active[0])
        if not (found := self.comparison):
            return "steady" if len(self.runs) > 1 else "new"
        # After every run, a test at 5% would cry wolf, so alerts alone judge a long history.
        telling = found.model_changed or found.prompt_changed or len(self.runs) <= _SHORT_HISTORY
        accepted = any(
            (alert.status, alert.latest_run) == ("accepted", self.latest.run_id)
            for alert in self.alerts
        )
        if telling and not accepted and found.verdict in ("regressed", "improved"):
            return found.verdict
        return "steady"

    @property
    def unsent(self) -> bool:
        return any(lead.id not in self.checked for lead, *_ in self.active)

    @property
    def troubled(self) -> bool:
        return self.state in ("critical", "warning", "regressed")

    def order(self) -> tuple[int, str, str]:
        return _GRAVEST_FIRST.index(self.state), self.latest.suite, self.latest.model

    @cached_property
    def sparkline(self) -> list[tuple[float, float]]:
        """Points in a box of 100 by 100. A least range keeps noise from looking like news."""
        means = (run.report["mean_score"] for run in self.runs)
        if not (scores := [mean for mean in means if mean is not None]):
            return []
        size = -(-len(scores) // _RUNS_IN_A_SPARKLINE)
        parts = [scores[max(0, end - size) : end] for end in range(len(scores), 0, -size)]
        levels = [sum(part) / len(part) for part in reversed(parts)]
        middle = (min(levels) + max(levels)) / 2
        height = max(_LEAST_SPARKLINE_RANGE, max(levels) - min(levels))
        step = 100 / max(1, len(levels) - 1)
        return [
            (round(100 - step * back, 1), round(50 - 100 * (level - middle) / height, 1))
            for back, level in zip(reversed(range(len(levels))), levels, strict=True)
        ]
