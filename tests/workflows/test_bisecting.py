"""`bisect` on stored runs, against a server whose answers depend on what it is sent."""

import shutil
from pathlib import Path

import pytest

import evalkeel
from evalkeel import EvalPipeline, InputError, Prompt
from evalkeel.suite.prompt import Example
from tests.support.server import chat_reply, error_reply

BASE = "You work in a shop.\nAnswer in yuan.\nBe polite. Be brief."
NEW = "You work in a bookshop.\nBe polite. Never guess. Be brief.\nSign with your name."
CASES = [{"id": f"c{n}", "prompt": f"Price {n}?", "reference": "yuan"} for n in range(30)]
PRICE = {"input": 1000, "output": 1000}


def system_of(call):
    return call.body["messages"][0]["content"]


def is_exposed(call):
    return int(call.prompt.strip("Price ?")) < 20


@pytest.fixture
def run(server):
    def run(run_id, system=None, model="a", cases=CASES, prompt=None, options=None, **more):
        spec = {"model": f"openai:{model}", "base_url": server.url, "price": PRICE}
        more = {"evaluator": "contains", "system": system, "prompt": prompt} | more
        EvalPipeline(cases, spec | (options or {}), **more).run(run_id)
        server.calls.clear()

    return run


@pytest.fixture
def line_deleted(server, run):
    server.reply = lambda c: "dollars" if is_exposed(c) and "yuan" not in system_of(c) else "yuan"
    run("base", BASE, options={"max_tokens": 50}, cache=True)
    run("new", NEW, "b", options={"max_tokens": 40, "top_p": 0.9}, cache=True)


def test_the_guilty_line_is_named_and_kept_outside_the_digest(line_deleted, server, cli):
    Path("evalkeel.yaml").write_text("cache: true")
    outcome = cli("bisect", "base", "new", "--json")
    found, [cause] = outcome.json, outcome.json["causes"]
    assert (outcome.status, found["outcome"], len(found["changes"])) == (0, "found", 7)
    assert (cause["kind"], cause["change"], cause["explains"]) == ("system", "Answer in yuan.", 1)
    assert 0.8 < cause["ci95"][0] < 0.9
    assert (cause["held_out"], cause["held_out_explained"]) == (19, 19)
    assert found["calls"] == len(server.calls) < 150
    assert found["cost"] == pytest.approx(0.015 * len(server.calls))
    assert "at most 390 calls (up to about $" in outcome.err
    assert "explains 20 of the 20 broken cases" in found["summary"]["en"]
    assert "从系统提示词中删除“Answer in yuan.”" in found["summary"]["zh"]
    assert cli("verify", "new").status == 0
    assert len(cli("list", "--json").lines) == 2


def test_a_dry_run_lists_the_changes_and_calls_nothing(line_deleted, server, cli):
    outcome = cli("bisect", "base", "new", "--dry-run")
    assert "- Changing max_tokens from '50' to '40'" in outcome.out
    assert "at most 390 calls. They would cost up to about $" in outcome.out
    assert (outcome.status, server.calls, list(Path().rglob("bisect.json"))) == (0, [], [])


def test_the_budget_is_shared_by_every_mix(line_deleted, server, cli):
    outcome = cli("bisect", "base", "new", "--budget", 1.1, "--json")
    assert (outcome.status, outcome.json["outcome"], outcome.json["causes"]) == (3, "stopped", [])
    assert "budget of $1.1 is spent" in outcome.err
    assert outcome.json["calls"] == len(server.calls) <= 1.1 / 0.015 + 1


@pytest.mark.parametrize("name", ["baseline", "base", "file"])
def test_the_base_may_be_a_baseline_whose_run_is_gone(line_deleted, cli, name):
    cli("baseline", "promote", "base")
    shutil.rmtree("eval_results/base")
    [file] = Path("eval_results/baselines").glob("*.jsonl")
    found = evalkeel.bisect(file if name == "file" else name, "new")
    assert [cause.change for cause in found.causes] == ["Answer in yuan."]


def test_the_comment_offers_the_command_and_then_shows_the_finding(line_deleted, cli):
    cli("compare", "base", "new", "--markdown", "before.md")
    cli("bisect", "base", "new")
    cli("compare", "base", "new", "--markdown", "after.md")
    cli("compare", "new", "base", "--markdown", "better.md")
    before, after, better = (Path(f"{n}.md").read_text() for n in ("before", "after", "better"))
    assert "`evalkeel bisect base new`" in before
    assert "- Deleting 'Answer in yuan.' from the system prompt explains 20 of the 20" in after
    assert "bisect" not in after + better


def test_a_setting_and_a_line_that_act_together(server, run):
    def reply(call):
        return "no" if call.body.get("top_p") == 0.9 and "guess" in system_of(call) else "yuan"

    server.reply = reply
    run("base", BASE)
    run("new", NEW, "b", options={"top_p": 0.9})
    setting, line = evalkeel.bisect("base", "new").causes
    assert (setting.kind, setting.change) == ("setting", "top_p: unset → 0.9")
    assert (line.change, line.together_with) == ("Never guess.", [setting.change])


def test_a_mix_that_the_service_refuses_does_not_end_the_search(server, run):
    def reply(call):
        if (call.body["model"] == "a") == ("top_p" in call.body):
            return error_reply(404, "no such model", code="model_not_found")
        return "yuan" if "Sign" not in system_of(call) else "no"

    server.reply = reply
    run("base", "Be brief.")
    run("new", "Be brief. Sign it.", "b", options={"top_p": 0.9})
    assert [cause.change for cause in evalkeel.bisect("base", "new").causes] == ["Sign it."]
    assert any((call.body["model"] == "a") == ("top_p" in call.body) for call in server.calls)


def test_a_sentence_of_a_tool_description_is_found_although_the_hashes_differ(server, run):
    def cases(description):
        tool = {"name": "price", "description": description, "parameters": {"type": "object"}}
        return [case | {"tools": [tool]} for case in CASES]

    server.reply = lambda call: "yuan" if "单位是元" in str(call.body["tools"]) else "no"
    run("base", cases=cases("查询价格。单位是元。可以多次调用。"))
    run("new", cases=cases("查询商品价格。可以多次调用。"))
    found = evalkeel.bisect("base", "new")
    [cause] = found.causes
    assert (cause.kind, cause.where, cause.change) == ("tool", "price.description", "单位是元。")
    assert (found.broken, len(found.changes)) == (30, 2)


def test_an_example_and_a_template_line_are_separate_causes(server, run):
    def reply(call):
        sent = str(call.body["messages"])
        return "no" if ("euros" if "1" in call.prompt else "Hurry") in sent else "yuan"

    def prompt(template, answer):
        examples = [{"prompt": "Tea?", "answer": "Two."}, {"prompt": "A pen?", "answer": answer}]
        return Prompt(template=template, examples=tuple(Example(**each) for each in examples))

    server.reply = reply
    run("base", prompt=prompt("{{ prompt }}", "Let me look. It is five yuan."))
    run("new", prompt=prompt("{{ prompt }}\nHurry.", "Let me look. It is five euros."))
    assert [(c.kind, c.where, c.explains) for c in evalkeel.bisect("base", "new").causes] == [
        ("template", "", 0.6),
        ("example", "2.answer", 0.4),
    ]


def test_each_metric_has_its_own_cause(server, run):
    def reply(call):
        return f"{'yuan' * ('yuan' in system_of(call))} {'hello' * ('Sign' not in system_of(call))}"

    server.reply = reply
    metrics = {"unit": "contains", "greets": {"method": "contains", "all": ["hello"]}}
    run("base", BASE, metrics=metrics, evaluator=None)
    run("new", NEW, metrics=metrics, evaluator=None)
    for metric, change in (("unit", "Answer in yuan."), ("greets", "Sign with your name.")):
        assert [c.change for c in evalkeel.bisect("base", "new", metric=metric).causes] == [change]
    with pytest.raises(InputError, match="no metric 'unti'"):
        evalkeel.bisect("base", "new", metric="unti")


def test_a_changed_vendor_and_a_passing_fault_are_given_no_cause(server, run):
    server.reply = lambda call: "yuan"
    run("base", BASE)
    server.reply = lambda call: chat_reply("dollars", model="served-2")
    run("new", NEW)
    found = evalkeel.bisect("base", "new")
    assert (found.outcome, found.causes, found.beyond) == ("outside", [], ["served_model"])
    server.reply = lambda call: "yuan"
    assert evalkeel.bisect("base", "new").outcome == "noise"
    assert evalkeel.bisect("new", "base").outcome == "nothing_broken"


def test_a_model_that_was_an_object_is_passed_again():
    def old(prompt):
        return "yuan"

    def new(prompt):
        return "dollars"

    for run_id, model in (("base", old), ("new", new)):
        EvalPipeline(CASES, model, "contains").run(run_id)
    with pytest.raises(InputError, match="base_model="):
        evalkeel.bisect("base", "new", model=new)
    [cause] = evalkeel.bisect("base", "new", model=new, base_model=old).causes
    assert (cause.kind, cause.change) == ("model", "old → new")
