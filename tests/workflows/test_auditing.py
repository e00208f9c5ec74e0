import random
from pathlib import Path

import pytest

from evalkeel import InputError, audit, compare
from evalkeel.analysis.audit.duplicates import find_duplicates
from evalkeel.core.case import EvalSample
from tests.support.files import write_jsonl
from tests.support.recorded import answers, scored


def ids(items):
    return [item.id for item in items]


def history(patterns, **options):
    """A run for each place in the patterns, where `x` is a failure."""
    for day, verdicts in enumerate(zip(*patterns, strict=True)):
        wrong = [n for n, verdict in enumerate(verdicts) if verdict == "x"]
        scored(f"day{day}", answers(len(patterns), wrong), **options)


def votes(by_model, **fields):
    """Each model's letters, for questions whose reference is A."""
    for model, letters in by_model.items():
        rows = [
            {"id": f"c{n}", "prompt": f"Q{n}?", "choices": [*"wxyz"], "reference": "A"}
            | {"response": letter}
            | {key: value(n) for key, value in fields.items()}
            for n, letter in enumerate(letters)
        ]
        scored(model, rows, "choice", name=model)


def test_flaky_is_told_from_broken_mended_and_hopeless(cli):
    history([".x.x.x.", "...x...", "...xxxx", "xxx....", ".xxxx..", "xxxxxxx", "......."])
    found = cli("audit", "--json").json
    assert [(each["id"], each["flips"]) for each in found["flaky"]] == [("c0", 6), ("c1", 2)]
    assert [each["id"] for each in found["never_pass"]] == ["c5"]
    assert found["suspect_references"] == found["duplicates"] == []
    assert "Flaky: 2" in cli("audit").out
    assert ids(audit(["day4", "day5"]).never_pass) == ["c2", "c5"]
    assert audit(last=2).runs == ["day5", "day6"]


def test_models_that_differ_make_no_case_flaky():
    for day in range(6):
        scored(f"day{day}", answers(3, [0] * (day % 2)), name=f"model{day % 2}")
    assert audit().flaky == audit().never_pass == []


def test_a_run_that_fell_as_a_whole_makes_no_case_flaky():
    history(["..x.."] * 15 + [".x..."] + ["....."] * 15)
    found = audit()
    assert ids(found.flaky) == ["c15"]
    assert "day2" in found.notes[0]


def test_repeats_that_disagree_are_flaky_in_one_run():
    rows = answers(2, trial=0) + answers(2, [1], trial=1)
    scored("r", rows)
    assert ids(audit().flaky) == ["c1"]


def test_suspects_are_where_models_agree_on_another_answer(cli):
    votes({"m1": "ABBBA", "m2": "ABCBB", "m3": "ABDAA", "m4": "ABABA"})
    found = audit()
    assert [(each.id, each.answer) for each in found.suspect_references] == [
        ("c1", "B"),
        ("c3", "B"),
    ]
    assert "Most suspects are sound" in cli("audit").out


def test_strong_models_count_for_more():
    votes(dict.fromkeys("pq", "BA" + "A" * 40) | dict.fromkeys("r", "AB" + "CDA" * 13 + "A"))
    votes({"s": "AB" + "DCA" * 13 + "A"})
    assert ids(audit().suspect_references) == ["c0"]


def test_one_model_run_often_and_a_stock_reply_raise_no_suspicion():
    for day in range(3):
        scored(f"day{day}", answers(9, [0]))
    assert audit().suspect_references == []
    for model in "ab":
        scored(model, answers(9, range(5)), name=model)
    assert audit().suspect_references == []


def test_a_mended_reference_is_no_longer_suspect(cli):
    votes({"m1": "AB", "m2": "AB"})
    assert ids(audit().suspect_references) == ["c1"]
    cases = [
        {"id": f"c{n}", "prompt": f"Q{n}?", "choices": [*"wxyz"], "reference": key}
        for n, key in enumerate("AB")
    ]
    cli("rescore", "m1", "--suite", write_jsonl("fixed.jsonl", cases), "--run-id", "mended")
    found = audit()
    assert found.suspect_references == found.never_pass == []
    assert found.runs == ["mended", "m2"]


def test_each_metric_is_audited_alone(cli):
    metrics = {"right": "contains", "polite": {"method": "regex", "pattern": "please"}}
    for day, reply in enumerate(["answer 0", "no", "answer 0"]):
        scored(f"day{day}", answers(1, response=reply), None, metrics=metrics)
    found = audit()
    assert [(each.id, each.metric) for each in found.flaky] == [("c0", "right")]
    assert [(each.id, each.metric) for each in found.never_pass] == [("c0", "polite")]
    assert audit(metric="right").never_pass == []
    assert cli("audit", "--metric", "rihgt").status == 2


def test_an_edited_run_is_never_judged_by(cli):
    history(["...", "..."])
    rows = Path("eval_results/day1/raw_results.jsonl")
    rows.write_text(rows.read_text().replace('"passed":true', '"passed":false', 1))
    outcome = cli("audit", "--json")
    assert (outcome.json["runs"], outcome.json["flaky"]) == (["day0", "day2"], [])
    assert "day1" in outcome.err
    assert cli("audit", "day0", "day1").status == 2


def test_each_suite_of_the_history_is_audited(cli):
    assert cli("audit").status == 2
    for suite in ("faq", "sums"):
        scored(suite, answers(2), suite=suite)
    assert [each["suite"] for each in cli("audit", "--json").lines] == ["faq", "sums"]
    assert audit(suite="sums").runs == ["sums"]
    with pytest.raises(InputError, match="several suites"):
        audit()


def test_the_detectable_drop_is_one_that_compare_proves():
    category = {"category": lambda n: "big" if n < 200 else "tiny"}
    for run in "ab":
        scored(run, answers(204, **category))
    whole, big, tiny = audit().power
    assert (whole.cases, big.noise, tiny.detectable_drop) == (204, 0, None)
    assert big.cases_needed * 0.03 == pytest.approx(big.detectable_drop * 200, rel=0.05)
    for share, verdict in ((1, True), (0.4, False)):
        broken = range(round(200 * big.detectable_drop * share))
        scored(f"r{share}", answers(204, broken, **category))
        assert (compare("a", f"r{share}").categories["big"].verdict == "regressed") is verdict


def test_noise_and_groups_call_for_more_cases():
    scored("calm", answers(100), suite="calm")
    scored("grouped", answers(100, group=lambda n: f"g{n // 4}"), suite="grouped")
    for run in range(2):
        scored(f"noisy{run}", answers(100, range(run, 10, 2)), suite="noisy")
    calm, grouped, noisy = (audit(suite=s).power[0] for s in ("calm", "grouped", "noisy"))
    assert (calm.noise, noisy.noise) == (None, pytest.approx(0.1))
    assert grouped.detectable_drop == pytest.approx(4 * calm.detectable_drop, rel=0.01)
    assert noisy.cases_needed > 4 * calm.cases_needed


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (("Who wrote Emma?", "Austen"), ("Who wrote Emma?", "austen"), ("exact", False)),
        (("Who wrote Emma?", "Austen"), ("Who wrote Emma?", "Eliot"), ("exact", True)),
        (("Who wrote Emma?", "Austen"), ("who  wrote EMMA", "Eliot"), ("near", True)),
        (("中国的首都是哪里？", "北京"), ("请问，中國的首都是哪裡?", "上海"), ("near", True)),
        (("退货运费由谁来承担？", "商家"), ("退货的运费由谁承担", "商家"), ("near", False)),
        (
            ("What is the capital of Peru?", "Lima"),
            ("What's the capital city of Peru?", "Lima"),
            ("near", False),
        ),
        (("法国的首都是哪里？", "巴黎"), ("法国首都是哪个城市", "巴黎"), ("near", False)),
        (
            ("Which continent is Kenya in?", "Africa"),
            ("Which continent is Mali in?", "Africa"),
            None,
        ),
        (("What is 12 + 13?", 25), ("What is 13 + 12?", 25), None),
        (("What is 2 + 2?", 4), ("What is 2 * 2?", 4), None),
        (("Which of these is a metal?", "B"), ("Which of these is not a metal?", "B"), None),
        (("What is the capital of Peru?", "Lima"), ("What is the capital of Mali?", "x"), None),
    ],
)
def test_duplicates(first, second, expected):
    cases = [
        EvalSample(id=id_, prompt=prompt, reference=key)
        for id_, (prompt, key) in zip("ab", (first, second), strict=True)
    ]
    found = [(d.id, d.duplicate_of, d.kind, d.conflicting) for d in find_duplicates(cases, ())]
    assert found == ([("b", "a", *expected)] if expected else [])


def test_other_inputs_tell_cases_apart_but_the_order_of_options_does_not():
    cases = [
        EvalSample(id="a", prompt="Pick one", choices=("red", "blue"), reference="A"),
        EvalSample(id="b", prompt="Pick one", choices=("blue", "red"), reference="B"),
        EvalSample(id="c", prompt="Pick one", choices=("up", "down"), reference="B"),
        EvalSample(id="d", prompt="Sum up", context=("one text",)),
        EvalSample(id="e", prompt="Sum up", context=("another",)),
        EvalSample(id="f", prompt="Hello", group="greeting"),
        EvalSample(id="g", prompt="hello!", group="greeting"),
    ]
    assert [(d.id, d.conflicting) for d in find_duplicates(cases, ())] == [("b", False)]


def test_a_shared_template_makes_no_duplicates():
    draw = random.Random(1)
    words = ["".join(draw.choices("abcdefghij", k=7)) for _ in range(400)]
    lead = "Read this review with care, then say whether its writer was happy with what came: "
    texts = [lead + " ".join(draw.sample(words, 6)) for _ in range(1500)]
    texts.append(f"{texts[700]} indeed")
    cases = [EvalSample(id=str(n), prompt=text, reference="yes") for n, text in enumerate(texts)]
    assert [(d.id, d.duplicate_of) for d in find_duplicates(cases, ())] == [("1500", "700")]
