"""Many JSON lines by number, kept in a file so that their size costs no memory."""

import weakref
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import accumulate
from pathlib import Path
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import IO

_MAX_IN_MEMORY = 8 << 20
_BLOCK = 1 << 16


class LineFile:
    def __init__(self, file: IO[bytes], starts: "array[int]") -> None:
        self._file = file
        self._starts = starts
        self._position_lock = Lock()
        weakref.finalize(self, file.close)

    @classmethod
    def spool(cls, lines: Iterable[bytes]) -> "LineFile":
        """Keep `lines`, each with its line feed, in a temporary file."""
        file = SpooledTemporaryFile(_MAX_IN_MEMORY)  # noqa: SIM115 - closed with the object
        starts, block, written = array("q", [0]), bytearray(), 0
        kept = cls(file, starts)
        for line in lines:
            block += line
            starts.append(written + len(block))
            if len(block) > _BLOCK:
                written += file.write(block)
                block.clear()
        file.write(block)
        return kept

    @classmethod
    def open(cls, path: Path) -> "LineFile":
        file = path.open("rb")
        return cls(file, array("q", accumulate(map(len, file), initial=0)))

    def __reduce__(self) -> tuple[object, ...]:
        return LineFile.spool, (list(self),)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, number: int) -> bytes:
        return self._read(number, number + 1)

    def __iter__(self) -> Iterator[bytes]:
        first = 0
        while first < len(self):
            end = bisect_left(self._starts, self._starts[first] + _BLOCK, first, len(self))
            yield from BytesIO(self._read(first, end))
            first = end

    def _read(self, first: int, end: int) -> bytes:
        with self._position_lock:
            self._file.seek(self._starts[first])
            return self._file.read(self._starts[end] - self._starts[first])
