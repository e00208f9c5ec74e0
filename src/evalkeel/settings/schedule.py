"""The `schedule` section."""

from evalkeel.base.validation import Frozen


class ScheduledJob(Frozen, frozen=True, kw_only=True):
    cron: str
    timezone: str = "UTC"
