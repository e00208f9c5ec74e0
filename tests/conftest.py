import json
import os
import sys
from dataclasses import dataclass

import pytest

from evalkeel.base import redaction
from evalkeel.cli.main import main
from tests.support.server import StandIn

pytest_plugins = ["pytester"]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Each test works in an empty folder, with no vendor's key or address."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(redaction, "_everywhere", {})
    monkeypatch.setattr(redaction, "_in_messages", set())
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_BASE_URL")) or name.startswith(
            ("GITHUB_", "OLLAMA_", "ANTHROPIC_", "AZURE_", "OPENAI_")
        ):
            monkeypatch.delenv(name)
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__") if hasattr(module, "__dict__") else "").startswith(
            str(tmp_path)
        ):
            del sys.modules[name]


@pytest.fixture
def server():
    stand_in = StandIn()
    yield stand_in
    stand_in.close()


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.split("\n") if line]

    @property
    def json(self):
        assert len(self.lines) == 1, (self.out, self.err)
        return self.lines[0]


@pytest.fixture
def cli(capsys):
    """Run a command in this process."""

    def run(*words):
        capsys.readouterr()
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        assert "this is a bug in evalkeel" not in err, err
        return Outcome(status, out, err)

    return run
