"""All that the checks know of one series."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from evalkeel.analysis.drift.episodes import Pinned
from evalkeel.analysis.results import CaseResult, RunResults
from evalkeel.core.completion import Flag
from evalkeel.history.alert_log import Alert, Kind
from evalkeel.history.entries import IndexedRun
from evalkeel.history.grid import Grid, GridCase, Matrix, Places
from evalkeel.settings.project import Settings


@dataclass(frozen=True)
class SeriesHistory:
    runs: Sequence[IndexedRun]
    grid: Grid
    baseline: RunResults | None
    alerts: Sequence[Alert]
    settings: Settings
    now: datetime
    results_dir: Path

    @cached_property
    def pinned(self) -> Pinned | None:
        if not self.baseline:
            return None
        scores = self.of_baseline(lambda case: fmean(case.scores) if case.scores else np.nan)
        meta = self.baseline.meta
        return Pinned(scores, self._place(meta.run_id, meta.timestamp))

    def of_baseline(self, figure: Callable[[CaseResult], float]) -> Matrix:
        """As a row of the grid."""
        places = Places(self.grid.cases)
        row = np.full(len(self.grid.cases) + 1, np.nan, np.float32)
        for case in self.baseline.cases if self.baseline else ():
            if Flag.CACHED not in case.flags:
                known = GridCase(case.id, case.case_hash, case.evaluator_hash, case.category, None)
                row[places.find(known)] = figure(case)
        return row[:-1]

    @cached_property
    def sound(self) -> list[int]:
        """The runs with enough of their rows scored."""
        floor = self.settings.min_coverage
        return [place for place, run in enumerate(self.runs) if run.report["coverage"] >= floor]

    def accepted(self, kind: Kind) -> dict[str | None, int]:
        """By category: the last run whose level was accepted."""
        return {
            alert.category: max(0, self._place(alert.latest_run, alert.latest_at))
            for alert in self.alerts
            if alert.kind == kind and alert.status == "accepted"
        }

    def finding(
        self,
        kind: Kind,
        began: int,
        ended: int | None,
        baseline: float | None = None,
        current: float | None = None,
        **fields: Any,
    ) -> Alert:
        """An alert that lasts, or one that ended with the run `ended`."""
        first, last = self.runs[began], self.runs[-1 if ended is None else ended]
        drop = None if baseline is None or current is None else baseline - current
        baseline, current, drop = (x and round(x, 6) for x in (baseline, current, drop))
        return Alert(
            kind=kind,
            suite=last.suite,
            model=last.model,
            baseline=baseline,
            current=current,
            drop=drop,
            began_run=first.run_id,
            began_at=first.timestamp,
            latest_run=last.run_id,
            latest_at=last.timestamp,
            status="active" if ended is None else "recovered",
            **fields,
        )

    def _place(self, run_id: str, moment: datetime) -> int:
        """Of that run, or else of the last one that is not later."""
        places = (place for place, run in enumerate(self.runs) if run.run_id == run_id)
        return next(places, bisect_right(self.runs, moment, key=lambda run: run.timestamp) - 1)
