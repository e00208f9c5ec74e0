"""Answers kept between runs, for work on evaluators and prompts."""

from pathlib import Path

import msgspec

from evalkeel.runners.types import Completion, Flag


class AnswerCache:
    def __init__(self, results_dir: Path) -> None:
        import sqlite3

        results_dir.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(
            results_dir / "cache.db", timeout=30, isolation_level=None, check_same_thread=False
        )
        self._database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer BLOB NOT NULL)"
        )

    def get(self, key: str) -> Completion | None:
        """The kept answer, marked, and with no latency or cost of its own."""
        found = self._database.execute("SELECT answer FROM answers WHERE key = ?", [key]).fetchone()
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
        self._database.execute(
            "REPLACE INTO answers VALUES (?, ?)", [key, msgspec.json.encode(answer)]
        )

    def close(self) -> None:
        self._database.close()
