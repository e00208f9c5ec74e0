"""Times in records are UTC, in ISO 8601."""

from datetime import UTC, datetime

from evalkeel.base.errors import InputError


def now() -> datetime:
    return datetime.now(UTC)


def parse_time(value: str | datetime) -> datetime:
    """The moment in UTC. A time with no zone is taken as UTC."""
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(value)
    except ValueError:
        raise InputError(f"'{value}' is not a time. Write it like 2026-03-01T02:00:00Z.") from None
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
