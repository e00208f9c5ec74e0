"""Examples in the docs run, and their links lead somewhere.

A code block after `<!-- tested -->` is run, and one after `<!-- file: NAME -->` is written first.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.needs import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
MARKED = re.compile(r"^<!-- (?:tested|file: (\S+)) -->\n```(\w*)\n(.*?)^```", re.M | re.S)
INTERPRETERS = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}


def text_of(page):
    return page.read_text("utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "<!-- tested -->" in text_of(page)], ids=lambda p: p.name
)
def test_examples_run(page, server):
    shutil.copytree(ROOT / "examples", "examples")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "OPENAI_BASE_URL": server.url}
    blocks = MARKED.findall(text_of(page))
    assert sum(not name for name, *_ in blocks) == text_of(page).count("<!-- tested -->")
    for name, language, code in blocks:
        if name:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(code, "utf-8")
        else:
            command = [*INTERPRETERS[language], code]
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text_of(page), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(linked), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}
