"""Answers kept between runs, for work on evaluators and prompts."""

import logging
import sqlite3
from collections.abc import Sequence
from pathlib import Path

import msgspec

from evalkeel.base.redaction import secrets_in
from evalkeel.core.completion import Completion, Flag

log = logging.getLogger(__name__)


class AnswerCache:
    def __init__(self, results_dir: Path) -> None:
        results_dir.mkdir(parents=True, exist_ok=True)
        self._path = results_dir / "cache.db"
        self._database: sqlite3.Connection | None = sqlite3.connect(
            self._path, timeout=30, isolation_level=None, check_same_thread=False
        )
        self._execute("PRAGMA journal_mode = WAL")
        self._execute("PRAGMA synchronous = NORMAL")
        self._execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer BLOB)")

    def get(self, key: str) -> Completion | None:
        """The cached answer, flagged as cached, with no latency or cost of its own."""
        found = self._execute("SELECT answer FROM answers WHERE key = ?", [key])
        if found is None:
            return None
        answer = msgspec.json.decode(found[0], type=Completion)
        usage = msgspec.structs.replace(answer.usage, cost=0.0)
        return msgspec.structs.replace(
            answer,
            flags=(*answer.flags, Flag.CACHED),
            usage=usage,
            latency_s=None,
            first_token_s=None,
        )

    def put(self, key: str, answer: Completion) -> None:
        """Store the answer, unless it holds a secret: masked, it might be scored differently."""
        if not secrets_in(encoded := msgspec.json.encode(answer)):
            self._execute("REPLACE INTO answers VALUES (?, ?)", [key, encoded])

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def _execute(self, statement: str, values: Sequence[object] = ()) -> tuple[bytes] | None:
        """Run a statement. If the cache fails, the run goes on without it."""
        try:
            return self._database.execute(statement, values).fetchone() if self._database else None
        except sqlite3.Error as error:
            log.warning(
                "going on without the cache: %s. If that lasts, delete %s.", error, self._path
            )
            self.close()
            return None
