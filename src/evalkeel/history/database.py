"""Plain SQL on SQLite or PostgreSQL. All that differs between the two is in this file.

The drivers are used directly because every run is indexed: an ORM takes longer to import than a
small run takes to index.
"""

import re
import sqlite3
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from evalkeel.base.errors import EvalkeelError, InputError, import_extra
from evalkeel.base.redaction import redact, remember_secrets_in
from evalkeel.history.migrations import MIGRATIONS

Values = Sequence[object]

_URL = re.compile(r"([a-z][a-z0-9]+)(?:\+\w+)?://(.*)", re.DOTALL)
_WRITE_LOCK, _CHECK_LOCK = 0x6576_616C_01, 0x6576_616C_03
_LOCK_POLL_S = 0.2
_LONGEST_CONNECT_S = 10


class HistoryError(EvalkeelError):
    """The database cannot be used. The run directories are not affected."""


class Session(ABC):
    """One connection. Statements mark their parameters with `?`."""

    types: Mapping[str, str]

    @abstractmethod
    def run(self, sql: str, *values: object) -> list[Any]:
        """The rows that the statement gives, if any."""

    @abstractmethod
    def insert(self, table: str, rows: Sequence[Values]) -> None: ...

    @abstractmethod
    def has_table(self, name: str) -> bool: ...

    @abstractmethod
    def begin_writing(self) -> None:
        """Wait for other writers. What is not committed is undone when the connection closes."""


class Database(ABC):
    name: str
    """Safe to show."""

    def __init__(self, patience_s: float) -> None:
        self._patience_s = patience_s

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with self._connect(writing=False) as session:
            if self._pending(session):
                session.begin_writing()
                self._migrate(session)
                session.run("COMMIT")
            yield session

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """One transaction."""
        with self._connect(writing=True) as session:
            session.begin_writing()
            self._migrate(session)
            yield session
            session.run("COMMIT")

    @abstractmethod
    def exclusively(self) -> AbstractContextManager[object]:
        """A lock for long work, which does not hold up writers, and dies with its process."""

    @abstractmethod
    def _connect(self, *, writing: bool) -> AbstractContextManager[Session]: ...

    def _pending(self, session: Session) -> range:
        known = session.has_table("eval_migrations")
        [(version,)] = session.run("SELECT count(*) FROM eval_migrations") if known else [(0,)]
        if version > len(MIGRATIONS):
            raise InputError(
                f"{self.name} has schema {version}, and this evalkeel knows up to "
                f"{len(MIGRATIONS)}. Upgrade evalkeel."
            )
        return range(version, len(MIGRATIONS))

    def _migrate(self, session: Session) -> None:
        for step in self._pending(session):
            if step == 0:
                session.run("CREATE TABLE eval_migrations (version INTEGER PRIMARY KEY)")
            for statement in MIGRATIONS[step]:
                session.run(statement.format_map(session.types))
            session.run("INSERT INTO eval_migrations VALUES (?)", step + 1)

    def _failure(self, reason: object, remedy: str = "") -> HistoryError:
        said = str(reason).partition("\n")[0].rstrip(".")
        return HistoryError(redact(f"cannot use the history in {self.name}: {said}.{remedy}"))


def is_url(address: str) -> bool:
    return _URL.fullmatch(address) is not None


def open_database(address: str, patience_s: float) -> Database:
    """By path or URL. `patience_s` is the longest wait for a lock or a connection."""
    remember_secrets_in(address)
    if not (url := _URL.fullmatch(address)):
        return Sqlite(Path(address).expanduser(), patience_s)
    if url[1] == "sqlite":
        return Sqlite(Path(url[2].removeprefix("/")), patience_s)
    if url[1] in ("postgresql", "postgres"):
        return Postgres(f"postgresql://{url[2]}", patience_s)
    raise InputError(
        f"'{url[1]}' databases are not supported. Give a file's path, or "
        "postgresql://user:password@host/name."
    )


class _SqliteSession(Session):
    types = {"blob": "BLOB", "time": "TEXT", "utc_day": "substr(timestamp, 1, 10)"}

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def run(self, sql: str, *values: object) -> list[Any]:
        return self._connection.execute(sql, values).fetchall()

    def insert(self, table: str, rows: Sequence[Values]) -> None:
        if rows:
            marks = ", ".join("?" * len(rows[0]))
            self._connection.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)

    def has_table(self, name: str) -> bool:
        return bool(self.run("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    def begin_writing(self) -> None:
        self.run("BEGIN IMMEDIATE")


class Sqlite(Database):
    def __init__(self, path: Path, patience_s: float) -> None:
        super().__init__(patience_s)
        self.path = path.absolute()
        self.name = str(path)

    def exclusively(self) -> AbstractContextManager[object]:
        return FileLock(self.path.with_name(f".{self.path.name}.lock"))

    @contextmanager
    def _connect(self, *, writing: bool) -> Iterator[Session]:
        try:
            if writing:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            # A look at an empty history leaves no file behind.
            file = self.path if writing or self.path.exists() else ":memory:"
            connection = sqlite3.connect(file, timeout=self._patience_s, isolation_level=None)
            with closing(connection):
                yield _SqliteSession(connection)
        except (sqlite3.OperationalError, OSError) as error:
            raise self._failure(error) from None
        except sqlite3.DatabaseError as error:
            raise self._failure(error, " Delete it, and run: evalkeel reindex") from None


class _PostgresSession(Session):
    types = {
        "blob": "BYTEA",
        "time": "TIMESTAMPTZ",
        "utc_day": "to_char(timestamp AT TIME ZONE 'UTC', 'YYYY-MM-DD')",
    }

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def run(self, sql: str, *values: object) -> list[Any]:
        cursor = self._connection.execute(sql.replace("?", "%s"), _without_nul(values), binary=True)
        return list(cursor.fetchall()) if cursor.description else []

    def insert(self, table: str, rows: Sequence[Values]) -> None:
        with self._connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(_without_nul(row))

    def has_table(self, name: str) -> bool:
        # Unlike to_regclass, this sees a table that was made while we waited for the lock.
        found = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?"
        return bool(self.run(found, name))

    def begin_writing(self) -> None:
        self.run("SELECT pg_advisory_xact_lock(?)::text", _WRITE_LOCK)


def _without_nul(values: Iterable[object]) -> list[object]:
    """PostgreSQL's text cannot hold that character."""
    return [value.replace("\0", "\ufffd") if isinstance(value, str) else value for value in values]


class Postgres(Database):
    """No lock, setting or prepared statement outlives its transaction.

    A pooler such as PgBouncer hands the server's session to another client after each one.
    """

    def __init__(self, url: str, patience_s: float) -> None:
        super().__init__(patience_s)
        self._url = url
        self.name = f"postgresql://{url.removeprefix('postgresql://').rpartition('@')[2]}"
        self.name = self.name.partition("?")[0]

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        with self._connect(writing=True) as session:
            # Waiting inside a transaction could fill the pool that the lock's holder needs.
            while session.run("SELECT pg_try_advisory_xact_lock(?)", _CHECK_LOCK) != [(True,)]:
                session.run("ROLLBACK")
                time.sleep(_LOCK_POLL_S)
                session.run("BEGIN")
            session.run("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield

    @contextmanager
    def _connect(self, *, writing: bool) -> Iterator[Session]:
        psycopg = import_extra("psycopg", "postgres")
        milliseconds = round(1000 * self._patience_s)
        try:
            psycopg.conninfo.conninfo_to_dict(self._url)
        except psycopg.Error:  # its message quotes the part at fault, which may be the password
            raise InputError(
                f"the URL of {self.name} cannot be read. Write it like "
                "postgresql://user:password@host:5432/name, with %, @ and / percent-encoded."
            ) from None
        try:
            connection = psycopg.connect(
                self._url,
                autocommit=True,
                prepare_threshold=None,
                connect_timeout=min(round(self._patience_s), _LONGEST_CONNECT_S),
                tcp_user_timeout=milliseconds,
                keepalives_idle=_LONGEST_CONNECT_S,
            )
            with closing(connection):
                connection.execute(f"BEGIN; SET LOCAL lock_timeout = {milliseconds}")
                yield _PostgresSession(connection)
                connection.rollback()  # a pooler discards a session that is left in a transaction
        except psycopg.Error as error:
            raise self._failure(error) from None
