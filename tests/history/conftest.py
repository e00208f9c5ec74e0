import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.needs import free_port, program


@pytest.fixture(scope="session")
def postgres_server():
    """The URL of a real server, without a database's name."""
    pytest.importorskip("psycopg")
    folder, port = Path(tempfile.mkdtemp()), free_port()
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    if user:
        shutil.chown(folder, user)

    def run(name, *words):
        command = [program(name), "-D", folder / "data", *words]
        subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    run("initdb", "-A", "trust", "-U", "tester", "-E", "UTF8", "--no-locale", "--no-sync")
    run("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "-w", "start")
    yield f"postgresql://tester@127.0.0.1:{port}"
    run("pg_ctl", "-m", "immediate", "stop")
    shutil.rmtree(folder)


@pytest.fixture
def postgres(postgres_server):
    import psycopg

    name = f"test_{os.urandom(4).hex()}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres_server}/{name}"


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def database(request):
    """The project's settings name a blank database of each kind."""
    address = "history.db" if request.param == "sqlite" else request.getfixturevalue("postgres")
    Path("evalkeel.yaml").write_text(f"database: {address}\n")
    return address
