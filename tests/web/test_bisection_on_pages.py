"""The Compare page offers `bisect`, and then shows what it found."""

import pytest

import evalkeel

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.mark.parametrize(("language", "words"), [("en", "explains 12"), ("zh-CN", "可解释 12")])
def test_the_finding_takes_the_place_of_the_command(server, dashboard, tab, language, words):
    server.reply = lambda call: "no" if MARKUP in call.body["messages"][0]["content"] else "yes"
    cases = [{"prompt": f"Question {n}", "reference": "yes"} for n in range(12)]
    for run_id, system in (("base", "Be kind."), ("new", f"Be kind.\n{MARKUP}\nBe brief.")):
        evalkeel.EvalPipeline(cases, "openai:a", base_url=server.url, system=system).run(run_id)
    page = tab(f"{dashboard().url}/compare?base=base&new=new", locale=language)
    assert "evalkeel bisect base new" in page.locator("#bisection").inner_text()
    evalkeel.bisect("base", "new")
    page.reload()
    shown = page.locator("#bisection").inner_text()
    assert words in shown
    assert MARKUP in shown
    assert page.locator("main img").count() == 0
