"""The step that puts a finished run in the history."""

from evalkeel.run.record import RunRecord
from evalkeel.settings.project import Settings


def index_run(record: RunRecord, settings: Settings) -> None:
    """It never fails the run: the directory is the record, and can be indexed later."""
