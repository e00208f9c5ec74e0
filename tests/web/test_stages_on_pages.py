"""Passages, transcripts, claims and images on the pages, in a real browser."""

from pathlib import Path

import pytest
from PIL import Image

from tests.support.agents import called, episode
from tests.support.files import write_jsonl
from tests.support.recorded import scored

MARKUP = "<img src=x onerror=alert(1)>"
JUDGE = """
import json

def judge(prompt):
    claims = [("It is shipped.", True), ("<b>It is free.</b>", False)]
    return json.dumps({"claims": [{"quote": q, "supported": s} for q, s in claims]})
"""


@pytest.fixture
def runs():
    Path("panel.py").write_text(JUDGE)
    case = {"id": "c", "prompt": "Refund A1", "reference": "shipped", "relevant": ["terms", "faq"]}
    passages = [{"id": "hours", "text": MARKUP}, {"id": "terms", "text": "A1 is shipped."}]
    lookup, common = called("get_order", MARKUP, order="A1"), {"retrieved": passages}
    base = episode(lookup, called("refund", "ok")) | {"response": "It is shipped."}
    new = episode(lookup, called("list_orders", "[]"), called(f"cancel{MARKUP}", "ok"))
    scored("base", [case | common | base], "contains")
    scored("new", [case | common | new | {"response": "Gone.", "state": {MARKUP: 1}}], "contains")
    claimed = case | common | {"response": "It is shipped. <b>It is free.</b>"}
    scored("claims", [claimed], "faithfulness", judge="python:panel:judge")


@pytest.mark.parametrize(("language", "step"), [("en", "Step 3"), ("zh-CN", "第 3 步")])
def test_a_case_shows_what_happened_as_text(runs, dashboard, tab, language, step):
    page = tab(f"{dashboard().url}/case?run=new&id=c", locale=language)
    assert page.locator(".step h4").last.inner_text() == step
    assert page.locator(".step .result").all_inner_texts() == [MARKUP, "[]", "ok"]
    assert page.locator(".passages .relevant .id").all_inner_texts() == ["terms"]
    assert page.locator(".missing .chip").all_inner_texts() == ["faq"]
    assert MARKUP in page.locator(".state").inner_text()
    assert page.locator("main img").count() == 0


def test_compare_shows_both_transcripts_from_where_they_part(runs, dashboard, tab):
    page = tab(f"{dashboard().url}/compare?base=base&new=new")
    assert page.locator(".parts b").all_inner_texts() == ["refund", f"cancel{MARKUP}"]
    assert page.locator(".stage").get_attribute("data-stage") == "tools"
    assert page.locator("#verdict code").last.inner_text() == "refund"
    assert page.locator("main img").count() == 0


def test_unsupported_claims_are_marked_but_not_for_a_blind_review(runs, dashboard, tab):
    served = dashboard()
    page = tab(f"{served.url}/case?run=claims&id=c")
    assert page.locator(".answer .text mark").all_inner_texts() == ["<b>It is free.</b>"]
    review = served.text("review", run="claims")
    assert "It is free." in review and "<mark" not in review


def test_show_marks_unsupported_claims(runs, cli):
    assert "It is shipped. [[<b>It is free.</b>]]" in cli("show", "claims", "--case", "c").out


def test_images_load_on_the_case_page_and_in_a_report(cli, dashboard, tab):
    Image.new("RGB", (37, 20), "red").save("red.png")
    case = {"id": "c", "prompt": "Colour?", "reference": "red", "images": ["red.png"]}
    write_jsonl("suite.jsonl", [case | {"response": "red"}])
    cli("score", "suite.jsonl", "--evaluator", "exact", "--run-id", "seen")
    cli("report", "seen", "--output", "report.html")
    address = f"{dashboard().url}/case?run=seen&id=c"
    for url in (address, Path("report.html").absolute().as_uri()):
        assert tab(url).locator(".images img").evaluate("image => image.naturalWidth") == 37
    next(Path("eval_results/seen/images").iterdir()).unlink()
    assert "is missing" in tab(address).locator(".images").inner_text()
