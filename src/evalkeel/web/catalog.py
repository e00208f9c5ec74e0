"""The runs in the results folder. A request can name only what is listed here."""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Lock

import msgspec

from evalkeel.base.errors import EvalkeelError, InputError
from evalkeel.history.entries import Series
from evalkeel.history.store import EvalResultStore
from evalkeel.record.confirmation import CONFIRMATION
from evalkeel.record.directory import CASES, LATEST, META, REPORT, ROWS, RunRecord
from evalkeel.record.meta import RunMeta
from evalkeel.record.summary import Report
from evalkeel.record.tally import Figures
from evalkeel.record.verification import first_problem
from evalkeel.web.memo import stamp

log = logging.getLogger(__name__)


class NotFound(InputError):
    """The request names a run, case or series that there is not."""


@dataclass(frozen=True, eq=False)
class ListedRun:
    """One version of a run. A change makes a new object, so it can be a cache's key."""

    name: str
    """The name of its folder."""
    record: RunRecord
    meta: RunMeta
    report: Report | None
    """None until it is finished."""

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.meta.evaluator_info.metric_names

    @cached_property
    def problem(self) -> str | None:
        """Why its figures cannot be trusted, if so."""
        return first_problem(self.record) if self.report else None


class Catalog:
    def __init__(self, store: EvalResultStore) -> None:
        self._store = store
        self._lock = Lock()
        self._stamps: dict[Path, object] = {}
        self._known: dict[Path, ListedRun | None] = {}
        self.runs: list[ListedRun] = []
        """The newest first."""
        self.by_series: dict[Series, list[ListedRun]] = {}

    def refresh(self) -> None:
        """Notice new, changed and deleted runs, and index them."""
        with self._lock:
            root = self._store.results_dir
            folders = root.iterdir() if root.is_dir() else ()
            stamps: dict[Path, object] = {
                folder: (meta, _stamps_once_finished(folder))
                for folder in folders
                if (meta := stamp(folder / META))
            }
            if stamps == self._stamps:
                return
            self._known = {
                folder: self._known[folder] if self._stamps.get(folder) == now else _read(folder)
                for folder, now in stamps.items()
            }
            known = filter(None, self._known.values())
            self.runs = sorted(known, key=lambda r: (r.meta.timestamp, r.meta.created))[::-1]
            self.by_series, self._stamps = _by_series(self.runs), stamps
            try:
                self._store.sync()
            except EvalkeelError as error:  # the runs themselves can still be shown
                log.warning("%s", error)

    def finished(self) -> list[ListedRun]:
        return [run for run in self.runs if run.report]

    def get(self, name: str | None) -> ListedRun | None:
        """By its folder's name, by the id that it had before a renaming, or as `latest`."""
        if name == LATEST:
            return max(self.runs, key=lambda run: run.meta.created, default=None)
        by_folder = (run for run in self.runs if run.name == name)
        by_id = (run for run in self.runs if run.meta.run_id == name)
        return next(by_folder, None) or next(by_id, None)

    def __getitem__(self, name: str) -> ListedRun:
        if not (run := self.get(name)):
            raise NotFound(name)
        return run


def _stamps_once_finished(folder: Path) -> object:
    report = stamp(folder / REPORT)
    return report and (report, *(stamp(folder / name) for name in (CASES, ROWS, CONFIRMATION)))


def _by_series(runs: list[ListedRun]) -> dict[Series, list[ListedRun]]:
    groups: dict[Series, list[ListedRun]] = {}
    for run in runs:
        groups.setdefault(run.meta.series, []).append(run)
    return groups


def _read(folder: Path) -> ListedRun | None:
    record = RunRecord(folder)
    try:
        if (report := record.report() if record.finished else None) is not None:
            msgspec.convert(report, Figures)
        return ListedRun(folder.name, record, record.meta, report)
    except msgspec.ValidationError as error:
        log.warning("%s is damaged, and left out: %s.", folder / REPORT, error)
    except (InputError, OSError) as error:
        log.warning("%s", error)
    return None
