"""The pull-request workflow that `init` writes."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.needs import program

BOT = "github-actions[bot]"
# Lists the comments through the step's own jq filter, and notes any other call.
GH = """#!/bin/sh
if [ "$2" = --paginate ]; then jq -r "$5" comments.json; else echo "$@" >> calls; fi
"""


@pytest.fixture
def workflow(cli):
    cli("init")
    return yaml.safe_load(Path(".github/workflows/eval-gate.yml").read_text())


def test_it_runs_whichever_files_change(workflow):
    assert workflow[True] == "pull_request"  # YAML 1.1 reads the key `on` as true


def test_it_edits_only_its_own_comment(workflow):
    program("jq")
    Path("gh").write_text(GH)
    Path("gh").chmod(0o755)
    Path("gate-report").mkdir()
    Path("gate-report/gate.md").write_text("It held.")
    variables = {"PATH": f"{Path.cwd()}:{os.environ['PATH']}", "GITHUB_REPOSITORY": "o/r"}
    variables |= {"PULL_REQUEST": "7", "RUNNER_TEMP": ".", "WORKFLOW": workflow["name"]}

    def comment_after(*comments):
        listed = [
            {"id": number, "user": {"login": author}, "body": body}
            for number, (author, body) in enumerate(comments, 1)
        ]
        Path("comments.json").write_text(json.dumps(listed))
        script = workflow["jobs"]["gate"]["steps"][-1]["run"]
        subprocess.run(["bash", "-e", "-c", script], env=variables, check=True)
        return Path("calls").read_text().splitlines()[-1]

    assert "POST repos/o/r/issues/7/comments" in comment_after((BOT, "Coverage: 91%"))
    own = Path("comment.md").read_text()
    others = ("someone", own), (BOT, own.replace(workflow["name"], "Other")), (BOT, "Coverage")
    assert "POST" in comment_after(*others)
    assert "PATCH repos/o/r/issues/comments/1 " in comment_after((BOT, own), *others)
