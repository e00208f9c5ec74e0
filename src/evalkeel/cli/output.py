"""Results go to standard output; progress, notices and errors to standard error."""

import logging
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from evalkeel.base.redaction import redact
from evalkeel.report.text import printable


def emit(value: object) -> None:
    """One line of JSON, in UTF-8 whatever the console's encoding."""
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
    sys.stdout.buffer.flush()


def wrote(paths: Iterable[Path], *, as_json: bool) -> None:
    if as_json:
        emit({"files": [str(path) for path in paths]})
    else:
        print("\n".join(f"wrote {path}" for path in paths))


def note(message: str) -> None:
    print(printable(message), file=sys.stderr)


def fail(message: str) -> None:
    note(f"error: {redact(message)}")


def crashed() -> None:
    note(f"{redact(traceback.format_exc())}error: this is a bug in evalkeel. Please report it.")


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        kind = "warning" if record.levelno >= logging.WARNING else "note"
        note(f"{kind}: {redact(record.getMessage())}")


@contextmanager
def notices() -> Iterator[None]:
    """Show what the package logs."""
    logger, handler = logging.getLogger("evalkeel"), _Notices()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
