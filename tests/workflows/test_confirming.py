import json
import sys
from collections import Counter
from pathlib import Path

import pytest

import evalkeel
from evalkeel import EvalResultStore, RunRecord

APP = """
import json
from pathlib import Path

def answer(messages):
    number = messages[-1]["content"].split()[-1]
    with open("calls.log", "a") as log:
        print(number, file=log)
    scripts = json.loads(Path("script.json").read_text())
    script = scripts.get(number) or [number]
    asked = Path("calls.log").read_text().split().count(number)
    reply = script[min(asked, len(script)) - 1]
    if reply == "error":
        raise ValueError("no answer")
    return {"answer": reply, "usage": {"input_tokens": 1000, "output_tokens": 0}}
"""
SETTINGS = """
suite: numbers.jsonl
evaluator: contains
model: {model: "python:app:answer", name: app, concurrency: 1, price: {input: 1000, output: 0}}
schedule: [{cron: "0 2 * * *"}]
"""
BREAKS = {"1": ["no", "1"], "2": ["no", "no", "no", "2"], "7": ["no"], "8": ["no"], "9": ["no"]}


def script(replies):
    """What the model says each time that a case is asked from now on. Others are right."""
    Path("script.json").write_text(json.dumps(replies))
    Path("calls.log").write_text("")


def calls():
    return Counter(Path("calls.log").read_text().split())


def configure(more):
    Path("evalkeel.yaml").write_text(SETTINGS + more)


@pytest.fixture(autouse=True)
def app():
    Path("app.py").write_text(APP)
    cases = (
        {"id": f"c{n}", "prompt": f"Say {n}", "reference": str(n), "category": "ab"[n // 20]}
        for n in range(40)
    )
    Path("numbers.jsonl").write_text("\n".join(map(json.dumps, cases)))
    configure("")
    script({})


@pytest.fixture
def history(cli):
    def make(runs):
        for number in range(runs):
            assert cli("run", "--run-id", f"r{number}").status == 0

    return make


def test_confirm_tells_breaks_from_flicker_and_leaves_the_run_as_it_was(cli, history):
    history(2)
    script(BREAKS)
    cli("run", "--run-id", "new", "--cache")
    assert calls().total() == 40
    record, trend = RunRecord(Path("eval_results/new")), EvalResultStore().get_trend()
    digest = record.digest()
    for _ in range(2):
        found = cli("confirm", "new", "--json", "--cache").json
        assert (found["confirmed"], found["flicker"]) == (["c7", "c8", "c9"], ["c1", "c2"])
        assert found["calls"] == calls().total() - 40 == 1 + 3 + 3 * 4
    assert (record.digest(), EvalResultStore().get_trend()) == (digest, trend)
    assert len(EvalResultStore().case_history(("numbers", "app"), "c7")) == 3
    rounds = sorted(record.path.glob("asked_again/*"))
    rows = [row for folder in rounds for row in RunRecord(folder).rows() if row.id == "c7"]
    assert [(row.attempt, row.reason) for row in rows] == [(n, "confirm") for n in (2, 3, 4, 5)]

    compared = cli("compare", "r1", "new", "--json", "--markdown", "comment.md").json
    shown = [(case["id"], case["outcome"]) for case in compared["broken_cases"]]
    assert shown[2:4] == [("c9", "confirmed"), ("c1", "flicker")] and compared["broken"] == 5
    assert "3 cases are confirmed" in compared["summary"]["en"]
    assert "3 个用例每次都未通过" in compared["summary"]["zh"]
    assert "`c7` **confirmed**" in Path("comment.md").read_text()
    assert "- c7 [a, confirmed]" in cli("compare", "r1", "new").out
    assert "已确认" in cli("confirm", "new", "--language", "zh").out
    cli("report", "new", "--baseline", "r1", "--output", "report.html")
    page = Path("report.html").read_text()
    assert page.index('data-outcome="confirmed"') < page.index('data-outcome="flicker"')


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("confirmation.json", '"flicker"', '"confirmed"'),
        ("asked_again/*-2/raw_results.jsonl", '"prediction":"no"', '"prediction":"on"'),
    ],
)
def test_verify_notices_an_edit_to_what_was_asked_again(cli, history, file, old, new):
    history(1)
    script(BREAKS)
    cli("run", "--run-id", "new")
    cli("confirm")
    assert cli("verify", "new").status == 0
    [path] = Path("eval_results/new").glob(file)
    path.write_text(path.read_text().replace(old, new))
    assert cli("verify", "new").status == 1


def test_the_cap_and_the_budget_stop_it_and_no_answer_is_paid_for_twice(cli, history):
    history(1)
    script(BREAKS)
    cli("run", "--run-id", "new")
    capped = cli("confirm", "new", "--confirm-calls", 8, "--json").json
    assert capped["calls"] == calls().total() - 40 == 8
    assert (capped["confirmed"], capped["unsettled"]) == (["c7"], ["c8", "c9"])
    stopped = cli("confirm", "new", "--budget", 3)
    assert stopped.status == 3 and "evalkeel confirm new" in stopped.err
    assert calls().total() == 51 and cli("verify", "new").status == 0
    found = cli("confirm", "new", "--json").json
    assert (found["confirmed"], found["calls"], found["cost"]) == (["c7", "c8", "c9"], 16, 16)
    assert calls().total() == 56 and cli("verify", "new").status == 0


def test_an_interrupted_asking_goes_on_where_it_was():
    asked, broken = [], set()

    async def model(messages):
        asked.append(number := messages[-1]["content"].split()[-1])
        if len(asked) == 40 + 40 + 5:
            raise KeyboardInterrupt
        return "no" if number in broken else number

    pipeline = evalkeel.EvalPipeline("numbers.jsonl", model, concurrency=1)
    pipeline.run("base")
    broken |= {"1", "2", "3"}
    pipeline.run("new")
    with pytest.raises(KeyboardInterrupt):
        evalkeel.confirm("new", model=model, concurrency=1)
    found = evalkeel.confirm("new", model=model, concurrency=1)
    assert found.ids()["confirmed"] == ["c1", "c2", "c3"]
    assert len(asked) == 80 + 12 + 1  # the call that was cut off


def test_errors_confirm_nothing(cli, history):
    history(1)
    script({"3": ["no", "error"]})
    cli("run")
    assert cli("confirm", "--json").json["unsettled"] == ["c3"]


def test_what_cannot_be_asked_again_is_refused(cli, history):
    history(1)
    script(BREAKS)
    cli("run", "--run-id", "new")
    Path("app.py").write_text(APP.replace("no answer", "another text"))
    del sys.modules["app"]
    refused = cli("confirm", "new")
    assert refused.status == 2 and "changed" in refused.err and calls().total() == 40
    evalkeel.score([{"prompt": "1", "reference": "1", "response": "2"}])
    assert "no model to ask" in cli("confirm", "latest").err


def test_schedule_alerts_on_one_case_in_its_first_run(cli, history):
    history(20)
    script({"1": ["no", "1"], "7": ["no"]})
    [alert] = cli("schedule", "--once", "--json").lines[-1]["alerts"]
    assert (alert["kind"], alert["category"], alert["cases"]) == ("drift", "a", ["c7"])
    assert (alert["baseline"], alert["current"]) == (1, 0.95)
    assert alert["facts"]["confirmed"] == ["c7"] and "1 case is confirmed" in alert["message"]
    for _ in range(4):  # the test of the recorded runs joins in, and it stays one alert
        script({"7": ["no"]})
        checked = cli("schedule", "--once", "--json").lines[-1]
        assert [each["id"] for each in checked["alerts"]] == [alert["id"]]
    cli("alerts", "accept", "--all")
    script({"7": ["no"]})
    assert cli("schedule", "--once").status == 0 and calls().total() == 40


def test_a_break_that_is_mended_recovers(cli, history):
    history(20)
    script({"7": ["no"]})
    cli("run")
    assert cli("check").status == 0
    cli("confirm")
    assert cli("check").status == 1
    script({})
    cli("run")
    cli("run")
    assert [each["status"] for each in cli("check", "--json").json["ended"]] == ["recovered"]


@pytest.mark.parametrize(
    "commands", [[("schedule", "--once")], [("run",), ("confirm",)], [("gate",)]]
)
def test_asking_again_gets_what_the_run_left_of_the_budget(cli, history, commands):
    history(1)
    cli("baseline", "promote", "r0")
    configure("budget: 42")
    script({"7": ["no"]})
    said = [cli(*words) for words in commands][-1]
    assert calls().total() == 42 and "the budget of $42 is spent" in said.err + said.out


def test_the_gate_asks_again_and_flicker_changes_no_verdict(cli, history):
    history(1)
    flicker = {str(n): ["no", str(n)] for n in range(15)}
    results = []
    for cap in (0, 100):
        script(flicker)
        results.append(cli("gate", "--baseline", "r0", "--confirm-calls", cap, "--json"))
        assert results[-1].json["calls"] == calls().total()
    plain, asked = (result.json for result in results)
    assert [result.status for result in results] == [1, 1]
    assert (asked["verdict"], asked["delta"]) == ("regressed", plain["delta"])
    assert asked["confirm_calls"] == len(asked["flicker"]) >= asked["broken"] > 0
    assert asked["cost"] == asked["calls"] and not plain["flicker"]


def test_flicker_does_not_excuse_a_case_that_must_pass(cli, history):
    suite = Path("numbers.jsonl")
    suite.write_text(suite.read_text().replace('"c3",', '"c3", "must_pass": true,'))
    history(1)
    script({"3": ["no", "3"]})
    gated = cli("gate", "--baseline", "r0", "--json")
    assert (gated.status, gated.json["must_pass_failed"], calls()["3"]) == (1, ["c3"], 2)
    script({"3": ["no", "3"]})
    assert cli("schedule", "--once", "--json").lines[-1]["must_pass_failed"] == ["c3"]


def test_each_metric_has_its_own_outcome(cli, history):
    configure("metrics: {right: contains, polite: {method: contains, none: [rude]}}")
    history(20)
    script({"7": ["rude", "7 rude"]})
    [alert] = cli("schedule", "--once", "--json").lines[-1]["alerts"]
    assert (alert["metric"], alert["cases"], calls()["7"]) == ("polite", ["c7"], 5)
    compared = cli("compare", "r0", "latest", "--json").json
    assert (compared["confirmed"], compared["flicker"]) == (["c7"], [])
    assert compared["metrics"]["right"]["flicker"] == ["c7"]
    assert compared["broken_cases"][0]["metric"] == "polite"


def test_a_conversation_is_played_again_from_its_first_turn():
    heard, replies = [], {"hello": "hi", "bye": "later"}

    def model(messages):
        heard.append(messages[-1]["content"])
        return replies[heard[-1]]

    suite = [{"id": "chat", "turns": ["hello", {"user": "bye", "reference": "later"}]}]
    evalkeel.EvalPipeline(suite, model, repeats=2).run("base")
    replies["bye"] = "no"
    evalkeel.EvalPipeline(suite, model, repeats=2).run("new")
    heard.clear()
    found = evalkeel.confirm("new", baseline="base", model=model)
    assert (found.ids()["confirmed"], found.calls) == (["chat"], 8)
    assert Counter(heard) == {"hello": 8, "bye": 8}


def test_a_baseline_file_alone_gives_suspects(cli, history):
    history(1)
    cli("baseline", "promote", "r0")
    Path("elsewhere").mkdir()
    Path("eval_results/baselines").rename("elsewhere/baselines")
    script(BREAKS)
    cli("run", "--dir", "elsewhere")
    assert cli("confirm", "--dir", "elsewhere", "--json").json["confirmed"] == ["c7", "c8", "c9"]
