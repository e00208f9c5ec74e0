"""Try it: one of the settings' suites on one of their models, in a process of its own.

A run can then neither slow the pages nor take the server down with it.
"""

import subprocess
import sys
import tempfile
from contextlib import suppress
from threading import Lock

import msgspec
from msgspec.structs import replace

from evalkeel.base.clock import now
from evalkeel.base.errors import EvalkeelError, InputError, RunStopped
from evalkeel.base.redaction import redact
from evalkeel.record.directory import new_run_id
from evalkeel.settings.models import ModelEntry, as_fields
from evalkeel.settings.project import Settings

LIMITS = (20, 100)
_OUTPUT_SHOWN = 4000
_PATIENCE_S = 5


class Launch:
    def __init__(self, settings: Settings) -> None:
        self.run_id = new_run_id(now())
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `close`
        with tempfile.TemporaryFile() as order:
            order.write(msgspec.json.encode(settings))
            order.seek(0)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-X", "utf8", "-m", __name__, self.run_id],
                stdin=order,
                stdout=self._output,
                stderr=self._output,
            )

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def failure(self) -> str | None:
        """The end of what it printed, if it ended badly."""
        if not self._process.poll():
            return None
        self._output.seek(0)
        return redact(self._output.read().decode(errors="replace"))[-_OUTPUT_SHOWN:].strip()

    def stop(self) -> None:
        """Its rows are on disk already, so it can be resumed."""
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_PATIENCE_S)

    def close(self) -> None:
        self.stop()
        self._output.close()


class Launcher:
    """One run at a time, so that a second click does not pay twice."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = Lock()
        self.suites = list(dict.fromkeys(filter(None, (settings.suite, *settings.suites))))
        self.models = {_name(entry): entry for entry in (*settings.model, *settings.models)}
        self.latest: Launch | None = None

    def start(self, suite: str, model: str, limit: int | None) -> Launch:
        if suite not in self.suites or model not in self.models or limit not in (None, *LIMITS):
            raise InputError("choose a suite and a model that evalkeel.yaml lists.")
        chosen = replace(
            self._settings,
            suite=suite,
            model=(self.models[model],),
            limit=limit or self._settings.limit,
        )
        with self._lock:
            if self.latest and self.latest.running:
                raise InputError("a run that was started here is still going. Wait, or stop it.")
            self.close()
            self.latest = Launch(chosen)
            return self.latest

    def close(self) -> None:
        if self.latest:
            self.latest.close()


def _name(entry: ModelEntry) -> str:
    fields = as_fields(entry)
    return redact(str(fields.get("name") or fields.get("model")))


def _run(run_id: str) -> None:
    from evalkeel.workflows.matrix import Matrix

    settings = msgspec.json.decode(sys.stdin.buffer.read(), type=Settings)
    try:
        outcomes = list(Matrix(str(settings.suite), settings, run_id=run_id).run())
        for outcome in outcomes:
            if isinstance(outcome, RunStopped):
                raise outcome
    except EvalkeelError as error:
        sys.exit(redact(str(error)))


if __name__ == "__main__":
    _run(sys.argv[1])
