"""The `schedule` section."""

from evalkeel.base.validation import Frozen
from evalkeel.settings.models import ModelEntry


class ScheduledJob(Frozen, frozen=True, kw_only=True):
    cron: str
    """Five fields, as in crontab; or six, with seconds first."""
    timezone: str = "UTC"
    suite: str | None = None
    """By default the settings' own."""
    model: ModelEntry | list[ModelEntry] | None = None
    """By default the settings' own."""
    git_pull: bool = False
    """First bring the repository that holds the suite up to date."""
