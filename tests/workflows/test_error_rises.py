from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from evalkeel.analysis.compare.error_rates import rises_in
from tests.support.files import write_jsonl
from tests.support.server import error_reply


@pytest.fixture
def run(cli, server):
    """Runs 380 math cases and 20 on safety, of which the server refuses those numbered."""
    write_jsonl(
        "suite.jsonl",
        (
            {"prompt": f"{n}", "reference": n, "category": "safety" if n < 20 else "math"}
            for n in range(400)
        ),
    )

    def run(run_id, failing=(), *flags, command="run"):
        server.reply = lambda call: (
            error_reply(400, "guard `is` down") if int(call.prompt) in failing else call.prompt
        )
        model = ("--model", "openai:m", "--base-url", server.url, "--evaluator", "exact")
        return cli(command, "suite.jsonl", *model, "--run-id", run_id, *flags)

    return run


@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_headline_names_the_category_and_the_error(cli, run, language):
    run("base")
    lost = run("new", range(10))
    assert lost.status == 3
    assert "'safety'" in lost.err
    assert "guard `is` down" in lost.err
    flags = ("--language", language, "--markdown", "c.md", "--junit", "c.xml")
    for verdict in (
        lambda: cli("compare", "base", "new", *flags),
        lambda: run("gate", range(10), "--baseline", "base", *flags, command="gate"),
    ):
        outcome = verdict()
        assert outcome.status == 3
        errors = ElementTree.parse("c.xml").findall(".//error")
        assert len(errors) == 2  # the verdict's test, and the category's
        for headline in (
            outcome.out.splitlines()[0],
            Path("c.md").read_text("utf-8").splitlines()[0],
            *(error.get("message") for error in errors),
        ):
            assert "safety" in headline
            assert "guard `is` down" in headline
    found = cli("compare", "base", "new", "--json").json
    assert (found["verdict"], found["categories"]["safety"]["verdict"]) == ("inconclusive",) * 2
    [rise] = found["error_rises"]
    assert (rise["category"], rise["errors"], rise["base_errors"]) == ("safety", 10, 0)
    assert "guard `is` down" in found["incomplete"]


def test_stray_errors_pass(cli, run):
    run("base")
    assert run("new", (0, 1, 300)).status == 0
    assert cli("compare", "base", "new", "--fail-inconclusive").status == 0


def test_errors_that_the_base_had_too_are_no_rise(cli, run):
    assert run("base", range(9), "--min-coverage", "0.5").status == 0
    run("new", range(9))
    assert cli("compare", "base", "new").status == 0


def test_a_rise_that_is_spread_thin_is_found_in_the_total():
    after = (np.arange(1000) % 100 == 0).astype(int)
    members = {str(n): np.arange(100 * n, 100 * n + 100) for n in range(10)}
    [rise] = rises_in(0 * after, after, (1, 1), members, np.arange(1000))
    assert (rise.category, rise.errors) == (None, 10)


@pytest.mark.parametrize("repeats", [(1, 1), (1, 5), (5, 1), (3, 3)])
@pytest.mark.parametrize("rate", [0.01, 0.3])
def test_a_steady_error_rate_is_seldom_called_a_rise(repeats, rate):
    rng, cases = np.random.default_rng(0), np.arange(305)
    members = dict(zip("abc", np.split(cases, [5, 55]), strict=True))
    alarms = sum(
        bool(rises_in(*(rng.binomial(k, rate, 305) for k in repeats), repeats, members, cases))
        for _ in range(300)
    )
    assert alarms <= 6


@pytest.mark.parametrize(
    ("size", "errors", "found"),
    [(3, 3, True), (6, 3, True), (10, 5, True), (50, 7, True), (50, 3, False), (4, 2, False)],
)
def test_a_few_errors_that_gather_in_one_category_are_no_strays(size, errors, found):
    cases = np.arange(1000)
    after = ((cases < errors) | (cases == 500)).astype(int)
    rises = rises_in(0 * after, after, (1, 1), {"own": cases[:size], "rest": cases[size:]}, cases)
    assert [rise.category for rise in rises] == ["own"] * found
