import asyncio
from pathlib import Path

import pytest

from evalkeel import EvalPipeline, RunStopped
from tests.support.files import echo_suite, read_rows, write_jsonl
from tests.support.server import chat_reply, error_reply


@pytest.fixture
def priced(server):
    Path("evalkeel.yaml").write_text(f"""
models:
  paid:
    model: openai:m
    base_url: {server.url}
    price: {{input: 2, output: 10, cached_input: 1}}
  free: {{model: "openai:unlisted", base_url: "{server.url}"}}
""")


def test_cached_and_reasoning_tokens_are_priced_once(cli, server, priced):
    usage = {
        "prompt_tokens": 1000,
        "completion_tokens": 100,
        "prompt_tokens_details": {"cached_tokens": 400},
        "completion_tokens_details": {"reasoning_tokens": 60},
    }
    server.reply = lambda call: chat_reply(call.prompt, usage=usage)
    report = cli("run", echo_suite(2), "--model", "paid", "--json").json
    assert report["cost"] == pytest.approx(2 * (600 * 2 + 400 * 1 + 100 * 10) / 1e6)
    assert (report["tokens"]["cached"], report["tokens"]["reasoning"]) == (800, 120)


def test_an_unknown_price_is_null_and_cannot_be_budgeted(cli, server, priced):
    assert cli("run", echo_suite(1), "--model", "free", "--json").json["cost"] is None
    refused = cli("run", echo_suite(1), "--model", "free", "--budget", 1)
    assert (refused.status, "price" in refused.err, len(server.calls)) == (2, True, 1)


def test_judges_are_counted_in_the_cost_and_the_estimate(cli, server, priced):
    server.reply = lambda call: call.prompt if call.prompt.isdigit() else '{"score": 5}'
    words = ["run", echo_suite(3), "--model", "paid", "--judge", "paid", "--evaluator", "llm_judge"]
    estimate = cli(*words, "--dry-run", "--json").json
    assert (estimate["calls"], estimate["judge_calls"], server.calls) == (3, 3, [])
    report = cli(*words, "--json").json
    assert (report["cost"], report["judge_cost"]) == pytest.approx((6 * 70e-6, 3 * 70e-6))


def test_a_dry_run_calls_and_writes_nothing(cli, server, priced):
    suite = write_jsonl("s.jsonl", [{"prompt": "word" * 100, "reference": 1}])
    words = ["run", suite, "--model", "paid", "--max-tokens", 50, "--repeats", 2, "--dry-run"]
    estimate = cli(*words, "--json").json
    assert (estimate["calls"], estimate["input_tokens"], estimate["output_tokens"]) == (2, 200, 100)
    assert estimate["cost"] == pytest.approx(1400e-6)
    assert "$0.0014" in cli(*words).out
    assert (server.calls, Path("eval_results").exists()) == ([], False)


def test_a_dry_run_needs_no_key(cli):
    assert cli("run", echo_suite(1), "--model", "openai:gpt-4o", "--dry-run", "--json").json["cost"]


def test_a_budget_stops_the_run_resumably(cli, server, priced):
    words = ["--model", "paid", "--run-id", "r", "--concurrency", 64, "--json"]
    stopped = cli("run", echo_suite(20), *words, "--budget", 0.0003)
    assert (stopped.status, "budget" in stopped.err, len(server.calls)) == (3, True, 5)
    report = cli("resume", "r", "--json").json
    assert (report["coverage"], len(server.calls)) == (1, 20)
    assert report["cost"] == pytest.approx(20 * 70e-6)


def spend_on(server, output_tokens):
    async def reply(call):
        await asyncio.sleep(0.01)
        usage = {"prompt_tokens": 0, "completion_tokens": output_tokens(int(call.prompt))}
        return chat_reply(call.prompt, usage=usage)

    server.reply = reply


@pytest.mark.parametrize("limit", [[], ["--max-tokens", 3000]])
@pytest.mark.parametrize("concurrency", [10, 64])
def test_dear_calls_after_cheap_ones_pass_the_budget_by_one_call_at_most(
    cli, server, priced, concurrency, limit
):
    spend_on(server, lambda number: 1 if number < 5 else 3000)
    words = ["--model", "paid", "--budget", 0.1, "--concurrency", concurrency, *limit]
    assert 0.1 <= cli("run", echo_suite(200), *words, "--json").json["cost"] <= 0.1 + 0.03


def test_an_ample_budget_keeps_the_concurrency(cli, server, priced):
    spend_on(server, lambda _: 10)
    cli("run", echo_suite(60), "--model", "paid", "--budget", 1, "--max-tokens", 100)
    assert server.most_in_flight == 10


def test_an_application_may_read_far_more_than_its_prompt():
    Path("app.py").write_text("""
import asyncio
from evalkeel import Completion, Usage

async def answer(prompt, max_tokens=None):
    await asyncio.sleep(0.01)
    return Completion(prompt, usage=Usage(1 if int(prompt) < 5 else 100_000, 1))
""")
    model = {"model": "python:app:answer", "max_tokens": 100, "price": {"input": 10, "output": 10}}
    with pytest.raises(RunStopped) as stopped:
        EvalPipeline(echo_suite(200), model, budget=2, concurrency=64).run()
    assert stopped.value.report["cost"] <= 2 + 1.01


@pytest.mark.parametrize("reply", [lambda _: asyncio.Event().wait(), lambda _: error_reply(504)])
def test_calls_that_time_out_count_toward_the_budget(cli, server, priced, reply):
    server.reply = reply
    words = ["--model", "paid", "--budget", 0.1, "--max-tokens", 3000, "--timeout", 0.2]
    stopped = cli("run", echo_suite(50), *words)
    assert (stopped.status, "gave no answer" in stopped.err, len(server.calls)) == (3, True, 4)


def test_refused_calls_cost_nothing(cli, server, priced):
    server.reply = lambda call: error_reply(400) if int(call.prompt) % 2 else call.prompt
    report = cli("run", echo_suite(40), "--model", "paid", "--budget", 0.002, "--json").json
    assert (report["coverage"], report["stop_error"]) == (0.5, None)


def test_the_cache_is_off_by_default(cli, server, priced):
    for _ in range(2):
        cli("run", echo_suite(1), "--model", "paid", "--repeats", 3)
    assert len(server.calls) == 6


def test_cached_rows_are_marked_and_have_no_latency_or_cost(cli, server, priced):
    words = ["run", echo_suite(2), "--model", "paid", "--cache", "--repeats", 3, "--json"]
    cli(*words)
    report = cli(*words, "--run-id", "again").json
    assert len(server.calls) == 6
    assert (report["flags"], report["latency"]["p50"], report["cost"]) == ({"cached": 6}, None, 0)
    assert [row["prediction"] for row in read_rows("again")] == list("000111")


@pytest.mark.parametrize(
    "change",
    [["--model", "openai:other"], ["--max-tokens", 512], ["--system", "Be brief."], ["--seed", 1]],
)
def test_the_cache_is_keyed_on_everything_sent(cli, server, change):
    words = ["run", echo_suite(1), "--base-url", server.url, "--cache", "--max-tokens", 64]
    cli(*words, "--model", "openai:m")
    cli(*words, *change, *([] if "--model" in change else ["--model", "openai:m"]))
    assert len(server.calls) == 2


def test_the_cache_tells_servers_apart_by_their_address(cli, server, monkeypatch):
    for path in ("a", "b"):
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.origin}/{path}/v1")
        cli("run", echo_suite(1), "--model", "openai:m", "--cache")
    assert len(server.calls) == 2


def test_a_damaged_cache_costs_no_answer(cli, server, priced):
    Path("eval_results").mkdir()
    Path("eval_results/cache.db").write_text("not a database" * 100)
    outcome = cli("run", echo_suite(2), "--model", "paid", "--cache", "--json")
    assert (outcome.json["accuracy"], "without the cache" in outcome.err) == (1, True)
