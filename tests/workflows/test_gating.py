import asyncio
import random
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from evalkeel import Completion, EvalPipeline, ModelError, ModelRunner, compare, gate
from evalkeel.report.export.comment import comparison_markdown
from tests.support.files import echo_suite, read_meta, read_rows, write_jsonl
from tests.support.server import error_reply


class Echo(ModelRunner):
    """Right, except on the cases that it is told to get wrong or to fail on."""

    name = "echo"

    def __init__(self, wrong=(), failing=(), delay=lambda n: 0):
        self.wrong, self.failing, self.delay = set(wrong), set(failing), delay
        self.asked = []

    async def complete(self, request):
        self.asked.append(n := int(request.text))
        await asyncio.sleep(self.delay(n))
        if n in self.failing:
            raise ModelError("no luck")
        return Completion("-1" if n in self.wrong else request.text)


def with_base(count, model=None, repeats=None, **fields):
    rows = (
        {"id": f"c{n}", "prompt": f"{n}", "reference": n}
        | {key: value(n) for key, value in fields.items()}
        for n in range(count)
    )
    write_jsonl("suite.jsonl", rows)
    EvalPipeline("suite.jsonl", model or Echo(), "exact", repeats=repeats).run("base")


def gated(model, evaluator="exact", **options):
    return gate("suite.jsonl", model, evaluator, baseline="base", **options)


@pytest.fixture
def gate_cli(cli, server):
    """A pinned baseline of 1,000 cases, in a checkout that has no history."""
    echo_suite(1000)
    model = ("--model", "openai:m", "--base-url", server.url, "--evaluator", "exact")
    cli("run", "suite.jsonl", *model, "--run-id", "base")
    cli("baseline", "promote", "base")
    shutil.rmtree("eval_results/base")
    server.calls.clear()
    files = ("--markdown", "gate.md", "--junit", "gate.xml")
    return lambda *more: cli("gate", "suite.jsonl", *model, *files, "--json", *more)


def junit_counts():
    root = ElementTree.parse("gate.xml").getroot()
    return len(root.findall(".//failure")), len(root.findall(".//error"))


def test_a_regression_stops_the_run_and_every_output_says_so(gate_cli, server):
    server.reply = lambda call: "wrong" if int(call.prompt) % 4 == 0 else call.prompt
    outcome = gate_cli("--report-url", "https://ci.example/1")
    found = outcome.json
    assert (outcome.status, found["verdict"], found["stopped_early"]) == (1, "regressed", True)
    assert found["calls"] == len(server.calls) < 100
    assert found["calls"] - found["confirm_calls"] == len(read_rows(found["run_id"]))
    assert found["ci95"][0] < -0.25 < found["ci95"][1] < 0
    assert read_meta(found["run_id"])["stopped_early"]
    comment = Path("gate.md").read_text("utf-8")
    for expected in ("failed: regressed", found["digest"], "(https://ci.example/1)", "`wrong`"):
        assert expected in comment
    assert junit_counts() == (2, 0)


def test_an_unchanged_model_is_cleared_early_and_moves_no_baseline(gate_cli, cli):
    outcome = gate_cli("--early-pass")
    assert (outcome.status, outcome.json["verdict"]) == (0, "unchanged")
    assert outcome.json["calls"] < 250
    assert outcome.json["ci95"][0] > -0.03
    assert "passed: unchanged" in Path("gate.md").read_text("utf-8")
    assert junit_counts() == (0, 0)
    assert cli("baseline", "--json").json["run_id"] == "base"
    assert cli("baseline", "promote", "latest").status == 2


def test_a_fatal_error_is_incomplete(gate_cli, server):
    server.reply = lambda call: error_reply(401, "bad key")
    outcome = gate_cli()
    assert (outcome.status, outcome.json["verdict"]) == (3, "inconclusive")
    assert outcome.json["calls"] == len(server.calls) <= 10
    assert junit_counts()[1] == 2  # the verdict, and the category that was lost


def test_a_baseline_file_under_another_evaluator_costs_no_call(gate_cli, server):
    outcome = gate_cli("--evaluator", "numeric")
    assert (outcome.status, server.calls) == (3, [])
    assert "holds no answers" in outcome.err


def test_the_suites_only_baseline_serves_another_model(gate_cli, cli, server):
    words = ("--model", "openai:next", "--base-url", server.url, "--evaluator", "exact", "--json")
    found = cli("gate", "suite.jsonl", *words).json
    assert (found["base"]["model"], found["new"]["model"]) == ("m", "next")


def test_no_baseline_is_bad_input(cli, server):
    echo_suite(5)
    outcome = cli("gate", "suite.jsonl", "--model", "openai:m", "--base-url", server.url)
    assert (outcome.status, server.calls) == (2, [])
    assert "baseline promote" in outcome.err


def test_the_result_depends_on_the_order_and_not_on_timing():
    with_base(1200, category=lambda n: "small" if n < 30 else f"k{n % 3}")
    for wrong in (range(0, 1200, 9), ()):
        jitter = random.Random(0)
        results = [
            gated(Echo(wrong, delay=delay), concurrency=concurrency, early_pass=True, order_seed=3)
            for concurrency, delay in (
                (1, lambda n: 0),
                (20, lambda n, slow=set(wrong): 0.02 * (n in slow)),
                (7, lambda n, jitter=jitter: jitter.random() / 500),
            )
        ]
        assert results[0].stopped_early
        assert len({(r.verdict, r.paired, r.delta, r.ci95) for r in results}) == 1


def test_a_slow_case_holds_the_others_back():
    with_base(1000)
    model = Echo(wrong=range(1000), delay=lambda n: 0.3 * (n == model.asked[0]))
    result = gated(model, concurrency=4)
    assert result.verdict == "regressed"
    assert result.calls - result.confirm_calls <= 20


def test_every_category_is_asked_before_a_change_is_cleared():
    with_base(2000, category=lambda n: f"rare{n}" if n < 5 else "common")
    result = gated(model := Echo(), early_pass=True)
    assert (result.verdict, result.stopped_early) == ("unchanged", True)
    assert set(model.asked) >= set(range(5))
    assert result.calls < 300


both_ways = pytest.mark.parametrize("early_pass", [False, True])


@both_ways
@pytest.mark.parametrize("size", [5, 7])
def test_a_small_category_that_breaks_fails_the_gate(size, early_pass):
    with_base(1000, category=lambda n: "tools" if n < size else "common")
    result = gated(Echo(wrong=range(size)), early_pass=early_pass)
    assert (result.verdict, result.categories["tools"].verdict) == ("regressed", "regressed")


@both_ways
@pytest.mark.parametrize(("size", "failing"), [(7, 7), (50, 20), (30, 14)])
def test_errors_in_a_category_are_not_cleared(size, failing, early_pass):
    with_base(1000, category=lambda n: "tools" if n < size else "common")
    result = gated(Echo(failing=range(failing)), early_pass=early_pass, order_seed=0)
    assert (result.exit_status(), "'tools'" in result.incomplete) == (3, True)
    assert [(rise.errors, rise.error) for rise in result.error_rises] == [(failing, "no luck")]


@both_ways
def test_a_stray_error_passes(early_pass):
    with_base(1000, category=lambda n: "tools" if n < 5 else "common")
    result = gated(Echo(failing=[0, 500]), early_pass=early_pass)
    assert (result.verdict, result.exit_status(strict=True)) == ("unchanged", 0)


def test_a_pass_comes_only_after_every_case():
    with_base(1000)
    result = gated(model := Echo())
    assert (result.verdict, result.stopped_early, result.not_asked) == ("unchanged", False, {})
    assert sorted(model.asked) == list(range(1000))


def test_a_drop_that_compare_proves_fails_the_gate_in_any_order():
    with_base(1000, category=lambda n: "tools" if n < 100 else "common")
    assert {gated(Echo(range(8)), order_seed=seed).verdict for seed in range(8)} == {"regressed"}


def test_an_early_pass_says_what_it_left_and_draws_an_order_that_can_be_repeated():
    with_base(1000, category=lambda n: "tools" if n < 100 else "common")
    models = [Echo(), Echo(), Echo()]
    first, second = (gated(model, early_pass=True, concurrency=1) for model in models[:2])
    gated(models[2], early_pass=True, concurrency=1, order_seed=first.order_seed)
    assert first.order_seed != second.order_seed
    assert models[1].asked != models[0].asked == models[2].asked
    tools = 100 - sum(n < 100 for n in models[0].asked)
    assert first.not_asked == {"common": 1000 - first.calls - tools, "tools": tools}
    assert f"{tools} in tools" in first.summary["en"]
    assert f"tools {tools} 个" in first.summary["zh"]
    assert f"--order-seed {first.order_seed}" in comparison_markdown(first)


def test_the_seed_is_the_models_and_the_order_seed_the_gates(gate_cli, server):
    def asked(*flags):
        server.calls.clear()
        found = gate_cli("--early-pass", "--concurrency", "1", "--order-seed", "7", *flags).json
        assert found["order_seed"] == 7
        return [call.prompt for call in server.calls], server.calls[0].body.get("seed")

    order, seed = asked()
    assert (seed, asked("--seed", "5")) == (None, (order, 5))


def test_cached_answers_do_not_stand_in_for_the_candidates(cli, server):
    echo_suite(40)
    Path("evalkeel.yaml").write_text("cache: true")
    model = ("--model", "openai:m", "--base-url", server.url, "--evaluator", "exact")
    cli("run", "suite.jsonl", *model, "--run-id", "base")
    server.reply = lambda call: "broken"
    assert cli("run", "suite.jsonl", *model, "--json").json["accuracy"] == 1
    outcome = cli("gate", "suite.jsonl", *model, "--baseline", "base", "--json")
    assert (outcome.status, outcome.json["verdict"]) == (1, "regressed")


def test_cases_that_a_gate_did_not_reach_are_called_not_asked():
    with_base(1000, Echo(wrong=range(0, 1000, 3)))
    stopped = gated(Echo(wrong=range(0, 1000, 3)), early_pass=True, order_seed=1)
    for sides in (("base", stopped.run_id), (stopped.run_id, "base")):
        found = compare(*sides)
        assert (found.unpaired.added, found.unpaired.removed) == (0, 0)
        assert found.unpaired.not_asked == 1000 - stopped.calls
        assert found.summary["en"].endswith("all of it from cases that were not asked.")


@pytest.mark.parametrize(
    ("floor", "status", "early"), [(0.5, 0, True), (0.8, 0, False), (0.801, 1, False)]
)
def test_a_floor_is_either_proven_or_judged_on_the_whole_suite(floor, status, early):
    wrong = range(0, 600, 5)
    with_base(600, Echo(wrong))
    result = gated(Echo(wrong), min_accuracy=floor, early_pass=True, order_seed=0)
    assert (result.exit_status(), result.stopped_early) == (status, early)
    assert result.floors["accuracy"].met is (status == 0)


def test_errors_beyond_the_coverage_floor_are_incomplete():
    with_base(600)
    result = gated(Echo(failing=range(0, 600, 10)))
    assert (result.exit_status(), result.floors["coverage"].value) == (3, 0.9)


def test_groups_and_repeats_are_asked_whole():
    with_base(600, repeats=2, group=lambda n: f"g{n // 3}")
    result = gated(Echo(wrong=range(300)), repeats=3, concurrency=2)
    assert (result.verdict, result.full_calls) == ("regressed", 1800)
    assert result.paired % 3 == result.calls % 3 == 0
    assert result.calls - result.confirm_calls < 200


def test_a_stricter_evaluator_is_no_regression():
    write_jsonl("suite.jsonl", ({"prompt": f"0{n}", "reference": n} for n in range(400)))
    EvalPipeline("suite.jsonl", Echo(), "numeric").run("base")
    result = gated(Echo(), {"method": "regex", "pattern": "^[1-9]"})
    assert (result.verdict, result.causes.model, result.causes.evaluator) == ("unchanged", 0, -1)


def test_new_cases_are_asked_and_put_down_to_the_suite():
    with_base(40)
    echo_suite(50)
    result = gated(Echo(wrong=range(40, 50)))
    assert (result.verdict, result.paired, result.calls) == ("inconclusive", 40, 50)
    assert (result.causes.suite, result.exit_status(), result.exit_status(strict=True)) == (
        -0.2,
        0,
        1,
    )


def test_a_case_left_out_of_the_suite_does_not_stop_an_early_pass():
    with_base(1000)
    echo_suite(900)
    assert gated(Echo(), early_pass=True).stopped_early


def test_cases_asked_for_a_category_do_not_bias_the_scores():
    with_base(1000, category=lambda n: "safety" if n < 2 else "qa")
    result = gated(Echo(wrong=range(2)), early_pass=True, order_seed=1)
    assert (result.verdict, result.stopped_early, result.broken) == ("inconclusive", True, 2)
    moved = result.new.mean_score - result.base.mean_score
    assert result.delta == pytest.approx(moved) == pytest.approx(result.causes.model)
    assert "safety (-100.0)" in result.summary["en"]


def test_a_clear_rise_is_called_one_with_several_categories():
    with_base(1000, Echo(wrong=range(0, 1000, 3)), category=lambda n: f"kind {n % 2}")
    assert gated(Echo()).verdict == "improved"


def test_a_missed_floor_is_in_the_heading():
    with_base(200, Echo(wrong=range(50)))
    comment = comparison_markdown(gated(Echo(wrong=range(50)), min_accuracy=0.9))
    assert comment.startswith("### evalkeel failed: unchanged, accuracy under its floor")


def test_one_answer_among_errors_does_not_clear_its_category():
    with_base(1000, category=lambda n: "safety" if n < 10 else "qa")
    result = gated(Echo(failing=range(9)))
    assert (result.exit_status(), result.unchecked) == (3, ["safety"])
