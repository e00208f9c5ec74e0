"""`preambles.jsonl`: the system text and examples that rows share, stored once by content."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from evalkeel.base.hashing import content_hash
from evalkeel.core.message import Message

# A template can give every case its own. One that is stored twice only takes room.
_REMEMBERED = 1000


class _Entry(msgspec.Struct):
    hash: str
    messages: list[Message]


class Preambles:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._last: tuple[Sequence[Message], str] = (), ""
        self._written: deque[str] = deque(maxlen=_REMEMBERED)

    def add(self, messages: Sequence[Message]) -> str:
        """Store these messages unless that was done lately, and give their hash."""
        if messages != self._last[0]:
            key = content_hash(messages)
            if key not in self._written:
                with self._path.open("a+b") as file:
                    file.seek(max(0, file.tell() - 1))
                    torn = file.read() not in (b"", b"\n")
                    line = msgspec.json.encode(_Entry(key, list(messages)))
                    file.write(b"\n" * torn + line + b"\n")
                self._written.append(key)
            self._last = messages, key
        return self._last[1]

    def get(self, key: str) -> list[Message] | None:
        """None if it is missing, or no longer has this hash."""
        if key not in self._starts:
            vars(self).pop("_starts")  # the run may have added it since
        if (start := self._starts.get(key)) is None:
            return None
        with self._path.open("rb") as file:
            file.seek(start)
            return msgspec.json.decode(file.readline(), type=_Entry).messages

    @cached_property
    def _starts(self) -> dict[str, int]:
        starts, position = {}, 0
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            for line in file:
                with suppress(msgspec.DecodeError, UnicodeDecodeError):
                    entry = msgspec.json.decode(line, type=_Entry)
                    starts[content_hash(entry.messages)] = position
                position += len(line)
        return starts
