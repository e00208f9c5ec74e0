"""Choose what a run is compared with when the user names nothing."""

from collections.abc import Iterable, Sequence

from evalkeel.history.alert_log import Alert
from evalkeel.history.entries import IndexedRun, Series


def baseline_series(series: Series, pinned: Iterable[Series]) -> Series | None:
    """Which of the `pinned` series' baselines applies: its own, or else its suite's only one.

    A change may swap the model, and the new model then has no baseline of its own.
    """
    of_suite = {other for other in pinned if other[0] == series[0]}
    return series if series in of_suite else of_suite.pop() if len(of_suite) == 1 else None


def last_good_run(
    runs: Sequence[IndexedRun], alerts: Iterable[Alert], min_coverage: float
) -> IndexedRun | None:
    """The last run with enough scores before any active drop began, and before the latest run."""
    drops = (a for a in alerts if a.status == "active" and a.kind in ("drift", "floor"))
    began = min((alert.began_at for alert in drops if not alert.once), default=None)
    before = (run for run in reversed(runs[:-1]) if began is None or run.timestamp < began)
    return next((run for run in before if run.report["coverage"] >= min_coverage), None)
