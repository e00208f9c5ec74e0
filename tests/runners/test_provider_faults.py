"""Whole runs against services that misbehave."""

import asyncio
from pathlib import Path

from tests.support.files import echo_suite, read_meta, read_rows
from tests.support.server import chat_reply, error_reply
from tests.support.wire import chunk, sse, streamed


def run(cli, server, cases, *flags, **options):
    echo_suite(cases)
    Path("models.yaml").write_text(f"- { ({'model': 'openai:alias'} | options) }")
    words = ("--models", "models.yaml", "--base-url", server.url, "--run-id", "r", "--json")
    return cli("run", "suite.jsonl", *words, *flags)


def rows():
    return {row["id"]: row for row in read_rows("r")}


def test_a_blocked_case_is_a_flagged_refusal_and_the_run_goes_on(cli, server):
    blocked = {"code": "content_filter"}
    server.reply = lambda c: error_reply(400, **blocked) if c.prompt == "2" else c.prompt
    outcome = run(cli, server, 5)
    assert (outcome.status, outcome.json["accuracy"], outcome.json["coverage"]) == (0, 0.8, 1)
    assert {"filtered", "refused"} <= set(rows()["c2"]["flags"])
    assert len(server.calls) == 5


def test_errors_inside_http_200_lower_coverage_and_not_the_score(cli, server):
    def reply(call):
        number = int(call.prompt)
        return call.prompt if number < 3 else "-1" if number < 6 else {"error": {"code": 502}}

    server.reply = reply
    outcome = run(cli, server, 10, "--retries", 0)
    assert (outcome.status, outcome.json["accuracy"], outcome.json["coverage"]) == (3, 0.5, 0.6)
    assert (rows()["c9"]["status"], rows()["c9"]["score"]) == ("model_error", None)


def test_reasoning_that_uses_the_whole_limit_is_cut_off_and_counted(cli, server):
    server.reply = lambda call: chat_reply(None, "length", reasoning_content="It may be 0")
    run(cli, server, 1)
    row = rows()["c0"]
    assert (row["passed"], row["output_tokens"], len(server.calls)) == (False, 5, 1)
    assert "cut_off" in row["flags"]


def test_refused_settings_are_announced_once_and_recorded(cli, server):
    def reply(call):
        refused = [name for name in ("temperature", "max_tokens") if name in call.body]
        return error_reply(400, "Unsupported", param=refused[0]) if refused else call.prompt

    server.reply = reply
    outcome = run(cli, server, 30, max_tokens=64)
    model = read_meta("r")["model_info"]
    assert (outcome.json["accuracy"], model["settings"]) == (1, {"max_completion_tokens": 64})
    assert len(model["notes"]) == 2 and outcome.err.count("temperature is not sent") == 1


def test_a_limit_larger_than_the_context_is_refused_before_any_call(cli, server):
    outcome = run(cli, server, 1, model="ollama:m", num_ctx=2048, max_tokens=8192)
    assert (outcome.status, server.calls) == (2, [])
    assert "8192" in outcome.err and "2048" in outcome.err


def test_throttling_is_waited_out(cli, server):
    wait = {"Retry-After": "0.01"}
    server.reply = lambda c: error_reply(429, headers=wait) if len(server.calls) < 3 else c.prompt
    assert run(cli, server, 3).json["coverage"] == 1


def test_an_empty_account_stops_the_run_until_it_is_resumed(cli, server):
    server.reply = lambda call: error_reply(429, type="insufficient_quota")
    outcome = run(cli, server, 20, "--concurrency", 1)
    assert (outcome.status, len(server.calls)) == (3, 1)
    assert "no quota" in outcome.err and "resume" in outcome.err
    server.reply = lambda call: call.prompt
    assert cli("resume", "r", "--json").json["accuracy"] == 1


def test_a_broken_stream_is_asked_again(cli, server):
    broken = streamed(sse(chunk(content="1")), hang_up=True)
    whole = streamed(sse(chunk(content="0"), chunk("stop"), "[DONE]"))
    server.reply = lambda call: (broken if len(server.calls) == 1 else whole)(call)
    outcome = run(cli, server, 1, stream=True)
    assert rows()["c0"]["prediction"] == "0"
    assert outcome.json["first_token"]["p50"] is not None


def test_an_echoed_key_reaches_no_file_or_message(cli, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-canary-1")
    server.reply = lambda call: error_reply(400, str(call.headers))
    outcome = run(cli, server, 2, headers={"X-Team": "header-canary"})
    files = [path.read_bytes() for path in Path("eval_results").rglob("*") if path.is_file()]
    assert "HTTP 400" in rows()["c0"]["error"]
    assert b"canary" not in b"".join(files) and "canary" not in outcome.out + outcome.err


def test_requests_that_overfill_a_shared_context_soon_stop_doing_so(cli, server):
    """As llama-server does, this fails every request that was in flight with another."""
    overlapped = []

    async def one_at_a_time(call):
        before, crowded = len(server.calls), server.in_flight > 1
        await asyncio.sleep(0.01)
        if not (crowded or len(server.calls) > before):
            return call.prompt
        overlapped.append(call)
        return error_reply(500, "Context size has been exceeded.")

    server.reply = one_at_a_time
    cli("run", echo_suite(60), "--model", "openai:m", "--base-url", server.url, "--run-id", "r")
    assert [row["passed"] for row in read_rows("r")] == [True] * 60
    assert 0 < len(overlapped) <= 10
