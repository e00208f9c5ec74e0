import re
import subprocess
from importlib.resources import files
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.support.needs import program
from tests.support.recorded import answers, scored

AWKWARD = "a|b \\| `` <img src=x> [x](http://e.example) @all \x1b[2J\x00 ]]> \ufffe\n# big"


def test_foreign_text_stays_text_in_every_output(cli):
    kind = {"category": lambda n: AWKWARD if n < 10 else "qa"}
    scored("a", answers(20, **kind))
    scored("b", answers(20, response=AWKWARD, **kind), name=AWKWARD)
    outcome = cli("compare", "a", "b", "--markdown", "c.md", "--junit", "c.xml")
    assert "\x1b" not in outcome.out

    parser = MarkdownIt("commonmark").enable("table")
    blocks = parser.parse(Path("c.md").read_text("utf-8"))
    inline = [child for block in blocks for child in block.children or ()]
    assert {token.type for token in inline} == {"text", "code_inline"}
    assert not any("@all" in token.content for token in inline if token.type == "text")
    assert any("a|b \\| `` <img src=x>" in t.content for t in inline if t.type == "code_inline")
    assert sum(block.type == "heading_open" for block in blocks) == 1

    assert "<img src=x>" in ElementTree.parse("c.xml").find(".//failure").text


@pytest.mark.parametrize(
    ("wrong", "flags", "status", "heading"),
    [
        (10, (), 1, "failed: regressed"),
        (0, (), 0, "passed: inconclusive"),
        (0, ("--fail-inconclusive",), 1, "failed: inconclusive"),
        (0, ("--tolerance", "0.2"), 0, "passed: unchanged"),
    ],
)
def test_markdown_and_junit_agree_with_the_exit_status(cli, wrong, flags, status, heading):
    scored("a", answers(20))
    scored("b", answers(20, wrong=range(wrong)))
    outcome = cli("compare", "a", "b", "--markdown", "c.md", "--junit", "c.xml", *flags)
    assert outcome.status == status
    assert heading in Path("c.md").read_text("utf-8").splitlines()[0]
    assert (ElementTree.parse("c.xml").getroot().get("failures") != "0") == bool(status)


def test_a_comment_fits_on_github_and_links_to_the_job(cli, monkeypatch):
    for name, value in {
        "SERVER_URL": "https://g.example",
        "REPOSITORY": "o/r",
        "RUN_ID": "7",
    }.items():
        monkeypatch.setenv(f"GITHUB_{name}", value)
    long = {"category": lambda n: f"{n % 300}{'类' * 200}", "prompt": lambda n: f"{n}{'问' * 900}"}
    scored("a", answers(600, wrong=range(300), **long))
    scored("b", answers(600, response=lambda n: f"answer {n}" if n < 300 else "|" * 900, **long))
    cli("compare", "a", "b", "--markdown", "c.md")
    comment = Path("c.md").read_text("utf-8")
    assert len(comment) < 65536
    assert "(https://g.example/o/r/actions/runs/7#artifacts)" in comment


def test_the_pull_request_workflow_passes_actionlint():
    workflow = files("evalkeel") / "starter" / "github-gate.yml"
    linted = subprocess.run([program("actionlint"), str(workflow)], capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout


def test_the_terminal_and_the_comment_speak_chinese_throughout(cli):
    kind = {"category": lambda n: "数学" if n % 2 else "问答", "latency_s": 0.1}
    scored("a", answers(30, wrong=[29], **kind))
    scored("b", answers(30, wrong=range(15), **kind)[1:])
    printed = cli("compare", "a", "b", "--language", "zh", "--markdown", "c.md").out
    for text in (printed, Path("c.md").read_text("utf-8")):
        assert not re.search("regressed|verdict|base|cases|expected|latency|removed", text)


def test_no_printed_line_starts_with_a_cases_own_text(cli):
    ids = {"id": lambda n: f"::error::{n}"}
    scored("a", answers(10, **ids))
    scored("b", answers(10, wrong=range(10), **ids))
    printed = cli("compare", "a", "b").out
    assert "::error::0" in printed
    assert not any(line.strip().startswith("::") for line in printed.splitlines())
