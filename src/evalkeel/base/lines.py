"""Many JSON lines by number, kept in a file so that their size costs no memory."""

import shutil
import weakref
from array import array
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import IO

_MOST_IN_MEMORY = 16 << 20


class LineFile:
    def __init__(self, file: IO[bytes], starts: "array[int]") -> None:
        self._file = file
        self._starts = starts
        self._position_lock = Lock()
        weakref.finalize(self, file.close)

    @classmethod
    def spool(cls, lines: Iterable[bytes]) -> "LineFile":
        """Keep `lines`, each with its line feed, in a temporary file."""
        file = SpooledTemporaryFile(_MOST_IN_MEMORY)  # noqa: SIM115 - closed with the object
        starts = array("q", [0])
        kept = cls(file, starts)
        starts.extend(accumulate(map(file.write, lines)))
        return kept

    @classmethod
    def open(cls, path: Path) -> "LineFile":
        file = path.open("rb")
        return cls(file, array("q", accumulate(map(len, file), initial=0)))

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, number: int) -> bytes:
        start, end = self._starts[number], self._starts[number + 1]
        with self._position_lock:
            self._file.seek(start)
            return self._file.read(end - start)

    def copy_to(self, target: IO[bytes]) -> None:
        with self._position_lock:
            self._file.seek(0)
            shutil.copyfileobj(self._file, target)
