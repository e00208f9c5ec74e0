"""A wheel and a Git URL each install outside the checkout, and run a suite."""

import json
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support.needs import ROOT

pytestmark = pytest.mark.slow


def call(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def from_wheel(source):
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", source)
    return next(Path("dist").glob("*.whl")).resolve()


def from_git(source):
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "."], ["commit", "-m", "all"]):
        call(*git, *words)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("requirement", [from_wheel, from_git])
def test_a_plain_install_runs_the_starter_project(requirement, server, project):
    source = project / "source"
    shutil.copytree(ROOT / "src", source / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    venv.create("env", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", "env/bin/python", "install", "--no-compile"]
    call(*pip, "--constraint", ROOT / "constraints.txt", requirement(source))
    shutil.rmtree(source)

    evalkeel = "env/bin/evalkeel"
    call(evalkeel, "init")
    assert json.loads(call(evalkeel, "run", "--base-url", server.url, "--json"))["coverage"] == 1
    for words in (
        ["compare", "latest", "latest"],
        ["trend"],
        ["clusters", "latest"],
        ["report", "latest", "--output", "r.html"],
    ):
        call(evalkeel, *words)
    without_extra = subprocess.run([evalkeel, "demo"], capture_output=True, text=True)
    assert (without_extra.returncode, "evalkeel[local]" in without_extra.stderr) == (2, True)
