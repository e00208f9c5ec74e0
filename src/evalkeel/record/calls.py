"""`calls.jsonl`: each call of an episode, saved as it ends, until every row has its answer."""

from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from evalkeel.base.redaction import secrets_in
from evalkeel.core.completion import Completion

CALLS = "calls.jsonl"

EpisodeKey = tuple[str, int]
"""A case's id, and the repeat."""


class _Entry(msgspec.Struct, omit_defaults=True, gc=False):
    episode: EpisodeKey
    number: int
    """Its place among the episode's calls. It replaces that call and all after it."""
    outcome: Completion | None
    """None if the call left state behind that cannot be brought back."""


_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(_Entry).decode


class CallLog:
    def __init__(self, path: Path, answered: Container[EpisodeKey]) -> None:
        """Reads what an earlier process saved of the episodes that are not `answered`."""
        self._path = path
        self._writer: BinaryIO | None = None
        self._starts: dict[EpisodeKey, list[int]] = {}
        self.restarted: set[EpisodeKey] = set()
        """The episodes that were begun, and must begin again since their state is lost."""
        with suppress(FileNotFoundError), path.open("r+b") as file:
            end = 0
            for line in file:
                if line.endswith(b"\n"):
                    with suppress(msgspec.DecodeError, UnicodeDecodeError):
                        if (entry := _decode(line)).episode not in answered:
                            self._recover(entry, end)
                    end += len(line)
            file.truncate(end)  # a torn last line

    def _recover(self, entry: _Entry, start: int) -> None:
        starts = self._starts.setdefault(entry.episode, [])
        if entry.outcome is None:
            starts.clear()
            self.restarted.add(entry.episode)
        elif entry.number <= len(starts):  # what follows a gap is of no use
            starts[entry.number :] = [start]
            self.restarted.discard(entry.episode)

    def saved(self, episode: EpisodeKey) -> list[Completion]:
        """The outcomes of the episode's first calls, in order."""
        if not (starts := self._starts.pop(episode, None)):
            return []
        outcomes = []
        with self._path.open("rb") as file:
            for start in starts:
                file.seek(start)
                outcomes.append(_decode(file.readline()).outcome)
        return [outcome for outcome in outcomes if outcome]

    def add(self, episode: EpisodeKey, number: int, outcome: Completion | None) -> None:
        """An outcome with a secret is left out: masked, it is not what was said."""
        line = _encode(_Entry(episode, number, outcome)) + b"\n"
        if outcome is None or not secrets_in(line):
            self._writer = self._writer or self._path.open("ab")
            self._writer.write(line)
            self._writer.flush()

    def close(self, *, keep: bool) -> None:
        if self._writer:
            with suppress(OSError):  # a full disk was reported when the line was written
                self._writer.close()
        if not keep:
            self._path.unlink(missing_ok=True)
