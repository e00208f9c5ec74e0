"""Times in records are UTC, in ISO 8601."""

from datetime import UTC, datetime, timedelta

from evalkeel.base.errors import InputError

EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)
_CLOCK_SKEW = timedelta(minutes=5)


def now() -> datetime:
    return datetime.now(UTC)


def parse_time(value: str | datetime) -> datetime:
    """The moment in UTC. A time with no zone is taken as UTC."""
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(value)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise InputError(f"'{value}' is not a time. Write it like 2026-03-01T02:00:00Z.") from None


def parse_past_time(value: str | datetime) -> datetime:
    """The time of something that has happened. Another machine's clock may be a little ahead."""
    moment, present = parse_time(value), now()
    if moment > present + _CLOCK_SKEW:
        raise InputError(
            f"'{value}' is in the future: it is now {present:%Y-%m-%dT%H:%MZ}. Check the date, "
            "and give a local time its zone, like 2026-03-01T10:00+08:00."
        )
    if moment < EARLIEST:
        raise InputError(f"'{value}' is before {EARLIEST.year}. Check the year.")
    return min(moment, present)
