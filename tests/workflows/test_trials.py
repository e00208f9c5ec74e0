import json

import pytest

from evalkeel import EvalSuite, RunRecord, calibrate, rescore, score
from evalkeel.base.errors import InputError
from tests.support.files import read_rows, write_jsonl


def trials(case_id, answers, **fields):
    return [
        {"id": case_id, "trial": n, "prompt": case_id, "reference": "y", "response": text} | fields
        for n, text in enumerate(answers)
    ]


def test_trials_are_repeats_and_give_both_chances(cli):
    rows = trials("a", "yyyn") + trials("b", "ynnn")
    path = write_jsonl("log.jsonl", sorted(rows, key=lambda row: row["trial"]))
    metrics = "--metric", "right=exact", "--metric", 'any={"pattern": "."}'
    report = cli("score", path, "--strict", "--json", *metrics).json
    assert (report["total_samples"], report["repeats"]) == (8, 4)
    assert report["pass_hat_k"] == {"1": 0.5, "2": 0.25, "3": 0.125, "4": 0}
    assert report["pass_at_k"] == {"1": 0.5, "2": 0.75, "3": 0.875, "4": 1}
    assert set(report["metrics"]["any"]["pass_hat_k"].values()) == {1}
    assert "".join(row["prediction"] for row in read_rows(report["run_id"])) == "yyynynnn"
    assert cli("verify", report["run_id"]).status == 0
    assert rescore(report["run_id"])["pass_hat_k"] == report["pass_hat_k"]
    assert "pass^3 12.5%" in cli("score", path, "--evaluator", "exact").out
    assert cli("validate", path).status == 0


def test_the_same_words_after_other_calls_are_not_the_same_answer():
    rows = [
        row | {"transcript": [{"role": "assistant", "tool_calls": [{"name": name}]}]}
        for row, name in zip(trials("a", "yyy"), ["refund", "refund", "cancel"], strict=True)
    ]
    assert score(rows, "exact")[0]["consistency"] == pytest.approx(1 / 3)


def test_an_evaluator_sees_each_trials_metadata_and_a_run_resumes(cli):
    def rewarded(pred, ref, metadata):
        return metadata["reward"]

    rows = [row | {"reward": n % 2} for n, row in enumerate(trials("a", "yn"))]
    assert score(rows, rewarded)[0]["pass_hat_k"] == {"1": 0.5, "2": 0}
    path = RunRecord.find(score(rows, "exact")[0]["run_id"], "eval_results").path
    (path / "report.json").unlink()
    (path / "raw_results.jsonl").write_text("")
    assert cli("resume", path.name, "--json").json["pass_hat_k"] == {"1": 0.5, "2": 0}


def test_each_model_has_its_own_trials():
    rows = trials("a", "yy", model="m") + trials("a", "nny", model="n")
    reports = score(rows, "exact")
    assert [(r["model"], r["repeats"], r["pass_hat_k"]["2"]) for r in reports] == [
        ("m", 2, 1),
        ("n", 3, 0),
    ]


def test_a_missing_trial_is_an_error_and_no_copy_of_another():
    (report,) = score(trials("a", "yn") + trials("b", "y"), "exact")
    assert report["errors"]["model_error"] == 1
    assert report["pass_hat_k"] == {"1": 0.75, "2": 0}


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"trial": 0}, "duplicate id 'a'"),
        ({"trial": None}, "duplicate id"),
        ({"reference": "n"}, "'reference'"),
    ],
)
def test_rows_that_are_not_trials_of_one_case_are_refused(second, message):
    first, other = trials("a", "yn")
    with pytest.raises(InputError, match=message):
        score([first, other | second], "exact")


def test_each_trial_keeps_its_own_label():
    rows = [
        row | {"label": row["response"] == "y"} for row in trials("a", "yn") + trials("b", "ny")
    ]
    (report,) = score(rows, "exact")
    found = calibrate(report["run_id"])
    assert (found.labelled, found.agreement) == (4, 1)


def test_a_suite_with_trials_reads_back_as_it_was_written():
    suite = EvalSuite(trials("a", "yn") + trials("b", "n"))
    suite.to_file("copy.jsonl")
    assert len(suite) == 2 and list(EvalSuite.from_file("copy.jsonl")) == list(suite)


def test_a_report_from_before_pass_hat_k_gains_it(cli):
    (report,) = score(trials("a", "yn"), metrics={"right": "exact"})
    path = RunRecord.find(report["run_id"], "eval_results").path
    stored = json.loads((path / "report.json").read_text())
    del stored["pass_hat_k"], stored["metrics"]["right"]["pass_hat_k"]
    (path / "report.json").write_text(json.dumps(stored))
    assert RunRecord(path).report()["pass_hat_k"] == {"1": 0.5, "2": 0}
    assert cli("verify", report["run_id"]).status == 0
