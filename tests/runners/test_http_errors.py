"""What each service's errors mean for a run."""

import time
from email.utils import formatdate
from typing import get_args

import anthropic
import pytest

from evalkeel.core.completion import Flag
from evalkeel.runners.errors import Failure
from evalkeel.runners.providers.anthropic import AnthropicRunner
from evalkeel.runners.providers.openai import OpenAIRunner
from evalkeel.runners.providers.presets import DashScopeRunner
from tests.support.files import echo_suite, read_rows
from tests.support.wire import ask, chunk, error_of, raw_reply, sse, streamed

CASE, PASSING, THROTTLED, FATAL = Failure.CASE, Failure.PASSING, Failure.THROTTLED, Failure.FATAL


def error(message="no", **fields):
    return {"error": {"message": message, **fields}}


def gemini_quota(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "34s"}]
    return [error("You exceeded your current quota", code=429, details=details)]


@pytest.mark.parametrize(
    ("status", "body", "failure"),
    [
        (400, error("messages[0].role is invalid"), CASE),
        (400, error(code="context_length_exceeded"), CASE),
        (400, error("prompt is too long: 250000 tokens > 200000 maximum"), CASE),
        (500, error(type="exceed_context_size_error"), CASE),
        (413, b"<html>Payload Too Large</html>", CASE),
        (429, error("Request too large for m on tokens per min (TPM): Limit 30000"), CASE),
        (408, b"", PASSING),
        (409, error(), PASSING),
        (502, b"<html>\xff bad gateway</html>", PASSING),
        (503, {"error": "server busy, please try again"}, PASSING),
        (529, error("Overloaded", type="overloaded_error"), PASSING),
        (500, b"[" * 100_000, PASSING),
        (429, error("Rate limit reached. See /account/billing", code="rate_limit"), THROTTLED),
        (429, b"", THROTTLED),
        (429, error("Slow down, or reduce the input length"), THROTTLED),
        (429, error("Quota exceeded for metric: requests, limit: 0"), FATAL),
        (429, error("Allocated quota exceeded", code="insufficient_quota"), THROTTLED),
        (429, gemini_quota("GenerateRequestsPerMinutePerProject"), THROTTLED),
        (429, gemini_quota("GenerateRequestsPerDayPerProject"), FATAL),
        (429, error(type="insufficient_quota", code="credit_balance_exhausted"), FATAL),
        (429, error(code="project_spend_limit_exceeded"), FATAL),
        (429, error("Free allocated quota exceeded", code="insufficient_quota"), FATAL),
        (400, error("Access denied", code="Arrearage"), FATAL),
        (400, error("Your credit balance is too low", type="invalid_request_error"), FATAL),
        (400, error("You have reached your specified API usage limits."), FATAL),
        (402, error("Insufficient Balance"), FATAL),
        (402, error(code=402, metadata={"reason": "weight_exceeds_budget"}), FATAL),
        (402, error(code=402, metadata={"reason": "in_flight_budget_exhausted"}), THROTTLED),
        (200, error(code=402, metadata={"reason": "in_flight_budget_exhausted"}), THROTTLED),
        (500, error("Context size has been exceeded.", type="server_error"), THROTTLED),
        (200, error("Context size has been exceeded.", code=500), THROTTLED),
        (429, error("Your account is not active", code="billing_not_active"), FATAL),
        (400, error("This organization has been disabled."), FATAL),
        (503, error("The filter is unavailable", code="content_filter_error"), PASSING),
        (401, error(), FATAL),
        (403, error(), FATAL),
        (400, [error("API key not valid. Please pass a valid API key.")], FATAL),
        (404, {"detail": "Not Found"}, FATAL),
        (400, error("Model Not Exist"), FATAL),
        (200, error("upstream failed", code=502), PASSING),
        (200, error(code=429), THROTTLED),
        (200, error(code="402"), FATAL),
        (200, error(type="invalid_request_error"), CASE),
        (200, {"error": "llama runner stopped"}, PASSING),
        (200, b"\n\n\n", PASSING),
        (200, b"<html>Sign in</html>", PASSING),
        (200, b'{"choices": [{"mess', PASSING),
        (200, {"choices": []}, PASSING),
        (200, [1, 2], PASSING),
        (200, b'{"usage":' + b"[" * 100_000, PASSING),
    ],
    ids=lambda value: str(value)[:50],
)
@pytest.mark.parametrize("stream", [False, True])
def test_what_an_error_means(server, status, body, failure, stream):
    server.reply = raw_reply(body, status)
    assert error_of(OpenAIRunner("m", server.url, stream=stream)).failure is failure
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (400, error("The prompt was filtered", code="content_filter")),
        (400, error(code="content_policy_violation")),
        (400, error(code="invalid_prompt")),
        (400, error("Input may contain inappropriate content", code="data_inspection_failed")),
        (400, error("Content Exists Risk")),
        (403, error("m requires moderation", metadata={"flagged_input": "x"})),
        (200, error(code="content_filter")),
        (400, error(code="cyber_policy")),
        (400, error(code="bio_policy")),
        (403, error(code="misalignment_policy_violation")),
    ],
)
def test_a_filtered_prompt_is_a_refusal_and_no_error(server, status, body):
    server.reply = raw_reply(body, status)
    answer = ask(OpenAIRunner("m", server.url))
    assert (answer.text, set(answer.flags)) == ("", {Flag.FILTERED, Flag.REFUSED})


@pytest.mark.parametrize("code", ["cyber_policy", "bio_policy"])
def test_a_block_inside_a_stream_is_a_refusal_even_if_the_prompt_names_its_code(server, code):
    server.reply = streamed(sse(chunk(content="First,"), error(code=code)))
    answer = ask(OpenAIRunner("m", server.url, stream=True), f"What is {code}?")
    assert (answer.text, set(answer.flags)) == ("", {Flag.FILTERED, Flag.REFUSED})


def test_blocked_and_cut_off_cases_stay_in_the_score(cli, server):
    limit = error(
        "Could not finish the message because max_tokens or model output limit was reached."
    )
    faults = {"1": error(code="bio_policy"), "2": limit, "3": limit}
    server.reply = lambda c: raw_reply(faults[c.prompt], 400)(c) if c.prompt in faults else c.prompt
    flags = ["--base-url", server.url, "--set", "max_tokens=5", "--run-id", "r"]
    cli("run", echo_suite(10), "--model", "openai:m", *flags)
    rows = read_rows("r")
    assert [row["status"] for row in rows] == ["scored"] * 10 and len(server.calls) == 10
    assert sum(row["passed"] for row in rows) == 7
    assert sum("cut_off" in row.get("flags", ()) for row in rows) == 2


@pytest.mark.parametrize(
    ("name", "failure"),
    [
        ("EnforcedSpendLimitReached", FATAL),
        ("ContractSpendLimitReached", FATAL),
        ("LinkedOrganizationSpendLimitReached", FATAL),
        ("OrganizationOnHold", FATAL),
        ("OrganizationTypeNotSupported", FATAL),
        ("CMEKKeyDisabled", FATAL),
        ("CMEKKeyNetworkBlocked", FATAL),
        ("CMEKNotApproved", FATAL),
        ("ClaudeCodeKeyCreatorNotMember", FATAL),
        ("InferenceGeoRequired", FATAL),
        ("CMEKKeyUnreachable", PASSING),
        ("RampLimitExceeded", THROTTLED),
        ("RequestJSONValuesLimitExceeded", CASE),
        ("OrganizationURLFetchDisabled", CASE),
    ],
)
def test_anthropics_finer_codes_say_what_lasts(server, name, failure):
    kind = getattr(anthropic, f"{name}Error")
    (code,) = get_args(kind.__annotations__["error_code"])
    server.reply = raw_reply(error(details={"error_code": code}), kind.status_code)
    assert error_of(AnthropicRunner("m", server.origin)).failure is failure


def test_credit_that_is_held_for_requests_in_flight_is_waited_for(cli, server):
    held = error(code=402, metadata={"reason": "in_flight_budget_exhausted"})
    refusal = raw_reply(held, 402, {"Retry-After": "0"})
    server.reply = lambda call: refusal(call) if len(server.calls) < 4 else call.prompt
    flags = ["--base-url", server.url, "--run-id", "r"]
    assert cli("run", echo_suite(6), "--model", "openrouter:m", *flags).status == 0
    assert [row["passed"] for row in read_rows("r")] == [True] * 6


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "2"}, 2),
        ({"Retry-After": "0.5"}, 0.5),
        ({"Retry-After": "0"}, 0),
        ({"Retry-After": "9", "Retry-After-Ms": "250"}, 0.25),
        ({"Retry-After": "9", "Retry-After-Ms": "soon"}, 9),
        ({"Retry-After": "Mon, 01 Jan 2001 00:00:00 GMT"}, 0),
        *(({"Retry-After": odd}, None) for odd in ("soon", "nan", "inf", "-3", "")),
        ({}, None),
    ],
)
def test_retry_after(server, headers, seconds):
    server.reply = raw_reply(error(), 429, headers)
    assert error_of(OpenAIRunner("m", server.url)).retry_after == seconds


def test_retry_after_as_a_date_or_in_the_body(server):
    later = formatdate(time.time() + 3600, usegmt=True)
    server.reply = raw_reply(error(), 503, {"Retry-After": later})
    assert error_of(OpenAIRunner("m", server.url)).retry_after == pytest.approx(3600, abs=100)
    server.reply = raw_reply(gemini_quota("PerMinute"), 429)
    assert error_of(OpenAIRunner("m", server.url)).retry_after == 34


@pytest.mark.parametrize(
    ("status", "advice", "failure"), [(500, "false", CASE), (400, "true", PASSING)]
)
def test_the_services_own_advice_wins(server, status, advice, failure):
    server.reply = raw_reply(error(), status, {"x-should-retry": advice})
    assert error_of(OpenAIRunner("m", server.url)).failure is failure


@pytest.mark.parametrize("prompt", ["卡里余额不足怎么办", "What is a content_filter?"])
def test_a_prompt_that_an_error_quotes_does_not_decide_its_meaning(server, prompt):
    server.reply = raw_reply({"detail": [{"msg": "Field required", "input": prompt}]}, 422)
    assert error_of(OpenAIRunner("m", server.url), prompt).failure is CASE


def test_dashscope_calls_its_token_rate_a_quota(server):
    server.reply = raw_reply(error("You exceeded your quota", type="insufficient_quota"), 429)
    assert error_of(DashScopeRunner("m", server.url)).failure is THROTTLED
    assert error_of(OpenAIRunner("m", server.url)).failure is FATAL


def test_a_message_says_where_what_and_how_to_mend_it(server):
    server.reply = raw_reply(error("没有这个模型\n\ud83d"), 404, {"x-request-id": "req_7"})
    assert str(error_of(OpenAIRunner("m", server.origin))) == (
        f"HTTP 404 from {server.origin}/chat/completions (request req_7): 没有这个模型 ?. "
        "Check the model's name, and the URL: a base URL often ends in /v1."
    )


BLOCK_PAGE = raw_reply(b"\n<html>Request blocked</html>", 403)


def test_a_firewall_that_blocks_some_prompts_costs_those_cases_alone(cli, server):
    server.reply = lambda call: BLOCK_PAGE(call) if 1 <= int(call.prompt) <= 12 else call.prompt
    flags = ["--base-url", server.url, "--concurrency", 1, "--run-id", "r"]
    cli("run", echo_suite(20), "--model", "openai:m", *flags)
    errors = [row["error"] for row in read_rows("r") if row["error"]]
    assert len(errors) == 12 and all("firewall" in error for error in errors)


def test_a_firewall_that_blocks_everything_stops_the_run(server):
    server.reply, runner = BLOCK_PAGE, OpenAIRunner("m", server.url)
    assert [error_of(runner).failure for _ in range(10)] == [CASE] * 9 + [FATAL]
