import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from textwrap import dedent

import pytest

from tests.support.files import echo_suite, read_meta, read_rows, write_jsonl
from tests.support.needs import ROOT, missing
from tests.support.server import chat_reply

TOOL = {"name": "look", "description": "Looks.", "parameters": {"type": "object"}}


@pytest.fixture
def run(cli):
    """Write app.py, and run its `answer` on suite.jsonl."""
    echo_suite(3)

    def run(source, *flags, name="answer"):
        Path("app.py").write_text(dedent(source), "utf-8")
        sys.modules.pop("app", None)
        return cli("run", "suite.jsonl", "--model", f"python:app:{name}", "--json", *flags)

    return run


def rows_of(outcome):
    return sorted(read_rows(outcome.json["run_id"]), key=lambda row: row["id"])


@pytest.mark.parametrize(
    "source",
    [
        "def answer(prompt): return prompt",
        "async def answer(question): return question",
        "def answer(*, prompt): return prompt",
        "def answer(*args, **kwargs): return args[0]",
        "def answer(messages): return messages[-1]['content']",
        "answer = str.strip",
        "import asyncio\nanswer = lambda prompt: asyncio.sleep(0, prompt)",
        "from functools import partial\nanswer = partial(lambda a, b: a + b, '')",
        "def answer(prompt: 'Unknown') -> 'Unknown': return prompt",
        "class answer:\n async def __call__(self, prompt): return prompt",
        "class App:\n def ask(self, prompt): return prompt\nanswer = App().ask",
        "from evalkeel import ModelRunner\n"
        "class answer(ModelRunner):\n def run(self, p, **k): return p",
        "from evalkeel import ModelRunner\n"
        "class Echo(ModelRunner):\n def run(self, p, **k): return p\nanswer = Echo()",
    ],
)
def test_any_kind_of_callable(run, source):
    outcome = run(source)
    assert [row["prediction"] for row in rows_of(outcome)] == ["0", "1", "2"]


def test_messages_and_tools_are_given_as_copies_to_a_function_that_takes_them(run):
    turns = [{"role": "system", "content": "简短"}, {"role": "user", "content": "hi"}]
    write_jsonl("suite.jsonl", [{"messages": turns, "tools": [TOOL], "reference": "x"}])
    source = """
        import json
        def answer(prompt, messages, tools):
            seen = json.dumps([prompt, messages, tools])
            messages[0]["content"] = tools[0]["name"] = "changed"
            return seen
    """
    for row in rows_of(run(source, "--repeats", 2, "--concurrency", 1)):
        assert json.loads(row["prediction"]) == ["system: 简短\n\nuser: hi", turns, [TOOL]]


def test_the_record_says_when_tools_could_not_be_given(run):
    echo_suite(1, tools=[TOOL])
    meta = read_meta(run("def answer(prompt): return prompt").json["run_id"])
    assert "no 'tools' parameter" in meta["model_info"]["notes"][0]


def test_a_completion_brings_usage_and_flags(run):
    source = """
        from evalkeel import Completion, Usage
        def answer(prompt):
            return Completion(prompt, usage=Usage(7, 2), flags=("cut_off",), served_model="v2")
    """
    row = rows_of(run(source))[0]
    assert (row["input_tokens"], row["flags"], row["served_model"]) == (7, ["cut_off"], "v2")


def test_options_are_converted_and_recorded(run):
    outcome = run("def answer(prompt, times: float = 1): return repr(times)", "--set", "times=2")
    assert rows_of(outcome)[0]["prediction"] == "2.0"
    assert read_meta(outcome.json["run_id"])["model_info"]["settings"]["times"] == 2


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        ("def answer(prompt, style=''): ...", ["--set", "stile=a"], "Did you mean 'style'?"),
        ("def answer(prompt, top: int = 1): ...", ["--set", "top=many"], "Expected `int`"),
        ("def answer(prompt, index): ...", [], "add the option 'index'"),
        ("def answer(): ...", [], "must take the prompt"),
        ("answer = 3", [], "cannot be called"),
        ("def other(prompt): ...", [], "cannot load 'app:answer'"),
        ("raise KeyError('no database')", [], "no database"),
        ("class answer:\n def __init__(self): 1 / 0", [], "cannot build app:answer: ZeroDiv"),
        ("from evalkeel import ModelRunner\nclass answer(ModelRunner): ...", [], "needs a method"),
        (
            "from evalkeel import ModelRunner\nanswer = ModelRunner()",
            ["--set", "a=1"],
            "takes no options",
        ),
    ],
)
def test_faults_are_found_before_the_run(run, source, flags, message):
    outcome = run(source, *flags)
    assert outcome.status == 2
    assert message in outcome.err
    assert not Path("eval_results").exists()


@pytest.mark.parametrize("fault", ["1 / 0", "None", "next(iter([]))", "__import__('sys').exit(1)"])
@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_failing_call_is_an_error_for_its_case_alone(run, kind, fault):
    rows = rows_of(run(f"{kind} answer(prompt): return {fault} if prompt == '1' else prompt"))
    assert [row["status"] for row in rows] == ["scored", "model_error", "scored"]


def test_the_identity_follows_the_module_and_the_options(run):
    def identity(source, *flags):
        return read_meta(run(source, *flags).json["run_id"])["model_info"]["hash"]

    source = "SYSTEM = {!r}\ndef answer(prompt, top=1): return prompt"
    first = identity(source.format("Be brief."))
    assert identity(source.format("Be brief.")) == first
    assert identity(source.format("Be very brief.")) != first
    assert identity(source.format("Be brief."), "--set", "top=2") != first


def test_no_secret_of_the_object_or_its_module_is_stored(run):
    source = """
        DB_PASSWORD = "canary-of-the-module"
        class App:
            def __init__(self):
                self.api_key = "canary-of-the-object"
            def ask(self, prompt, token):
                raise ValueError(f"refused {self.api_key} {DB_PASSWORD} {token}")
        app = App()
    """
    outcome = run(source, "--set", "token=canary-of-an-option", name="app.ask")
    assert "refused *** *** ***" in rows_of(outcome)[0]["error"]
    stored = [path.read_bytes() for path in Path("eval_results").rglob("*") if path.is_file()]
    assert b"canary" not in b"".join(stored) + (outcome.out + outcome.err).encode()


def test_batch_run_gets_batches(run):
    echo_suite(40)
    source = """
        from evalkeel import ModelRunner
        class answer(ModelRunner):
            batch_size = 20
            def batch_run(self, prompts):
                return [f"{prompt} of {len(prompts)}" for prompt in prompts]
    """
    assert {row["prediction"] for row in rows_of(run(source))} == {f"{n} of 20" for n in range(40)}


def test_the_agent_example(cli, server, monkeypatch):
    def reply(call):
        if call.body["messages"][-1]["role"] == "tool":
            return call.prompt
        order = "A17" if "A17" in call.prompt else "B42"
        function = {"name": "order_status", "arguments": json.dumps({"id": order})}
        return chat_reply(None, "tool_calls", tool_calls=[{"id": "1", "function": function}])

    server.reply = reply
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    shutil.copytree(ROOT / "examples/agent", ".", dirs_exist_ok=True)
    outcome = cli("run", "orders.jsonl", "--model", "python:shop_agent:answer", "--json")
    assert outcome.json["accuracy"] == 1
    assert [row["input_tokens"] for row in rows_of(outcome)] == [20, 20]


def test_the_grpc_example(cli):
    try:
        import grpc
        import grpc_tools  # noqa: F401
    except ImportError:
        missing("grpcio-tools")
    shutil.copytree(ROOT / "examples/grpc_service", ".", dirs_exist_ok=True)
    sys.path.insert(0, str(Path.cwd()))
    protos, services = grpc.protos_and_services("assistant.proto")
    busy_once = ["1"]

    class Assistant(services.AssistantServicer):
        def Ask(self, question, context):
            if question.text in busy_once:
                context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, busy_once.pop())
            if question.text == "2":
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, "too hard")
            return protos.Answer(text=question.text)

    service = grpc.server(ThreadPoolExecutor(2))
    services.add_AssistantServicer_to_server(Assistant(), service)
    address = f"127.0.0.1:{service.add_insecure_port('127.0.0.1:0')}"
    service.start()
    try:
        model = ["--model", "python:assistant_client:Assistant", "--base-url", address]
        rows = rows_of(cli("run", echo_suite(3), *model, "--json"))
    finally:
        service.stop(None)
    assert [row["passed"] for row in rows] == [True, True, None]
    assert rows[2]["error"] == "INVALID_ARGUMENT: too hard"
