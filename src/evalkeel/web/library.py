"""What the pages know of a project. It calls no model, sends no alert and changes no run."""

import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from time import time

import msgspec
from msgspec.structs import replace

from evalkeel.alerts.alerter import DriftAlerter
from evalkeel.analysis.calibration import Calibration
from evalkeel.analysis.clusters.topics import Clusters
from evalkeel.analysis.compare.comparison import Comparison
from evalkeel.analysis.leaderboard import Leaderboard
from evalkeel.base.errors import InputError
from evalkeel.history.alert_log import Alert
from evalkeel.history.baselines import baseline_path
from evalkeel.history.entries import IndexedRun, Series, SeriesInfo
from evalkeel.history.grid import Grid
from evalkeel.history.store import EvalResultStore
from evalkeel.record.directory import PINNED, ROWS
from evalkeel.record.labels import LABELS, Label, RowKey, read_labels, review_order
from evalkeel.record.row import Row
from evalkeel.record.verification import Verification, verify
from evalkeel.report.export.prometheus import metrics_text
from evalkeel.report.html.cases import with_short_texts
from evalkeel.report.html.standing import Standing
from evalkeel.settings.project import Settings
from evalkeel.web.catalog import Catalog, KnownRun, NotFound
from evalkeel.web.memo import Memo, stamp
from evalkeel.web.row_index import RowIndex
from evalkeel.workflows.calibrating import calibrate
from evalkeel.workflows.clustering import clusters
from evalkeel.workflows.comparing import compare_sources, explained
from evalkeel.workflows.ranking import WEIGHTS_FILE, leaderboard
from evalkeel.workflows.sources import CaseRows, Source

_CASES_ON_HOME = 4
_MISSED_RUNS_NOTICED_WITHIN_S = 600


class Library:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = EvalResultStore(settings=settings)
        self.catalog = Catalog(self.store)
        self.alerter = DriftAlerter(channels=[], store=self.store, settings=settings)
        self._results, self._metrics = Memo(64), Memo(1)
        self._standings: dict[Series, Memo] = {}
        # These hold something for every row of a run, and so hold few runs.
        self._indexes, self._comparisons, self._labels = Memo(6), Memo(6), Memo(2)
        self._per_row = Memo(8)

    def index(self, run: KnownRun) -> RowIndex:
        version = stamp(run.record.path / ROWS)
        # While a run goes on its file only grows; at its end another file takes its place.
        key = run, version if run.report else version and version[0]
        return self._indexes.get(key, lambda: RowIndex(run.record, live=not run.report)).catch_up()

    def standings(self) -> list[Standing]:
        """The gravest first."""
        stored = self.store.alerts.read()
        found = [self._standing(info, stored) for info in self.store.series()]
        return sorted(found, key=Standing.order)

    def problems(self, standings: Sequence[Standing]) -> list[str]:
        """Of the runs that the history refused, and those whose comparison is missing."""
        names = (name for each in standings if not each.comparison for name in each.pair.values())
        runs = filter(None, map(self.catalog.get, names))
        found = [*self.store.refused.values(), *(run.problem for run in runs)]
        return list(dict.fromkeys(filter(None, found)))

    def standing(self, series: Series) -> Standing:
        for info in self.store.series():
            if info.series == series:
                return self._standing(info, self.store.alerts.read())
        raise NotFound(" / ".join(series))

    def _standing(self, info: SeriesInfo, stored: Sequence[Alert]) -> Standing:
        own = [alert for alert in stored if alert.series == info.series]
        key = (
            (info.runs, info.latest.report["digest"], msgspec.json.encode(own)),
            tuple(run for run in self.catalog.by_series.get(info.series, ()) if run.report),
            stamp(baseline_path(self.settings.results_dir, info.series)),
            time() // _MISSED_RUNS_NOTICED_WITHIN_S if self.settings.schedule else None,
        )
        memo = self._standings.setdefault(info.series, Memo(1))
        return memo.get(key, lambda: self._examined(info.series, own))

    def _examined(self, series: Series, stored: Sequence[Alert]) -> Standing:
        runs, alerts = self.store.runs(series), self.alerter.preview(series)
        base, new = self._last_good(runs, alerts), self.catalog.get(runs[-1].run_id)
        return Standing(
            runs,
            alerts,
            frozenset(alert.id for alert in stored),
            self._change(base, new) if new and (base or self.is_pinned(new)) else None,
            {"base": base.name if base else PINNED, "new": runs[-1].run_id},
        )

    def histogram(self, run: IndexedRun) -> list[int]:
        key = "histogram", run.run_id, run.report["digest"]
        return self._results.get(key, lambda: self.store.grid([run.run_id]).histogram())

    def _last_good(self, runs: Sequence[IndexedRun], alerts: Sequence[Alert]) -> KnownRun | None:
        """The last run with enough scores before any drop began, and before the latest."""
        drops = (a for a in alerts if a.status == "active" and a.kind in ("drift", "floor"))
        began = min((alert.began_at for alert in drops if not alert.once), default=None)
        before = [run for run in runs[:-1] if began is None or run.timestamp < began]
        sound = [run for run in before if run.report["coverage"] >= self.settings.min_coverage]
        return self.catalog.get(sound[-1].run_id) if sound else None

    def _change(self, base: KnownRun | None, new: KnownRun) -> Comparison | None:
        def compared() -> Comparison:
            sources = self._sources(base, new)
            found = compare_sources(*sources, self.settings, "rules", _CASES_ON_HOME)
            return with_short_texts(explained(replace(found, fixed_cases=[]), *sources))

        with suppress(InputError):  # one damaged run must not take the other series with it
            found = self._results.get(("latest", self._pair_key(base, new)), compared)
            return found if found.base.run_id != found.new.run_id else None
        return None

    def is_pinned(self, run: KnownRun) -> bool:
        return baseline_path(self.settings.results_dir, run.meta.series).exists()

    def baseline_for(self, series: Series) -> Series | None:
        """Whose baseline serves it: its own, or else the only one among its suite's models."""
        alike = (other for other in self.catalog.by_series if other[0] == series[0])
        pinned = [each for each in alike if baseline_path(self.settings.results_dir, each).exists()]
        return series if series in pinned else pinned[0] if len(pinned) == 1 else None

    def comparison(self, base: KnownRun | None, new: KnownRun) -> Comparison:
        """With every case that moved, and none of their text. No `base` is the pinned one."""
        return self._comparisons.get(
            self._pair_key(base, new),
            lambda: compare_sources(*self._sources(base, new), self.settings, "rules", sys.maxsize),
        )

    def with_text(self, comparison: Comparison, base: KnownRun | None, new: KnownRun) -> Comparison:
        if not base and (run := self.catalog.get(comparison.base.run_id)):
            same = run.report and run.report["digest"] == comparison.base.digest
            base = run if same and not run.problem else None
        before: CaseRows = self.index(base) if base else _NoRows()
        return explained(comparison, before, self.index(new))

    def _sources(self, base: KnownRun | None, new: KnownRun) -> tuple[Source, Source]:
        folder = self.settings.results_dir
        after = Source.find(new.record, folder)
        return Source.base_for(new.meta, base.record if base else None, folder, beside=after), after

    def _pair_key(self, base: KnownRun | None, new: KnownRun) -> tuple[object, KnownRun]:
        pinned = self.settings.results_dir.glob("baselines/*")
        return base or frozenset(map(stamp, pinned)), new

    def metrics(self) -> bytes:
        sources = msgspec.json.encode([self.store.series(), self.store.alerts.read()])
        return self._metrics.get(sources, lambda: metrics_text(self.store))

    def grid(self, runs: Sequence[KnownRun]) -> Grid:
        ids = [run.meta.run_id for run in runs]
        return self._per_row.get(("grid", *runs), lambda: self.store.grid(ids))

    def leaderboard(self, suite: str) -> Leaderboard:
        runs = tuple(run for run in self.catalog.finished() if run.meta.dataset_info.name == suite)
        return self._results.get(
            ("leaderboard", runs, stamp(WEIGHTS_FILE)),
            lambda: leaderboard(suite=suite, settings=self.settings),
        )

    def clusters(self, *runs: KnownRun) -> Clusters:
        records = [run.record for run in runs]
        return self._per_row.get(
            ("clusters", *runs), lambda: clusters(records, settings=self.settings)
        )

    def verification(self, run: KnownRun) -> Verification:
        return self._results.get(("verify", run), lambda: verify(run.record))

    def review_order(self, count: int) -> list[int]:
        return self._per_row.get(("order", count), lambda: review_order(count))

    def labels(self, run: KnownRun) -> dict[RowKey, Label]:
        return self._labels.get(self._labels_key(run), lambda: read_labels(run.record))

    def calibration(self, run: KnownRun) -> Calibration:
        return self._results.get(
            ("calibrate", self._labels_key(run)),
            lambda: calibrate(run.record, settings=self.settings),
        )

    def _labels_key(self, run: KnownRun) -> tuple[KnownRun, frozenset[object]]:
        """A rescore also has the labels of the runs that its answers came from."""
        related = self.catalog.by_series.get(run.meta.series, ()) if run.meta.source_run else ()
        return run, frozenset(stamp(each.record.path / LABELS) for each in (run, *related))


class _NoRows:
    """A baseline file whose run is gone."""

    def rows_of(self, ids: Collection[str]) -> Iterator[list[Row]]:
        return iter(())
