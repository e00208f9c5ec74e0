"""Run and check on a timetable.

Each job has a process of its own: a crash or a leak ends with it, and it loads pulled code afresh.
"""

import logging
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import NoReturn
from zoneinfo import ZoneInfo

import msgspec
from filelock import FileLock, Timeout

from evalkeel.alerts.delivery import Notifier
from evalkeel.alerts.timetable import next_due
from evalkeel.base.clock import now
from evalkeel.base.errors import EvalkeelError, InputError
from evalkeel.base.files import write_json
from evalkeel.base.hashing import content_hash
from evalkeel.base.redaction import describe_error, redact
from evalkeel.settings.project import Settings
from evalkeel.settings.schedule import ScheduledJob

_TICK_S = 0.25
_WATCH_EVERY_S = 900
_PULL_TIMEOUT_S = 120

log = logging.getLogger(__name__)


@contextmanager
def alone(results_dir: Path, what: str) -> Iterator[None]:
    """Be the folder's only scheduler, or its only job."""
    lock = FileLock(results_dir / f".{what}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"another {what} is running in {results_dir}. Let it end.") from None
    try:
        yield
    finally:
        lock.release()


def pull(suite: Path) -> None:
    """If that fails the suite is run as it is: an old suite is better than a blind spot."""
    try:
        subprocess.run(
            ["git", "-C", suite.parent, "pull", "--ff-only", "--quiet"],
            env=os.environ | {"GIT_TERMINAL_PROMPT": "0"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PULL_TIMEOUT_S,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        said = " ".join(redact(str(getattr(error, "stderr", "") or error)).split())
        log.warning("git pull failed, so %s is run as it is: %s", suite, said)


class Scheduler:
    """Jobs run one at a time. Turns that pass while it is down are made up for with one run."""

    def __init__(
        self, load: Callable[[], Settings], command_for: Callable[[int], Sequence[str]]
    ) -> None:
        """`command_for` gives the command that does the job of a number, from 1."""
        self._load, self._command_for = load, command_for
        self._settings = with_sound_jobs(load())
        self._state_file = self._settings.results_dir / "schedule.json"
        self._served: dict[str, datetime] = {}
        self._next_watch = time.monotonic() + _WATCH_EVERY_S

    def run_forever(self) -> NoReturn:
        with alone(self._settings.results_dir, "scheduler"):
            with suppress(FileNotFoundError, msgspec.DecodeError):
                text = self._state_file.read_bytes()
                self._served = msgspec.json.decode(text, type=dict[str, datetime])
            # Said now, and not at the first alert. A broken channel must not stop the watching.
            for fault in Notifier(self._settings.alerts).deliver([]):
                log.warning("channel %s cannot work: %s", fault.channel, fault.error)
            while True:
                due, number, job = self._next()
                local = due.astimezone(ZoneInfo(job.timezone))
                log.info("job %d is due at %s", number, f"{local:%Y-%m-%d %H:%M:%S} {job.timezone}")
                while now() < due:
                    self._idle()
                if self._keeps_its_place(number, job):
                    self._do(number)
                    self._served[content_hash(job)] = now()

    def _next(self) -> tuple[datetime, int, ScheduledJob]:
        jobs = self._settings.schedule
        self._served = {key: self._served.get(key, now()) for key in map(content_hash, jobs)}
        with _survived("saving the schedule's state"):
            write_json(self._state_file, self._served)
        return min(
            (next_due(job, self._served[content_hash(job)]), number, job)
            for number, job in enumerate(jobs, 1)
        )

    def _keeps_its_place(self, number: int, job: ScheduledJob) -> bool:
        """The job's process reads the settings anew, and they may have been edited or pulled."""
        with _survived("reading the settings again"):
            self._settings = with_sound_jobs(self._load())
        return self._settings.schedule[number - 1 : number] == (job,)

    def _do(self, number: int) -> None:
        with (
            _survived(f"job {number}"),
            subprocess.Popen(self._command_for(number), stdin=subprocess.DEVNULL) as process,
        ):
            try:
                while process.poll() is None:
                    self._idle()
            finally:
                process.terminate()
            log.info("job %d ended with status %d", number, process.returncode)

    def _idle(self) -> None:
        """Checks between jobs retry failed deliveries, and notice a job that hangs or dies."""
        time.sleep(_TICK_S)
        if time.monotonic() >= self._next_watch:
            from evalkeel.alerts.alerter import DriftAlerter

            with _survived("the check between jobs"):
                DriftAlerter(settings=self._settings).examine()
            self._next_watch = time.monotonic() + _WATCH_EVERY_S


def with_sound_jobs(settings: Settings) -> Settings:
    if not settings.schedule:
        raise InputError(
            'there are no jobs. Add to evalkeel.yaml: schedule: [{cron: "0 2,14 * * *"}]'
        )
    for number, job in enumerate(settings.schedule, 1):
        next_due(job, now())
        if not ((job.suite or settings.suite) and (job.model or settings.model)):
            raise InputError(f"schedule: give job {number}, or the settings, a suite and a model.")
    return settings


@contextmanager
def _survived(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        said = str(error) if isinstance(error, EvalkeelError) else describe_error(error)
        log.warning("%s failed: %s", what, said)
