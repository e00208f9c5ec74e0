"""The step that puts a finished run in the history."""

import logging
import time
from contextlib import suppress

from evalkeel.base.errors import EvalkeelError
from evalkeel.history.lookup import folders_of_own_runs
from evalkeel.history.store import EvalResultStore
from evalkeel.record.directory import RunRecord
from evalkeel.settings.project import Settings

_PATIENCE_S = 2
_REST_AFTER_FAILURE_S = 300
_BACKLOG_MARK = ".unindexed"

log = logging.getLogger(__name__)

_resting_until: dict[tuple[str, str | None], float] = {}


def index_run(record: RunRecord, settings: Settings) -> None:
    """Add a finished run to the database. A failure only warns, as it can be indexed later.

    After a failure the database is left alone for a while, so that a command that makes many runs
    waits and warns once.
    """
    folders_of_own_runs[record.run_id] = record.path.absolute()
    backlog = settings.results_dir.absolute() / _BACKLOG_MARK
    target = str(backlog), settings.database
    if time.monotonic() >= _resting_until.get(target, 0):
        try:
            store = EvalResultStore(settings=settings, patience_s=_PATIENCE_S)
            store.save(record)
            if backlog.exists():
                store.sync()
                backlog.unlink(missing_ok=True)
            return
        except (EvalkeelError, OSError) as error:
            log.warning("%s The run is kept, and a later command will index it.", error)
            _resting_until[target] = time.monotonic() + _REST_AFTER_FAILURE_S
    with suppress(OSError):
        backlog.touch()
