"""The history behind a real PgBouncer, which hands a session on after each transaction."""

import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from evalkeel import DriftAlerter
from tests.support.history import Series, first
from tests.support.needs import free_port, program
from tests.support.server import StandIn

pytestmark = pytest.mark.slow


@pytest.fixture
def pooled(postgres):
    import psycopg

    direct, port = urlsplit(postgres), free_port()
    url = f"postgresql://tester@127.0.0.1:{port}/pooled"

    def is_up():
        try:
            psycopg.connect(url).close()
        except psycopg.OperationalError:
            return False
        return True

    with tempfile.NamedTemporaryFile("w", suffix=".ini") as settings:
        settings.write(
            f"[databases]\npooled = host=127.0.0.1 port={direct.port} dbname={direct.path[1:]} "
            f"user=tester\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n"
            "unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n"
            "server_round_robin = 1\nquery_wait_timeout = 20\n"
        )
        settings.flush()
        Path(settings.name).chmod(0o644)
        user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        with subprocess.Popen([program("pgbouncer"), "-q", settings.name], user=user) as pooler:
            try:
                while pooler.poll() is None and not is_up():
                    time.sleep(0.05)
                yield url
            finally:
                pooler.kill()


def test_checks_take_turns_and_leave_nothing_in_the_pool(pooled, postgres):
    import psycopg

    Path("evalkeel.yaml").write_text(f"database: {pooled}\n")
    series = Series(["math"])
    for run in range(8):  # enough different suites for a driver to prepare its statements
        series.add(edited=first(run))
    series.add(first(12), edited=first(7))
    hook = StandIn()
    hook.reply = lambda _: time.sleep(0.5) or {}
    channels = [{"type": "webhook", "url": hook.origin}]
    try:
        with ThreadPoolExecutor(5) as threads:
            found = list(threads.map(lambda _: DriftAlerter(channels=channels).check(), range(5)))
    finally:
        hook.close()
    assert [[alert["kind"] for alert in alerts] for alerts in found] == [["drift"]] * 5
    assert len(hook.calls) == 1

    with psycopg.connect(postgres) as direct:
        assert not direct.execute("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'").fetchall()
    left = "SELECT current_setting('lock_timeout'), (SELECT count(*) FROM pg_prepared_statements)"
    with psycopg.connect(pooled) as one, psycopg.connect(pooled) as other:
        assert one.execute(left).fetchone() == other.execute(left).fetchone() == ("0", 0)
