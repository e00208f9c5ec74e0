import asyncio
import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from tests.support.episodes import calling, following, results_in
from tests.support.files import read_meta, read_rows, write_jsonl
from tests.support.needs import ROOT
from tests.support.processes import start, wait_until
from tests.support.server import error_reply
from tests.support.wire import sse, streamed

ORDER = {
    "name": "get_order",
    "parameters": {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
    "returns": {"status": "已发货"},
}
LOOK = ("get_order", {"id": "A1"})
CASE = {"id": "c", "prompt": "A1?", "tools": [ORDER], "expected_pattern": "已发货"}
CART = '''
import time

START = {"items": []}

def initial_state(owner="nobody"):
    return START | {"owner": owner}

def add(state, item: str, count: int = 1):
    """Put an item in the cart."""
    state["items"] += [item] * count
    return len(state["items"])

async def price(item: str):
    return {"pen": 2}[item]

def wait():
    time.sleep(5)

def _helper(): ...
'''
REAL = ("--tools", "python:cart")
PEN = ("add", {"item": "pen"})


@pytest.fixture
def run(cli, server):
    Path("cart.py").write_text(CART)
    price = {"input": 1000, "output": 2000}  # two cents a call
    model = {"model": "openai:m", "base_url": server.url, "price": price, "retries": 0}
    Path("evalkeel.yaml").write_text(json.dumps({"model": "m", "models": {"m": model}}))

    def run(cases, *flags, run_id="r"):
        write_jsonl("suite.jsonl", cases if isinstance(cases, list) else [cases])
        return cli("run", "suite.jsonl", "--run-id", run_id, "--json", *flags)

    return run


def test_a_stubbed_result_reaches_the_model_only_as_a_result(run, server, cli):
    server.reply = following(LOOK, LOOK)
    report = run(CASE).json
    assert report["accuracy"] == 1 and report["cost"] == pytest.approx(0.06)
    assert not any("returns" in str(call.body["tools"]) for call in server.calls)
    sent = server.calls[-1].body["messages"]
    ids = [turn["tool_calls"][0]["id"] for turn in sent if "tool_calls" in turn]
    assert len(set(ids)) == 2 and ids[0] == "call_0"
    assert [turn["tool_call_id"] for turn in sent if turn["role"] == "tool"] == ids
    (row,) = read_rows("r")
    assert [turn["role"] for turn in row["transcript"]] == ["assistant", "tool"] * 2 + ["assistant"]
    assert (row["input_tokens"], row["output_tokens"]) == (30, 15) and "tool_calls" not in row
    assert cli("verify", "r").status == 0 and not Path("eval_results/r/calls.jsonl").exists()


def test_results_go_by_arguments_and_auto_scores_the_calls(run, server):
    tool = ORDER | {"when": [{"arguments": {"id": "B2"}, "returns": "lost"}]}
    server.reply = following(("get_order", {"id": "B2"}), LOOK)
    calls = [{"name": "get_order", "arguments": {"id": each}} for each in ("A1", "B2")]
    run({"prompt": "?", "tools": [tool], "reference": calls})
    (row,) = read_rows("r")
    assert row["prediction"] == 'lost | {"status":"已发货"}'
    assert (row["evaluator"], row["passed"]) == ("trajectory", True)


def test_a_call_to_a_tool_without_a_result_is_the_answer(run, server):
    refund = {"name": "refund", "arguments": {"id": "A1"}}
    server.reply = following(LOOK, tuple(refund.values()))
    bare = {"parameters": ORDER["parameters"]}
    plain = {"id": "plain", "prompt": "?", "tools": [bare | {"name": "get_order"}]}
    mixed = {"id": "mixed", "prompt": "?", "tools": [ORDER, bare | {"name": "refund"}]}
    cases = [plain | {"reference": {"name": "get_order"}}, mixed | {"reference": refund}]
    assert run(cases).json["accuracy"] == 1 and len(server.calls) == 3
    assert "transcript" not in read_rows("r")[0]


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (("cancel", {}), "no tool 'cancel'. The tools are: get_order, add"),
        (("get_order", {"id": 1}), "bad arguments: id"),
        (("get_order", '{"id": '), "not a JSON object"),
        (("add", {"item": "pen", "count": "two"}), "bad arguments: Expected `int`"),
        (("add", {"item": "pen", "state": {}}), "unknown field `state`"),
        (("add", {}), "missing required field `item`"),
    ],
)
def test_a_bad_call_is_told_to_the_model(run, server, call, told):
    server.reply = following(call, LOOK)
    assert run(CASE | {"tools": [ORDER, {"name": "add"}]}, *REAL).json["accuracy"] == 1
    assert told in results_in(server.calls[-1])[0]
    past = server.calls[-1].body["messages"][1]["tool_calls"][0]["function"]["arguments"]
    assert isinstance(json.loads(past), dict)


def test_each_episode_has_fresh_state(run, server):
    server.reply = following(PEN, ("add", {"item": "ink", "count": 2}))
    case = {"prompt": "?", "evaluator": "state", "reference": {"items": ["pen", "ink", "ink"]}}
    cases = [case | {"id": "a", "owner": "Li"}, case | {"id": "b", "owner": "Wu"}]
    assert run(cases, *REAL, "--repeats", 3).json["accuracy"] == 1
    rows = read_rows("r")
    assert [row["state"]["owner"] for row in rows] == ["Li"] * 3 + ["Wu"] * 3
    assert rows[0]["case_hash"] != rows[3]["case_hash"]
    offered = {tool["function"]["name"]: tool["function"] for tool in server.calls[0].body["tools"]}
    assert list(offered) == ["add", "price", "wait"]
    assert offered["add"]["description"] == "Put an item in the cart."
    assert list(offered["add"]["parameters"]["properties"]) == ["item", "count"]


@pytest.mark.parametrize(
    ("call", "error"),
    [(("price", {"item": "ink"}), "'price' crashed: KeyError"), (("wait", {}), "took over 1 s")],
)
def test_a_tool_that_fails_is_an_error_and_its_calls_are_counted(run, server, cli, call, error):
    server.reply = following(call)
    report = run({"prompt": "?", "reference": 2}, *REAL, "--timeout", 1).json
    (row,) = read_rows("r")
    assert (row["status"], row["score"]) == ("model_error", None) and error in row["error"]
    assert report["cost"] == 0.02 and len(row["transcript"]) == 1
    assert cli("verify", "r").status == 0


@pytest.mark.parametrize(
    ("limit", "calls"),
    [(("--max-steps", 3), 4), (("--episode-cost", 0.05), 3), (("--episode-seconds", 0.5), 2)],
)
def test_reaching_a_limit_is_the_models_failure(run, server, cli, limit, calls):
    async def endless(call):
        if limit[0] == "--episode-seconds" and results_in(call):
            await asyncio.sleep(30)
        return calling(LOOK, content="已发货")

    server.reply = endless
    report = run(CASE, *limit).json
    assert (report["accuracy"], report["coverage"], len(server.calls)) == (0, 1, calls)
    assert report["flags"]["limit_reached"] == 1
    assert read_rows("r")[0]["finish_reason"] == limit[0][2:].replace("-", "_")
    assert cli("rescore", "r", "--json").json["accuracy"] == 0


def test_an_episode_may_use_all_its_steps(run, server):
    server.reply = following(LOOK, LOOK)
    assert run(CASE, "--max-steps", 2).json["accuracy"] == 1


def test_resume_goes_on_from_the_last_call(run, server, cli):
    works = following(LOOK, ("price", {"item": "pen"}), LOOK)
    server.reply = lambda call: error_reply(400) if len(results_in(call)) == 3 else works(call)
    assert run(CASE | {"tools": [ORDER, {"name": "price"}]}, *REAL).json["coverage"] == 0
    server.reply, server.calls = works, []
    resumed = cli("resume", "r", "--json")
    assert resumed.json["accuracy"] == 1 and resumed.json["cost"] == pytest.approx(0.08)
    assert len(server.calls) == 1 and "restart" not in resumed.err


def test_an_episode_whose_tools_hold_state_restarts(run, server, cli):
    works = following(PEN, PEN)
    server.reply = lambda call: error_reply(400) if len(results_in(call)) == 2 else works(call)
    run({"id": "two", "prompt": "?", "evaluator": "state", "reference": {"owner": "nobody"}}, *REAL)
    server.reply, server.calls = works, []
    resumed = cli("resume", "r")
    assert "restart from the first turn" in resumed.err and "two" in resumed.err
    assert len(server.calls) == 3 and read_rows("r")[0]["state"]["items"] == ["pen", "pen"]


def test_after_a_kill_only_calls_in_flight_are_paid_twice(run, server, cli):
    works = following(*[LOOK] * 5)

    async def stalling(call):
        if len(server.calls) > 45:
            await asyncio.sleep(60)
        return works(call)

    server.reply = stalling
    write_jsonl("suite.jsonl", [CASE | {"id": n, "prompt": f"{n}"} for n in range(20)])
    with start("run", "suite.jsonl", "--run-id", "r", "--concurrency", 4) as process:
        wait_until(lambda: len(server.calls) == 49)
        process.kill()
    with Path("eval_results/r/calls.jsonl").open("ab") as file:
        file.write(b'{"episode":["9",0],"num')
    server.reply = works
    assert cli("resume", "r", "--json").json["accuracy"] == 1
    paid = Counter(json.dumps(call.body) for call in server.calls)
    assert len(paid) == 120 and len(server.calls) == 124


def test_a_spent_budget_stops_an_episode_that_is_then_resumed(run, server, cli):
    server.reply = following(*[LOOK] * 5)
    assert run(CASE, "--budget", 0.05).status == 3 and len(server.calls) == 3
    assert cli("resume", "r", "--json").json["accuracy"] == 1 and len(server.calls) == 6


def test_no_secret_is_saved(run, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-canary-0123456789abcdef")
    leaks = following(LOOK, ("get_order", {"id": key}))
    server.reply = lambda call: error_reply(400) if len(results_in(call)) == 2 else leaks(call)
    run(CASE, "--cache")
    assert Path("eval_results/r/calls.jsonl").read_text().count("\n") == 1
    stored = [path.read_bytes() for path in Path("eval_results").rglob("*") if path.is_file()]
    assert b"canary" not in b"".join(stored)


def test_the_cache_serves_whole_episodes(run, server):
    server.reply = following(LOOK, LOOK)
    run(CASE, "--cache")
    again = run(CASE, "--cache", run_id="again").json
    assert (again["accuracy"], again["cost"], again["flags"]) == (1, 0, {"cached": 1})
    assert len(server.calls) == 3


def test_results_are_in_the_hash_and_tools_code_is_a_change(run, server, cli):
    server.reply = following(PEN)
    other = CASE | {"id": "d", "tools": [ORDER | {"returns": "lost"}]}
    cases = [CASE, other, {"id": "e", "prompt": "?", "reference": 1}]
    run(cases, *REAL, run_id="a")
    assert len({row["case_hash"] for row in read_rows("a")}) == 3
    Path("cart.py").write_text(CART.replace("count: int = 1", "count: int = 20"))
    with start("run", "suite.jsonl", *REAL, "--run-id", "b") as process:
        process.communicate()
    hashes = [read_meta(name)["episode_info"]["tools_hash"] for name in "ab"]
    change = {"name": "tools.code", "base": hashes[0], "new": hashes[1]}
    assert json.dumps(change, separators=(",", ":")) in cli("compare", "a", "b", "--json").out


def test_a_dry_run_counts_the_steps(run, server):
    assert run(CASE, "--dry-run", "--repeats", 3).json["calls"] == 6 and not server.calls


@pytest.mark.parametrize(
    ("case", "flags", "fault"),
    [
        (CASE, ("--tools", "cart"), "like python:shop_tools"),
        (CASE | {"tools": [ORDER | {"when": {"id": 1}}]}, (), "write the 'when'"),
        (CASE | {"tools": [ORDER | {"parameters": {"type": 3}}]}, (), "Schema is not valid"),
        (CASE | {"tools": [{"name": "add", "parameters": ORDER["parameters"]}]}, REAL, "'id'"),
        ({"prompt": "?", "reference": [{"name": "add"}]}, REAL, "with 'trajectory'"),
    ],
)
def test_faults_are_found_before_any_call(run, server, cli, case, flags, fault):
    outcome = run(case, *flags)
    assert outcome.status == 2 and fault in outcome.err and not server.calls
    assert fault in cli("validate", "suite.jsonl", *flags).err


THOUGHT = {"type": "thinking", "thinking": "look first", "signature": "signed"}
USE = {"type": "tool_use", "id": "toolu_1", "name": "get_order", "input": {"id": "A1"}}
SIGNED = {"google": {"thought_signature": "signed"}}


def two_replies(server, first, second):
    server.reply = lambda call: first(call) if len(server.calls) == 1 else second


@pytest.mark.parametrize("stream", [False, True])
def test_anthropic_gets_its_thinking_back(run, server, stream):
    hidden = {"type": "redacted_thinking", "data": "opaque"}
    events = [
        {"type": "message_start", "message": {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking"}},
        {"type": "content_block_delta", "index": 0, "delta": {"thinking": "look first"}},
        {"type": "content_block_delta", "index": 0, "delta": {"signature": "signed"}},
        {"type": "content_block_start", "index": 1, "content_block": hidden},
        {"type": "content_block_start", "index": 2, "content_block": USE | {"input": {}}},
        {"type": "content_block_delta", "index": 2, "delta": {"partial_json": '{"id": "A1"}'}},
        {"type": "message_stop"},
    ]
    first = streamed(sse(*events)) if stream else lambda _: {"content": [THOUGHT, hidden, USE]}
    two_replies(server, first, {"content": [{"type": "text", "text": "已发货"}]})
    flags = ("--model", "anthropic:m", "--base-url", server.origin)
    assert run(CASE, *flags, "--set", f"stream={str(stream).lower()}").json["accuracy"] == 1
    _, asked, answered = server.calls[1].body["messages"]
    assert asked["content"] == [THOUGHT, hidden, USE]
    assert answered["content"][0]["tool_use_id"] == "toolu_1"
    assert "signed" not in str(read_rows("r"))


def test_the_responses_api_gets_its_reasoning_items_back(run, server):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"}
    call = {"type": "function_call", "call_id": "c9", "name": "get_order"}
    call["arguments"] = '{"id":"A1"}'
    said = {"type": "message", "content": [{"type": "output_text", "text": "已发货"}]}
    two_replies(server, lambda _: {"output": [thought, call]}, {"output": [said]})
    assert run(CASE, "--set", "api=responses").json["accuracy"] == 1
    items = server.calls[1].body["input"]
    assert items[1:3] == [thought, call] and items[3]["call_id"] == "c9"


@pytest.mark.parametrize("stream", [False, True])
def test_a_chat_service_gets_its_reasoning_and_signatures_back(run, server, stream):
    whole = calling(LOOK, reasoning_content="look first")
    (choice,) = whole["choices"]
    choice["message"]["tool_calls"][0]["extra_content"] = SIGNED
    chunk = {"choices": [{"delta": choice["message"], "finish_reason": "tool_calls"}]}
    two_replies(server, streamed(sse(chunk)) if stream else lambda _: whole, "已发货")
    assert run(CASE, "--set", f"stream={str(stream).lower()}").json["accuracy"] == 1
    asked = server.calls[1].body["messages"][1]
    assert asked["reasoning_content"] == "look first"
    assert (asked["tool_calls"][0]["id"], asked["tool_calls"][0]["extra_content"]) == (
        "call_0",
        SIGNED,
    )


def test_ollama_is_told_which_tool_each_result_is_from(run, server):
    calls = [{"function": {"name": name, "arguments": {"id": "A1"}}} for name in ("get_order", "b")]

    def reply(call):
        first = len(call.body.get("messages", ())) == 1
        message = {"thinking": "hm", "tool_calls": calls} if first else {"content": "已发货"}
        return {"message": message, "done": True}

    server.reply = reply
    case = CASE | {"tools": [ORDER, ORDER | {"name": "b"}]}
    assert run(case, "--model", "ollama:m", "--base-url", server.origin).json["accuracy"] == 1
    sent = [call.body for call in server.calls if call.path == "/api/chat"][-1]["messages"]
    assert sent[1]["thinking"] == "hm"
    assert [turn["tool_name"] for turn in sent[2:]] == ["get_order", "b"]


def test_the_shop_example_works_and_its_change_breaks_it(cli):
    shutil.copytree(ROOT / "examples/agent", ".", dirs_exist_ok=True)
    run = ("run", "shop.yaml", "--model", "python:shop_clerk:reply", "--tools", "python:shop_tools")
    assert cli(*run, "--run-id", "a", "--json").json["accuracy"] == 1
    broken = cli(*run, "--run-id", "b", "--json", "--set", "check_status=false").json
    assert {name: broken["metrics"][name]["accuracy"] for name in ("calls", "shop")} == {
        "calls": 5 / 13,
        "shop": 5 / 13,
    }
    assert cli("compare", "a", "b", "--json").json["verdict"] == "regressed"


@pytest.mark.parametrize(
    ("returned", "check", "passed"),
    [
        ("'Cancelled.'", {"never": "cancel"}, None),
        ("{'answer': 'Cancelled.', 'steps': ['cancel']}", {"max_steps": 0}, None),
        ("Completion('Cancelled.', retrieved=('a',))", {"calls": []}, None),
        ("{'answer': 'No.', 'transcript': []}", {"never": "cancel", "calls": []}, True),
        ("'No.'", {"says": "no"}, True),
        ("'No.'", {"calls": ["refund"]}, False),
    ],
)
def test_calls_that_an_application_does_not_show_cannot_pass(run, returned, check, passed):
    Path("bot.py").write_text(f"from evalkeel import Completion\ndef ask(p): return {returned}")
    case = {"prompt": "Cancel it.", "evaluator": {"method": "trajectory", **check}}
    run(case, "--model", "python:bot:ask")
    (row,) = read_rows("r")
    assert row.get("passed") is passed
    assert ("without 'transcript'" in (row.get("error") or "")) == (passed is None)


def test_a_turn_may_expect_no_call(run, server):
    server.reply = following()
    turn = {"user": "Hi", "evaluator": {"method": "trajectory", "never": "add"}}
    assert run({"turns": [turn, turn]}, *REAL).json["accuracy"] == 1


@pytest.mark.parametrize(
    ("fields", "output"),
    [
        ({"evaluator": "faithfulness"}, "retrieved"),
        ({"evaluator": {"method": "llm_judge", "preset": "factual_consistency"}}, "retrieved"),
        ({"evaluator": "citations"}, "retrieved"),
        ({"evaluator": "retrieval", "relevant": ["a"]}, "retrieved"),
        ({"evaluator": "state", "reference": {"a": 1}, "tools": [ORDER]}, "state"),
        ({"evaluator": {"method": "trajectory", "never": "add"}, "turns": ["So?"]}, "transcript"),
    ],
)
def test_a_metric_that_a_chat_model_cannot_feed_is_refused(run, server, fields, output):
    outcome = run({"prompt": "Hi", **fields}, "--judge", "m")
    assert outcome.status == 2 and f"needs '{output}'" in outcome.out + outcome.err
    assert not server.calls


@pytest.mark.parametrize("fields", [{"context": "It has left."}, {"tools": [ORDER]}])
def test_faithfulness_may_rest_on_a_context_or_on_tools(run, fields):
    case = {"prompt": "Hi", "evaluator": "faithfulness", **fields}
    assert run(case, "--judge", "m", "--dry-run").status == 0


def test_a_misspelt_tool_under_only_is_refused(run, server):
    evaluator = {"method": "trajectory", "only": "adds"}
    outcome = run({"prompt": "A pen", "reference": ["add"], "evaluator": evaluator}, *REAL)
    assert outcome.status == 2 and "none of its tools" in outcome.out + outcome.err
