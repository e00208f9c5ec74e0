import json
from collections import defaultdict
from pathlib import Path

import pytest
from aiohttp import web

from tests.support.episodes import calling, results_in
from tests.support.files import read_rows, write_jsonl
from tests.support.server import error_reply

SUMS = {"id": "sums", "turns": ["2", {"user": "3", "reference": 5}, {"user": "4", "reference": 9}]}
HAGGLE = {
    "id": "haggle",
    "user": {"model": "sim", "goal": "secretly want 12", "max_turns": 6},
    "reference": 12,
}
APP = """
from collections import Counter

totals = Counter()

def answer(prompt, session_id):
    totals[session_id] += int(prompt)
    return str(totals[session_id])
"""


def adding(call):
    """Adds the last turn to its own last reply. As the user, it says 4 until it hears 12."""
    turns = call.body["messages"]
    if call.body["model"] == "sim":
        return "[END]" if call.prompt == "12" else "4"
    before = [turn["content"] for turn in turns if turn["role"] == "assistant"]
    return str(int(call.prompt) + int(before[-1] if before else 0))


@pytest.fixture
def run(cli, server):
    server.reply = adding

    def run(cases, *flags, run_id="r", **model):
        models = {
            name: {"model": f"openai:{name}", "price": {"input": price, "output": 0}}
            | {"base_url": server.url, "retries": 0}
            for name, price in (("m", 1000), ("sim", 100))
        }
        models["m"] |= model
        Path("evalkeel.yaml").write_text(json.dumps({"model": "m", "models": models}))
        write_jsonl("suite.jsonl", cases if isinstance(cases, list) else [cases])
        return cli("run", "suite.jsonl", "--run-id", run_id, "--json", *flags)

    return run


def test_the_models_own_replies_carry_forward(run, server):
    assert run(SUMS, "--system", "Add.").json["accuracy"] == 1
    said = [turn["content"] for turn in server.calls[-1].body["messages"]]
    assert said == ["Add.", "2", "2", "3", "5", "4"]
    (row,) = read_rows("r")
    assert [turn["content"] for turn in row["transcript"]] == ["2", "3", "5", "4", "9"]
    assert row["cost"] == pytest.approx(0.03)


@pytest.mark.parametrize(
    "opening",
    [
        {},
        {"prompt": "0"},
        {"messages": [{"role": "user", "content": "0"}]},
        {"messages": [{"role": "user", "content": "0"}, {"role": "assistant", "content": "0"}]},
    ],
)
def test_the_failing_turn_is_named(run, server, cli, opening):
    turns = [{"user": "2", "reference": 2}, {"user": "3", "reference": 777}, SUMS["turns"][2]]
    run(opening | {"turns": turns})
    (row,) = read_rows("r")
    assert (row["passed"], row["detail"]["turn"]) == (False, 2)
    assert row["score"] == pytest.approx(2 / 3) and "777" in row["detail"]["reason"]
    assert not any("777" in json.dumps(call.body) for call in server.calls)
    assert read_rows(cli("rescore", "r", "--json").json["run_id"])[0]["detail"] == row["detail"]


def test_the_cases_own_reference_is_for_the_last_reply(run):
    wrong_turn = {"id": "b", "turns": [{"user": "2", "reference": 3}, "7"], "reference": 9}
    run([SUMS | {"reference": 8}, wrong_turn])
    passed = [{n: s["passed"] for n, s in row["scores"].items()} for row in read_rows("r")]
    assert passed == [{"score": False, "turns": True}, {"score": True, "turns": False}]


def test_a_turn_takes_the_runs_evaluator_unless_it_names_one(run):
    run(
        {
            "turns": [
                {"user": 2, "reference": 2},
                {"user": 1, "reference": 3, "evaluator": "numeric"},
            ]
        },
        "--evaluator",
        "exact",
    )
    methods = [turn["method"] for turn in read_rows("r")[0]["detail"]["turns"]]
    assert methods == ["exact", "numeric"]


def test_a_judge_of_one_turn_sees_the_conversation_up_to_it(run, server):
    server.reply = lambda call: "?" if call.body["model"] == "sim" else adding(call)
    judged = {"user": "300", "evaluator": {"criteria": "It adds up."}}
    run({"turns": ["1200", judged, "70000"]}, "--judge", "sim")
    shown = next(str(call.body) for call in server.calls if call.body["model"] == "sim")
    assert "1200" in shown and "1500" in shown and "70000" not in shown
    assert read_rows("r")[0]["error"].startswith("turn 2: ")


def test_tools_are_used_within_a_turn(run, server):
    def reply(call):
        is_result = call.body["messages"][-1]["role"] == "tool"
        return f"{len(results_in(call))}" if is_result else calling(("look", {}))

    server.reply = reply
    looked = {"user": "again", "reference": [{"name": "look", "arguments": {}}]}
    case = {"turns": [{"user": "go", "reference": 1}, looked], "reference": 2}
    assert run(case | {"tools": [{"name": "look", "returns": None}]}).json["accuracy"] == 1
    run(case | {"tools": [{"name": "look"}]}, run_id="stuck")
    assert "'look' has no result" in read_rows("stuck")[0]["error"]


def test_turns_and_the_user_are_in_the_hash(run):
    changed = [{"turns": SUMS["turns"][:2]}, {"turns": ["2", {"user": "3", "reference": 6}]}]
    other = {"user": HAGGLE["user"] | {"goal": "more"}}
    cases = [SUMS, *changed, HAGGLE, HAGGLE | other]
    run([case | {"id": n} for n, case in enumerate(cases)])
    assert len({row["case_hash"] for row in read_rows("r")}) == 5


def test_columns_that_only_share_the_names_stay_metadata(run, server):
    case = {"prompt": "1", "reference": 1}
    run([case | {"id": "a"}, case | {"id": "b", "user": {"name": "Li"}, "turns": 3}])
    assert len({row["case_hash"] for row in read_rows("r")}) == 1 and len(server.calls) == 2


def test_a_model_plays_the_user_and_is_counted_apart(run, server, cli):
    report = run(HAGGLE).json
    (row,) = read_rows("r")
    assert row["passed"] and row["cost"] == pytest.approx(0.03)
    assert row["user_usage"]["cost"] == report["user_cost"] == pytest.approx(0.004)
    assert report["cost"] == pytest.approx(0.034) and report["tokens"]["user_input"] == 40
    for call in server.calls:
        assert ("secretly" in str(call.body)) == (call.body["model"] == "sim")
    assert cli("verify", "r").status == 0
    assert cli("rescore", "r", "--json").json["cost"] == 0


def test_the_user_speaks_at_most_max_turns_times(run, server):
    run(HAGGLE | {"turns": ["1"]})
    (row,) = read_rows("r")
    assert (row["prediction"], row["finish_reason"], row["flags"]) == ("21", "max_turns", [])


def test_the_user_is_within_the_budget_and_its_turns_are_not_lost(run, server, cli):
    assert run(HAGGLE, "--budget", 0.0115).status == 3
    assert [call.body["model"] for call in server.calls] == ["sim", "m", "sim"]
    Path("evalkeel.yaml").unlink()
    assert cli("resume", "r", "--json").json["accuracy"] == 1 and len(server.calls) == 7


def test_a_user_that_fails_is_an_error(run, server):
    server.reply = lambda call: error_reply(400) if call.body["model"] == "sim" else "1"
    run(HAGGLE)
    assert "the simulated user failed" in read_rows("r")[0]["error"]


def test_a_dry_run_counts_turns_and_the_users_calls(run):
    estimate = run([SUMS, HAGGLE], "--dry-run").json
    assert (estimate["calls"], estimate["user_calls"]) == (9, 6)


@pytest.mark.parametrize(
    ("case", "fault"),
    [
        (HAGGLE | {"user": HAGGLE["user"] | {"model": "python:app:answer"}}, "cannot name code"),
        (HAGGLE | {"user": {"goal": "x"}}, "`model`"),
        (HAGGLE | {"user": HAGGLE["user"] | {"model": "simm"}}, "Did you mean 'sim'"),
        ({"turns": ["1", {"user": "2", "referense": 3}]}, "turn 2: unknown key 'referense'"),
        ({"turns": [{"role": "user", "content": "1"}]}, "under 'messages'"),
        ({"turns": [{"user": "2", "evaluator": "python:app:answer"}]}, "turn 1: "),
        ({"turns": [{"user": 1, "evaluator": "refusal"}], "evaluator": "exakt"}, "'exakt'"),
        ({"turns": ["1", "2"]}, "without a reference"),
    ],
)
def test_faults_are_found_before_any_call(run, server, cli, case, fault):
    Path("app.py").write_text("raise SystemExit('it was imported')")
    outcome = run(case)
    assert outcome.status == 2 and fault in outcome.err and not server.calls
    assert fault in cli("validate", "suite.jsonl").err


SESSIONS = {
    "cookie": {"body": {"q": "{{prompt}}"}},
    "ours": {"body": {"q": "{{prompt}}", "sid": "{{session}}"}},
    "uuid": {"body": {"q": "{{prompt}}", "session_id": "{{uuid}}", "request": "{{uuid}}"}},
    "header": {"body": {"q": "{{prompt}}"}, "headers": {"X-Session": "{{session}}"}},
    "theirs": {"body": {"q": "{{prompt}}", "sid": "{{session}}"}, "paths": {"session": "sid"}},
}


def remembering(kind):
    totals = defaultdict(int)

    def reply(call):
        sent = call.body.get("sid") or call.body.get("session_id") or call.headers.get("X-Session")
        key = sent or call.request.cookies.get("sid") or f"made-{len(totals)}"
        assert kind != "theirs" or not sent or sent in totals
        totals[key] += int(call.body["q"])
        response = web.json_response({"answer": totals[key], "sid": key})
        if kind == "cookie" and not call.request.cookies:
            response.set_cookie("sid", key)
        return response

    return reply, totals


@pytest.mark.parametrize("kind", SESSIONS)
def test_an_http_app_keeps_a_session_for_each_episode(run, server, kind):
    server.reply, totals = remembering(kind)
    app = {"model": "http:app", "answer_path": "answer", **SESSIONS[kind]}
    for run_id in "ab":
        flags = ("--repeats", 2, "--cache")
        assert run([SUMS, SUMS | {"id": "b"}], *flags, run_id=run_id, **app).json["accuracy"] == 1
    assert list(totals.values()) == [9] * 8
    if kind == "uuid":
        assert len({call.body["request"] for call in server.calls}) == len(server.calls)


def test_an_http_app_without_a_session_is_sent_the_whole_conversation(run, server):
    server.reply = lambda call: {"answer": "ok"}
    run(SUMS, model="http:app", answer_path="answer")
    assert server.calls[1].body["prompt"] == "user: 2\n\nassistant: ok\n\nuser: 3"


def test_a_conversation_in_an_apps_session_restarts(run, server, cli):
    works, totals = remembering("cookie")
    server.reply = lambda call: error_reply(400) if call.body["q"] == "4" else works(call)
    run(SUMS, model="http:app", answer_path="answer", **SESSIONS["cookie"])
    assert "made-0" not in Path("eval_results/r/calls.jsonl").read_text()
    server.reply = works
    resumed = cli("resume", "r", "--json")
    assert "restart from the first turn" in resumed.err
    assert resumed.json["accuracy"] == 1 and list(totals.values()) == [5, 9]


@pytest.mark.parametrize(
    "flags", [(), pytest.param(("--cluster", "local:2"), marks=pytest.mark.slow)]
)
def test_a_python_app_gets_a_session_id(run, flags):
    Path("app.py").write_text(APP)
    cases = [SUMS, {"id": "plain", "prompt": "1", "reference": 1}]
    assert run(cases, "--model", "python:app:answer", "--repeats", 8, *flags).json["accuracy"] == 1


def test_an_apps_own_steps_join_the_transcript(run):
    Path("app.py").write_text(
        "def answer(messages):\n"
        "    call = {'role': 'assistant', 'tool_calls': [{'name': 'look', 'id': '1'}]}\n"
        "    end = {'role': 'assistant', 'content': str(len(messages))}\n"
        "    steps = [call, {'role': 'tool', 'tool_call_id': '1', 'content': 'x'}, end]\n"
        "    return {'transcript': messages[1:] + steps, 'state': len(messages)}\n"
    )
    run({"turns": ["a", {"user": "b", "reference": 3}]}, "--model", "python:app:answer")
    (row,) = read_rows("r")
    steps = ["assistant", "tool", "assistant"]
    assert [turn["role"] for turn in row["transcript"]] == [*steps, "user", *steps]
    assert row["passed"] and row["state"] == 3


def test_the_gate_catches_a_model_that_forgets(run, server, cli):
    run([SUMS | {"id": n, "prompt": "0" * n} for n in range(1, 21)])
    server.reply = lambda call: call.prompt
    assert cli("gate", "suite.jsonl", "--baseline", "r").status == 1


def test_calls_that_an_app_only_reports_are_not_answered(run, server):
    server.reply = lambda call: {"answer": "done", "used": [{"name": "search"}]}
    case = {"turns": ["a", "b"], "evaluator": "trajectory", "reference": [{"name": "search"}] * 2}
    app = {"model": "http:app", "answer_path": "answer", "paths": {"tool_calls": "used"}}
    assert run(case, **app).json["accuracy"] == 1 and len(server.calls) == 2


def test_a_session_hears_the_results_of_all_its_calls(run):
    Path("app.py").write_text(
        "def answer(prompt, tools, session_id):\n"
        "    calls = [{'name': tool['name'], 'arguments': {}} for tool in tools]\n"
        "    return calls if prompt == 'go' else prompt\n"
    )
    tools = [{"name": "a", "returns": "one"}, {"name": "b", "returns": "two"}]
    run({"prompt": "go", "tools": tools, "reference": "two"}, "--model", "python:app:answer")
    assert read_rows("r")[0]["prediction"] == "tool: one\n\ntool: two"


def test_a_recorded_conversation_is_checked_turn_by_turn(cli):
    said = zip(["assistant", "user"] * 3, "23648", strict=False)
    transcript = [{"role": role, "content": text} for role, text in said]
    write_jsonl("log.jsonl", [SUMS | {"transcript": transcript}])
    (row,) = read_rows(cli("score", "log.jsonl", "--json").json["run_id"])
    assert (row["score"], row["detail"]["turn"]) == (0, 2)


def test_a_scheduled_job_takes_the_tools_and_the_user_from_the_settings(run, server, cli):
    Path("notes.py").write_text("def note(state):\n    state['notes'] = 1\n")
    run(HAGGLE | {"metrics": {"noted": {"method": "state", "fields": {"notes": 1}}}})
    settings = json.loads(Path("evalkeel.yaml").read_text())
    job = {"suite": "suite.jsonl", "model": "m", "cron": "0 * * * *"}
    settings |= {"tools": "python:notes", "schedule": [job]}
    Path("evalkeel.yaml").write_text(json.dumps(settings))

    def reply(call):
        if call.body["model"] == "sim":
            return adding(call)
        return "12" if results_in(call) else calling(("note", {}))

    server.reply = reply
    assert cli("schedule", "--once").status == 0
    (run_id,) = (path.parent.name for path in Path("eval_results").glob("2*/meta.json"))
    assert read_rows(run_id)[0]["scores"]["noted"]["passed"]


def test_a_rule_reads_the_last_reply_against_the_last_turn(run, server):
    server.reply = lambda call: "It is blue."
    run({"turns": ["Hello", "The sky?\nA. red\nB. blue"], "reference": "B"})
    (row,) = read_rows("r")
    assert (row["evaluator"], row["passed"]) == ("choice", True)
    assert row["messages"] == [{"role": "user", "content": "Hello"}]


def test_a_judge_of_the_conversation_sees_each_turn_once(run, server):
    server.reply = lambda call: "?" if call.body["model"] == "sim" else "fine"
    run({"turns": ["first-1", "last-2"], "evaluator": {"criteria": "Polite."}}, "--judge", "sim")
    shown = next(str(call.body) for call in server.calls if call.body["model"] == "sim")
    assert shown.count("first-1") == shown.count("last-2") == 1


@pytest.mark.parametrize("method", ["retrieval", "state"])
def test_an_early_turn_cannot_check_what_is_kept_only_at_the_end(run, server, method):
    first = {"user": "2", "evaluator": method, "reference": {"total": 2}}
    outcome = run({"turns": [first, "3"], "relevant": ["a"]})
    assert outcome.status == 2 and "last turn only" in outcome.out + outcome.err
    assert not server.calls


def test_an_early_turn_is_not_judged_without_its_passages(run, server):
    Path("finder.py").write_text("def ask(p): return {'answer': 'Five.', 'retrieved': ['Two.']}")
    case = {"turns": [{"user": "Days?", "evaluator": "faithfulness"}, "Bye"], "context": "Five."}
    Path("prompt.yaml").write_text("template: '{{ prompt }}'")
    run(case, "--model", "python:finder:ask", "--judge", "sim", "--prompt", "prompt.yaml")
    (row,) = read_rows("r")
    assert "last turn only" in row["error"] and not server.calls


def test_a_simulated_user_with_a_misspelt_goal_is_refused(run, server):
    outcome = run({"prompt": "2", "reference": 2, "user": {"model": "sim", "gaol": "want 12"}})
    assert outcome.status == 2 and "gaol" in outcome.out + outcome.err
