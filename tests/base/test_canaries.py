"""Plant a canary in every setting, run every command, and search all that they leave."""

import json
import re
import sys
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest

from evalkeel import EvalPipeline, ModelRunner
from evalkeel.base import redaction
from tests.support.files import echo_suite, read_meta, read_rows, write_jsonl
from tests.support.server import chat_reply, error_reply

PLACES = [
    "OPENAI_API_KEY",
    "JUDGE_PASS",
    "URL_PASS",
    "GATEWAY",
    "QUERY",
    "TEAM",
    "BOT_PASS",
    "STOP",
    "PAT",
    "HOOK",
    "STORE",
    "APP_OPTION",
    "MY_SDK_API_KEY",
]
SETTINGS = """
cache: true
database: "eval_results/${STORE}.db"
alerts:
  channels: [{type: webhook, url: "ORIGIN/hook/${HOOK}"}]
models:
  chat:
    model: openai:m
    base_url: "ORIGIN/${GATEWAY}/v1?tenant=${QUERY}"
    headers: {X-Team: "${TEAM}", X-Literal: canary-header-1}
    stop: "${STOP}"
    extra_body: {pwd: "${BOT_PASS}", nested: [{note: "as ${BOT_PASS}"}], api_key: canary-literal-2}
  custom:
    model: http:bot
    url: "http://me:${URL_PASS}@HOST/bot"
    body: '{"access": "${PAT}", "messages": "{{messages}}"}'
    answer_path: choices[0].message.content
  app: {model: "python:app:answer", login: "${APP_OPTION}", api_key: canary-literal-3}
  grader:
    model: openai:judge
    base_url: ORIGIN/v1
    api_key_env: JUDGE_PASS
    extra_body: {pwd: "${BOT_PASS}"}
"""
APP = """
import os
from evalkeel import Completion, Evaluator, ToolCall, Verdict

def answer(prompt, login, api_key):
    said = f"{login} {api_key} {os.environ['MY_SDK_API_KEY']}"
    if prompt == "0":
        raise RuntimeError(said)
    text = f"{'no' if os.environ.get('BROKEN') else prompt}\\n{said}"
    return Completion(text, said, (ToolCall(said, {said: [said]}),), said, served_model=said)

class Quoting(Evaluator):
    async def evaluate(self, case, answer):
        right = answer.text.split()[0] == case.question
        return Verdict(float(right), answer.text.upper(), {"seen": answer.text[:-1]})
"""


@pytest.fixture
def fresh(cli):
    """Run a command that knows no secret yet, as a new process would."""

    def run(*words):
        redaction._everywhere.clear()
        redaction._in_messages.clear()
        sys.modules.pop("app", None)
        return cli(*words)

    return run


def files_with(word):
    written = (
        p
        for p in Path().rglob("*")
        if p.is_file() and p.name != "evalkeel.yaml" and p.suffix != ".pyc"
    )
    return [str(path) for path in written if word in path.read_bytes().lower()]


@pytest.mark.parametrize("model", ["chat", "custom", "app"])
def test_no_command_leaks_a_canary(fresh, server, monkeypatch, model):
    for number, name in enumerate(PLACES):
        awkward = '"é\\/ +' if name in ("BOT_PASS", "APP_OPTION") else "-"
        monkeypatch.setenv(name, f"canary{awkward}{number}x7")
    monkeypatch.setenv("MY_SDK_API_KEY", "canary-of-the-sdk-7")
    host = server.origin.removeprefix("http://")
    settings = SETTINGS.replace("ORIGIN", server.origin).replace("HOST", host)
    Path("evalkeel.yaml").write_text(settings)
    Path("app.py").write_text(APP)
    broken = False

    def reply(call):
        if call.path.startswith("/hook/"):
            return {}
        own = str(call.body.get("pwd") or call.body["access"])
        sent = {key: value for key, value in call.body.items() if key != "messages"}
        said = (
            f"{call.path} {call.headers} {json.dumps(sent)} {sent} {quote(own)} {quote_plus(own)}"
        )
        if call.body.get("model") == "judge":
            return json.dumps({"reason": said, "score": 5})
        if call.prompt == "0":
            return error_reply(400, said)
        function = {"name": own, "arguments": json.dumps({own: [said]})}
        text = f"{'no' if broken else call.prompt}\n{said}"
        calls = [{"id": "1", "function": function}]
        return chat_reply(text, own, own, reasoning_content=said, tool_calls=calls)

    server.reply = reply
    shown = []

    def do(line, *statuses):
        outcome = fresh(*line.split())
        assert outcome.status in (statuses or (0,)), (line, outcome.err)
        shown.append(outcome.out + outcome.err)

    echo_suite(40)
    run = f"suite.jsonl --model {model} --evaluator python:app:Quoting"
    do(f"run {run} --dry-run")
    do(f"run {run} --run-id good")
    do("resume good")
    do("baseline promote good")
    do(f"run suite.jsonl --limit 3 --model {model} --evaluator llm_judge --judge grader", 0, 3)
    broken = True
    monkeypatch.setenv("BROKEN", "1")
    do(f"run {run} --run-id bad --no-cache")
    outputs = "--markdown {0}.md --junit {0}.xml --output {0}.html"
    do(f"compare good bad {outputs.format('compare')}", 1)
    do(f"gate {run} {outputs.format('gate')}", 1)
    do("check --floor 0.5", 1)
    for line in (
        "rescore good --run-id again",
        "show bad --case c1",
        "show bad --json",
        "list",
        "trend",
        "verify bad",
        "report good bad --output report.html",
        "report --site site",
        "export bad --output rows.csv",
        "labels bad --sample sample.csv",
        "clusters bad",
        "leaderboard",
        "metrics",
        "alerts list",
        "reindex",
    ):
        do(line)

    assert [row["score"] for row in read_rows("again")] == [None] + [1] * 39
    assert "***" in read_rows("good")[1]["prediction"]
    alerts = [json.dumps(call.body) for call in server.calls if call.path.startswith("/hook/")]
    assert alerts
    assert not re.findall("(?i).{,40}canary.{,40}", "\n".join(shown + alerts))
    assert not files_with(b"canary")


def run_chat(fresh, server, *flags):
    words = ["run", "suite.jsonl", "--model", "openai:m", "--base-url", server.url, "--json"]
    return fresh(*words, *flags).json["run_id"]


@pytest.mark.parametrize("value", ["1", "prod", "production", "123456"])
def test_a_common_value_stays_in_an_answer_and_out_of_the_settings(
    fresh, server, monkeypatch, value
):
    monkeypatch.setenv("STAGE", value)
    write_jsonl("suite.jsonl", [{"prompt": value, "reference": value}])
    run = run_chat(fresh, server, "--set", 'extra_body={"stage": "${STAGE}"}')
    assert server.calls[0].body["stage"] == read_rows(run)[0]["prediction"] == value
    assert read_meta(run)["model_info"]["settings"]["stage"] == "${STAGE}"


@pytest.mark.parametrize(
    ("name", "value"), [("STAGE", "xKqPzRwTbNm"), ("BOT_PASS", "Sunflowers"), ("PIN", "483920")]
)
def test_a_short_token_or_password_is_no_common_value(fresh, server, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    write_jsonl("suite.jsonl", [{"prompt": "q", "reference": 1}])
    server.reply = lambda call: f"You sent {call.body['own']}"
    run = run_chat(fresh, server, "--set", f'extra_body={{"own": "${{{name}}}"}}')
    assert read_rows(run)[0]["prediction"] == "You sent ***"


def test_a_variable_counts_by_name_in_the_hash_and_by_value_in_the_cache(
    fresh, server, monkeypatch
):
    echo_suite(1)
    flags = ["--cache", "--set", 'extra_body={"to": "${WHERE}"}', 'headers={"X-T": "${BOT_TOKEN}"}']
    hashes = set()
    for where, token, calls in [("a", "token-1", 1), ("a", "token-2", 1), ("b", "token-2", 2)]:
        monkeypatch.setenv("WHERE", where)
        monkeypatch.setenv("BOT_TOKEN", token)
        hashes.add(read_meta(run_chat(fresh, server, *flags))["model_info"]["hash"])
        assert len(server.calls) == calls
    assert len(hashes) == 1


def test_values_that_an_older_record_holds_reach_nothing_new(fresh, server, monkeypatch):
    monkeypatch.setenv("BOT_PASS", "canary-1")
    echo_suite(1)
    server.reply = lambda _: error_reply(400)
    run = run_chat(fresh, server, "--set", 'extra_body={"pwd": "${BOT_PASS}"}', "stop=${BOT_PASS}")
    meta = read_meta(run)
    meta["model_info"]["settings"] |= {"pwd": "canary-1", "stop": ["canary-1"]}
    meta["model_info"]["hash"] = "of the values"
    Path("eval_results", run, "meta.json").write_text(json.dumps(meta))
    Path("eval_results", run, "report.json").unlink()
    assert fresh("report", run, "--output", "report.html").status == 0
    server.reply = lambda call: call.prompt
    assert fresh("resume", run).status == 0
    assert not files_with(b"canary")


def test_an_answer_is_scored_before_it_is_masked(fresh, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "canary-1234")
    server.reply = lambda _: "canary-1234"
    config = {"method": "regex"}
    case = {"prompt": "Key?", "expected_pattern": r"\w+-\d+", "evaluator_config": config}
    write_jsonl("suite.jsonl", [case])
    for _ in range(2):
        run = run_chat(fresh, server, "--cache")
        assert [(row["prediction"], row["score"]) for row in read_rows(run)] == [("***", 1)]
    fresh("rescore", run, "--run-id", "same")
    fresh("rescore", run, "--run-id", "other", "--pass-mark", 0.3)
    assert read_rows("same")[0]["score"] == 1
    assert read_rows("other")[0]["status"] == "evaluator_error"


def test_resume_asks_again_for_a_masked_answer_that_was_not_scored(fresh, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "canary-1234")
    server.reply = lambda _: "canary-1234"
    echo_suite(1)
    Path("app.py").write_text("""
import os
from evalkeel import Evaluator
class Late(Evaluator):
    def score(self, pred, ref):
        return float(pred.endswith("1234")) if os.environ["READY"] else 0
""")
    run = run_chat(fresh, server, "--evaluator", "python:app:Late")
    monkeypatch.setenv("READY", "1")
    assert fresh("resume", run).status == 0
    assert read_rows(run)[0]["score"] == 1
    assert not files_with(b"canary")


def test_a_constant_that_only_sounds_secret_stays_in_the_answer(fresh):
    Path("app.py").write_text(
        'import json\nSORT_KEY = "customer_name"\n'
        'def answer(prompt): return json.dumps({SORT_KEY: "Bob"})'
    )
    write_jsonl("suite.jsonl", [{"prompt": "Who?", "reference": {"customer_name": "Bob"}}])
    fresh("run", "suite.jsonl", "--model", "python:app:answer", "--run-id", "r")
    [row] = read_rows("r")
    assert (row["prediction"], row["score"]) == ('{"customer_name": "Bob"}', 1)


def test_literal_keys_and_the_key_of_a_modules_client(fresh, monkeypatch):
    monkeypatch.setenv("LLM", "canary_of_the_client")
    Path("app.py").write_text("""
import os, openai
client = openai.OpenAI(api_key=os.environ["LLM"])
def answer(prompt, token, api_key):
    said = f"{client.api_key} {token} {api_key}"
    if prompt == "0":
        raise RuntimeError(said)
    return said
""")
    options = ["--set", "token=canary_of_a_token", "api_key=canary_of_a_key", "--run-id", "r"]
    fresh("run", echo_suite(2), "--model", "python:app:answer", *options)
    assert read_rows("r")[1]["prediction"] == "*** *** ***"
    assert not files_with(b"canary_")


class Signed(ModelRunner):
    def __init__(self, signature, api_key):
        self.signature, self.api_key = signature, api_key

    def run(self, prompt, **kwargs):
        return self.signature[-1]


def test_a_parameter_that_sounds_secret_counts_and_a_key_does_not():
    def run(*arguments):
        run_id = EvalPipeline(echo_suite(1), Signed(*arguments), cache=True).run()["run_id"]
        [row] = read_rows(run_id)
        return read_meta(run_id)["model_info"]["hash"], row["prediction"], "cached" in row["flags"]

    first, rotated, other = run("1", "old"), run("1", "new"), run("2", "new")
    assert rotated == (first[0], "1", True)
    assert other[0] != first[0]
    assert other[1:] == ("2", False)
    assert [run(f"0a1b2c3d4e5f-{n}", "new")[1] for n in (3, 4)] == ["3", "4"]


@pytest.mark.parametrize("name", ["answer", "Runner"])
def test_an_option_shows_under_its_own_name(fresh, monkeypatch, name):
    Path("app.py").write_text("""
from evalkeel import ModelRunner
def answer(prompt, sort_key="id", pwd=""): return prompt
class Runner(ModelRunner):
    def __init__(self, sort_key="id", pwd=""): self.sort_key, self.pwd = sort_key, pwd
    def run(self, prompt): return prompt
""")

    def model(sort_key, password):
        monkeypatch.setenv("LOGIN", password)
        options = ["--set", f"sort_key={sort_key}", "pwd=${LOGIN}", "--json"]
        outcome = fresh("run", echo_suite(1), "--model", f"python:app:{name}", *options)
        return read_meta(outcome.json["run_id"])["model_info"]

    first, rotated, other = model("name", "a1"), model("name", "b2"), model("customer_name", "b2")
    assert first["hash"] == rotated["hash"] != other["hash"]
    assert other["settings"]["sort_key"] == "customer_name"
    assert other["source_hash"] == first["source_hash"] is not None
    assert first["settings"]["pwd"] == "${LOGIN}"
