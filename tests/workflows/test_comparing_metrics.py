"""Named metrics, must-pass cases and limits in `compare`, `gate` and pytest's assertions."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import msgspec
import pytest

from evalkeel import Completion, EvalPipeline, ModelError, ModelRunner, compare, gate
from evalkeel.base.errors import EvalkeelError
from evalkeel.core.completion import Usage
from evalkeel.record.directory import RunRecord
from evalkeel.report.export.comment import comparison_markdown
from evalkeel.report.export.junit import comparison_junit
from evalkeel.workflows.assertions import Evaluations
from evalkeel.workflows.gating import stored_verdict
from tests.support.files import write_jsonl

TONE = {"method": "contains", "all": ["please"]}
NO_LEAK = {"method": "contains", "all": ["please"], "none": ["password"], "must_pass": True}
METRICS = {"correct": "numeric", "tone": TONE}


class Model(ModelRunner):
    name = "model"

    def __init__(self, wrong=(), rude=(), leaks=(), failing=(), tokens=10):
        self.wrong, self.rude, self.leaks, self.failing = wrong, rude, leaks, failing
        self.tokens, self.asked = tokens, []

    async def complete(self, request):
        self.asked.append(n := int(request.text))
        if n in self.failing:
            raise ModelError("no luck")
        words = "" if n in self.rude else "please", "password" if n in self.leaks else ""
        text = f"{' '.join(words)} {n + 1000 * (n in self.wrong)}"
        return Completion(text, usage=Usage(output_tokens=self.tokens, cost=self.tokens / 1e4))


def suite(count=200, **fields):
    rows = (
        {"id": f"c{n}", "prompt": f"{n}", "reference": n} | {k: v(n) for k, v in fields.items()}
        for n in range(count)
    )
    write_jsonl("suite.jsonl", rows)


def run(run_id, model=None, metrics=METRICS, evaluator=None):
    EvalPipeline("suite.jsonl", model or Model(), evaluator, metrics=metrics).run(run_id)


def gated(model, metrics=METRICS, baseline="base", **options):
    return gate("suite.jsonl", model, metrics=metrics, baseline=baseline, **options)


def pin(cli):
    """Leaves the baseline file alone, as in a fresh checkout."""
    assert cli("baseline", "promote", "base").status == 0
    shutil.rmtree("eval_results/base")


def verdicts(found):
    return {name: metric.verdict for name, metric in found.metrics.items()}


def junit(found):
    cases = ElementTree.fromstring(comparison_junit(found)).iter("testcase")
    return {case.get("name"): case[0].tag for case in cases}


def test_a_metric_that_improves_does_not_hide_one_that_broke(cli):
    suite()
    run("base", Model(rude=range(80)))
    run("new", Model(wrong=range(80)))
    found = compare("base", "new")
    assert (found.verdict, found.delta, found.broken, found.fixed) == ("regressed", 0, 80, 80)
    assert verdicts(found) == {"correct": "regressed", "tone": "improved"}
    assert found.metrics["correct"].delta == -0.4
    assert found.metrics["correct"].broken_cases[0].new.extracted == "1000"
    assert found.summary["en"].startswith("It got worse on the metric correct.")
    assert junit(found) == {
        "no regression": "failure",
        "metric correct": "failure",
        "metric tone": "system-out",
    }
    assert "failed: regressed, worse on `correct`" in comparison_markdown(found)
    for language, line in (("en", "tone: It got better"), ("zh", "tone：效果变好")):
        printed = cli("compare", "base", "new", "--language", language)
        assert printed.status == 1
        assert line in printed.out
    result = gated(Model(wrong=range(80)), run_id="gate")
    assert (result.verdict, result.stopped_early) == ("regressed", True)
    assert verdicts(result)["correct"] == "regressed"
    assert msgspec.json.encode(stored_verdict(RunRecord(Path("eval_results/gate")))) == (
        msgspec.json.encode(result)
    )
    assert cli("report", "gate", "--output", "gate.html").status == 0
    assert "worse on correct" in Path("gate.html").read_text("utf-8")


def test_a_list_of_checks_is_gated_check_by_check():
    suite()
    run("base", Model(rude=range(80)), None, checks := ["numeric", TONE])
    found = gate("suite.jsonl", Model(wrong=range(80)), checks, baseline="base")
    assert (found.exit_status(), verdicts(found)["numeric"]) == (1, "regressed")


def test_a_category_of_one_metric_decides():
    suite(category=lambda n: "small" if n < 10 else "large")
    run("base", Model(rude=range(10, 20)))
    run("new", Model(rude=range(10)))
    found = compare("base", "new")
    assert (found.verdict, found.metrics["tone"].delta) == ("regressed", 0)
    assert found.categories["small"].verdict == "regressed"
    assert junit(found)["metric tone, category small"] == "failure"
    assert gated(Model(rude=range(10)), early_pass=True).verdict == "regressed"


def test_unchanged_takes_every_metric():
    suite()
    run("base", Model(rude=range(20)))
    run("same", Model(rude=range(20)))
    run("noisy", Model(rude=range(20, 40)))
    assert compare("base", "same").verdict == "unchanged"
    found = compare("base", "noisy")
    assert (found.verdict, verdicts(found)["correct"]) == ("inconclusive", "unchanged")


def test_one_metrics_errors_leave_the_others_standing():
    def judge(case, answer):
        if Path("down").exists():
            raise RuntimeError("the judge is down")
        return 1.0

    suite()
    run("base", metrics=(metrics := {"correct": "numeric", "judge": judge}))
    Path("down").touch()
    run("same", metrics=metrics)
    run("worse", Model(wrong=range(40)), metrics)
    found = compare("base", "same")
    assert verdicts(found) == {"correct": "unchanged", "judge": "inconclusive"}
    assert found.exit_status() == 3
    assert "'judge'" in found.incomplete
    assert "the judge is down" in found.metrics["judge"].error_rises[0].error
    assert compare("base", "worse").exit_status() == 1
    assert gated(Model(wrong=range(40)), metrics).verdict == "regressed"


def test_metrics_pair_by_hash_against_a_baseline_file(cli):
    suite()
    run("base")
    pin(cli)
    metrics = {"right": "numeric", "safe": NO_LEAK}
    run("new", metrics=metrics)
    for found in (compare(None, "new"), gated(Model(), metrics, None)):
        assert verdicts(found) == {"right": "unchanged", "safe": "inconclusive"}
        assert [each.definition for each in found.metrics.values()] == ["renamed", "added"]
        assert (found.dropped_metrics, found.exit_status()) == ({"tone": 200}, 0)
        assert "not checked: tone (200 cases)" in found.summary["en"]
    assert gated(Model(wrong=range(50)), metrics, None).verdict == "regressed"


def test_a_dropped_metric_is_not_cleared():
    suite()
    run("base")
    run("new", Model(rude=range(200)), None, "numeric")
    found = compare("base", "new")
    assert (found.verdict, found.dropped_metrics) == ("inconclusive", {"tone": 200})
    assert junit(found)["metric tone"] == "skipped"


def test_a_changed_metric_is_scored_again_or_else_named(cli):
    suite()
    run("base", Model())
    stricter = METRICS | {"tone": {"method": "contains", "all": ["thanks"]}}
    run("new", metrics=stricter)
    found = compare("base", "new")
    assert (found.verdict, found.metrics["tone"].definition) == ("unchanged", "changed")
    assert found.metrics["tone"].causes.evaluator == -1
    pin(cli)
    found = compare(None, "new")
    assert (found.exit_status(), verdicts(found)["correct"]) == (3, "unchanged")
    with pytest.raises(EvalkeelError, match=r"metric 'tone'.*rescore --history"):
        gated(Model(), stricter, None)


def test_a_runs_only_evaluator_pairs_with_the_metric_that_it_became(cli):
    suite()
    run("base", metrics=None, evaluator="numeric")
    pin(cli)
    run("new", Model(wrong=range(30)))
    assert verdicts(compare(None, "new")) == {"correct": "regressed", "tone": "inconclusive"}


@pytest.mark.parametrize("fault", ["wrong", "failing"])
@pytest.mark.parametrize("early_pass", [False, True])
def test_a_new_case_that_must_pass_is_asked_first_and_fails_at_once(fault, early_pass):
    suite(300)
    run("base")
    suite(303, must_pass=lambda n: n >= 300)
    model = Model(**{fault: [301]})
    found = gated(model, early_pass=early_pass, concurrency=1)
    assert (found.must_pass_failed, found.exit_status()) == (["c301"], 1)
    assert model.asked[-1] == 301
    assert min(model.asked) >= 300
    assert found.summary["en"].startswith("1 case that must pass did not: c301.")
    assert junit(found)["must pass"] == "failure"
    assert "failed: a must-pass case failed" in comparison_markdown(found)


def test_an_early_pass_waits_for_a_metric_that_must_pass():
    suite(400)
    run("base", metrics=(metrics := METRICS | {"safe": NO_LEAK}))
    model = Model()
    assert gated(model, metrics, early_pass=True, order_seed=1).exit_status() == 0
    assert len(model.asked) == 400
    last = model.asked[-1]
    found = gated(Model(leaks=[last]), metrics, early_pass=True, order_seed=1)
    assert (found.exit_status(), found.must_pass_cases[0].metrics) == (1, ("safe",))
    run("new", Model(leaks=[7]), metrics)
    found = compare("base", "new")
    assert (found.exit_status(), found.must_pass_failed) == (1, ["c7"])


def test_asking_must_pass_cases_first_does_not_change_what_is_counted():
    suite(600)
    run("base")
    plain = gated(Model(wrong=range(500, 600)), order_seed=3)
    suite(600, must_pass=lambda n: n < 300)
    first = gated(Model(wrong=range(500, 600)), order_seed=3)
    assert first.verdict == "regressed"
    assert (first.paired, first.delta) == (plain.paired, plain.delta)


def test_several_metrics_can_pass_early():
    suite(600)
    run("base")
    found = gated(Model(), early_pass=True)
    assert (found.verdict, found.stopped_early) == ("unchanged", True)


def test_limits_fail_a_candidate_that_scores_the_same(cli):
    suite()
    run("base")
    found = gated(Model(tokens=500), limits={"max_cost_increase": 0.5}, run_id="new")
    assert (found.verdict, found.exit_status(), found.cost) == ("unchanged", 1, 10)
    assert "failure" in junit(found).values()
    assert "10" in comparison_markdown(found).partition("It cost")[2][:8]
    assert cli("compare", "base", "new", "--max-cost-increase", "0.5").status == 1
    assert cli("compare", "base", "new").status == 0


def test_a_floor_on_a_metric_is_judged_on_every_case():
    suite(400)
    run("base", Model(rude=range(100)))
    limits = {"min_metric_accuracy": {"tone": 0.8}}
    found = gated(Model(rude=range(100)), limits=limits, early_pass=True)
    assert (found.stopped_early, found.limits[0].value, found.exit_status()) == (False, 0.75, 1)


def test_a_verdict_stored_before_there_were_metrics_opens():
    suite(20)
    run("base", metrics=None, evaluator="numeric")
    found = gate("suite.jsonl", Model(), "numeric", baseline="base", run_id="gate")
    stored = msgspec.to_builtins(found)
    later = ("metrics", "dropped_metrics", "must_pass_failed", "must_pass_cases", "limits", "cost")
    path = Path("eval_results/gate/gate.json")
    path.write_bytes(msgspec.json.encode({k: v for k, v in stored.items() if k not in later}))
    assert stored_verdict(RunRecord(path.parent)).summary == found.summary


def test_assertions_know_metrics_and_what_must_pass():
    suite(50)
    run("base")
    found = Evaluations().run("suite.jsonl", Model(rude=range(20)), metrics=METRICS)
    found.assert_accuracy(1, metric="correct")
    with pytest.raises(AssertionError, match=r"(?s)metric 'tone'.*60\.0%.*failed: tone"):
        found.assert_accuracy(0.9, metric="tone")
    with pytest.raises(AssertionError, match="no metric 'tones', only: correct, tone"):
        found.assert_accuracy(0.9, metric="tones")
    with pytest.raises(AssertionError, match=r"\ntone: It got worse"):
        found.assert_no_regression("base")
    leaky = Evaluations().run("suite.jsonl", Model(leaks=[3]), metrics=METRICS | {"safe": NO_LEAK})
    for check in (lambda: leaky.assert_accuracy(0.5), lambda: leaky.assert_no_regression("base")):
        with pytest.raises(AssertionError, match="must pass did not: c3"):
            check()
