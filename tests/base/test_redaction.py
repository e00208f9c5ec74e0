"""No secret reaches a file or a message."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from evalkeel import EvalPipeline, ModelRunner
from tests.support.files import echo_suite
from tests.support.server import error_reply


def everything_written():
    files = (path for path in Path("eval_results").rglob("*") if path.is_file())
    return b"".join(path.read_bytes() for path in files).decode(errors="replace")


@pytest.mark.parametrize("status", [400, 401])
def test_a_key_that_the_server_echoes(cli, server, monkeypatch, status):
    monkeypatch.setenv("OPENAI_API_KEY", "canary-echo")
    server.reply = lambda call: error_reply(status, f"bad: {call.headers['Authorization'][7:]}")
    outcome = cli("run", echo_suite(2), "--model", "openai:m", "--base-url", server.url)
    assert "bad: ***" in outcome.err
    assert "canary" not in outcome.out + outcome.err + everything_written()


@pytest.mark.parametrize("shape", ["http://me:canary%40pw@{}/v1", "http://{}/v1?key=canary-query"])
def test_a_secret_in_a_url_must_be_given_again_to_resume(cli, server, shape):
    url = shape.format(server.origin.removeprefix("http://"))
    server.reply = lambda call: error_reply(400, f"cannot serve {url}")
    outcome = cli("run", echo_suite(2), "--model", "openai:m", "--base-url", url, "--run-id", "r")
    assert "--base-url" in cli("resume", "r").err
    server.reply = lambda call: call.prompt
    assert cli("resume", "r", "--base-url", url).status == 0
    assert "canary" not in outcome.out + outcome.err + everything_written()


def test_headers_from_the_settings_are_sent_and_never_stored(cli, server, monkeypatch):
    monkeypatch.setenv("TEAM", "canary-variable")
    Path("evalkeel.yaml").write_text(f"""
models:
  mine:
    model: openai:m
    base_url: {server.url}
    headers: {{X-Team: "${{TEAM}}", X-Pass: canary-literal}}
""")
    server.reply = lambda call: error_reply(400, str(call.headers))
    outcome = cli("run", echo_suite(1), "--model", "mine", "--run-id", "r")
    assert "canary" not in outcome.out + outcome.err + everything_written()
    cli("resume", "r")
    sent = [(call.headers["X-Team"], call.headers["X-Pass"]) for call in server.calls]
    assert sent == [("canary-variable", "canary-literal")] * 2


def test_a_runners_attributes():
    class Mine(ModelRunner):
        def __init__(self, api_key, login):
            self.api_key, self.login = api_key, login

        def run(self, prompt, **kwargs):
            raise RuntimeError(f"refused {self.api_key}")

    EvalPipeline(echo_suite(1), Mine("canary-attribute", "canary-plain")).run()
    assert "refused ***" in everything_written()
    assert "canary" not in everything_written()


def test_settings_that_only_sound_secret_are_kept(cli, server):
    stop = ["--set", 'extra_body={"stop_token": "<|end|>", "keywords": "pineapple"}']
    server.reply = lambda _: error_reply(400)
    cli("run", echo_suite(1), "--model", "openai:m", "--base-url", server.url, *stop)
    cli("resume", "latest")
    assert server.calls[0].body == server.calls[1].body


def test_a_key_in_an_answer_and_a_token_in_a_path(cli, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "canary-in-the-answer")
    monkeypatch.setenv("GATEWAY", "canary-path")
    server.reply = lambda call: error_reply(400) if int(call.prompt) else str(call.headers)
    url = server.origin + "/${GATEWAY}/v1"
    outcome = cli("run", echo_suite(2), "--model", "openai:m", "--base-url", url, "--cache")
    assert server.calls[0].path.startswith("/canary-path/")
    assert "canary" not in outcome.out + outcome.err + everything_written()


def test_a_key_inside_a_runners_client():
    class Wrapper(ModelRunner):
        def __init__(self):
            self.client = SimpleNamespace(api_key="canary-nested")

        def run(self, prompt, **kwargs):
            raise RuntimeError(self.client.api_key)

    EvalPipeline(echo_suite(1), Wrapper()).run()
    assert "canary" not in everything_written()
