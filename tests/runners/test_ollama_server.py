"""A real Ollama server with SmolLM2, through the native API and through `/v1`."""

import json
import shutil
from pathlib import Path

import pytest

from evalkeel.core.completion import Flag
from evalkeel.runners.errors import Failure
from evalkeel.runners.providers.ollama import OllamaRunner
from tests.support.files import read_meta, read_rows, write_jsonl
from tests.support.smol import ollama_with_smol
from tests.support.wire import ask, error_of

pytestmark = pytest.mark.slow

SETTINGS = """
SYSTEM You are a helpful AI assistant named SmolLM, trained by Hugging Face
PARAMETER num_ctx 256
PARAMETER num_thread 1
"""
QUESTION = "What is the capital of France?"
FILLER = "One more line of notes. "


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    """The server's origin, and the start of the model's digest as `ollama list` prints it."""
    home = tmp_path_factory.mktemp("ollama")
    with ollama_with_smol(home, SETTINGS) as (origin, command):
        yield origin, command("list").splitlines()[1].split()[1]
    shutil.rmtree(home)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("provider", "path"), [("ollama", ""), ("openai", "/v1")])
def test_an_overlong_prompt_is_an_error_for_that_case_alone(cli, ollama, provider, path, stream):
    origin, digest = ollama
    turns = [("user", FILLER * 100), ("assistant", "Noted."), ("user", QUESTION)]
    cases = {
        "short": {"prompt": QUESTION},
        "fits": {"prompt": FILLER * 15 + QUESTION},
        "long": {"prompt": FILLER * 100 + QUESTION},
        "long-history": {"messages": [{"role": role, "content": text} for role, text in turns]},
    }
    write_jsonl("s.jsonl", ({"id": i, "expected_pattern": "Paris", **c} for i, c in cases.items()))
    model = {"model": f"{provider}:smol", "base_url": origin + path, "stream": stream}
    Path("models.json").write_text(json.dumps([model | {"max_tokens": 12}]))

    outcome = cli("run", "s.jsonl", "--models", "models.json", "--run-id", "r")

    assert outcome.status == 3, outcome.err
    rows = {row["id"]: row for row in read_rows("r")}
    assert rows["short"]["passed"] and rows["short"]["input_tokens"] > 20
    assert (rows["short"].get("first_token_s") is not None) == stream
    assert rows["fits"]["status"] == "scored"
    for name in ("long", "long-history"):
        assert rows[name]["status"] == "model_error" and "256 tokens" in rows[name]["error"]
    assert read_meta("r")["model_version"].startswith(f"smol@sha256:{digest}")


def test_an_answer_that_fills_the_context_is_cut_off(ollama):
    answer = ask(OllamaRunner("smol", ollama[0]), FILLER * 35 + "Write a very long story.")
    assert answer.flags == (Flag.CUT_OFF,)
    assert answer.usage.input_tokens + answer.usage.output_tokens <= 257


@pytest.mark.parametrize(
    ("model", "options", "remedy"),
    [("absent", {}, "ollama pull absent"), ("smol", {"think": True}, "Remove the option")],
)
def test_what_no_case_could_pass_stops_the_run(ollama, model, options, remedy):
    error = error_of(OllamaRunner(model, ollama[0], **options))
    assert error.failure is Failure.FATAL and remedy in str(error)
