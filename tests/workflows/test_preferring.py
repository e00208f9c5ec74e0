import asyncio
import json
import os
import random
import re
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest

from evalkeel import compare, score
from evalkeel.analysis.compare.preference import JudgedCase, Judgement, Spending, weigh
from evalkeel.analysis.results import CaseResult
from tests.support.server import error_reply

ANY_ANSWER = '{"pattern": "."}'


def shown(prompt):
    return [text for _, text in re.findall(r"<(answer_.-\w+)>\n(.*?)\n</\1>", prompt, re.S)]


def choosing(worth):
    def judge(prompt):
        a, b = map(worth, shown(prompt))
        verdict = "A" if a > b else "B" if b > a else "tie"
        return json.dumps({"reason": "It is kinder.", "verdict": verdict})

    return judge


fair = choosing(lambda answer: "good" in answer)


def runs(pairs, evaluator=None, fields=lambda n: {}):
    for side, name in enumerate("ab"):
        rows = (
            {"id": f"c{n}", "prompt": f"Question {n}?", "response": pair[side]} | fields(n)
            for n, pair in enumerate(pairs)
        )
        Path(f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        score(f"{name}.jsonl", evaluator or json.loads(ANY_ANSWER), run_id=name)


WIN, LOSS, TIE = ("poor", "good"), ("good", "poor"), ("good 1", "good 2")


@pytest.fixture
def prefer(cli, server):
    server.reply = lambda call: fair(call.prompt)
    Path("evalkeel.yaml").write_text(
        "judge: j\nmodels: {j: {model: 'openai:j', price: {input: 1000, output: 1000}}}"
    )
    return lambda *more, sides="ab": cli(
        "compare", *sides, "--prefer", "Kindness", "--base-url", server.url, *more
    )


def test_a_proven_loss_fails_in_every_format(prefer, server):
    runs([LOSS] * 12 + [WIN, TIE, ("same", "same"), ("", "poor")])
    done = prefer("--output", "o.json", "--markdown", "o.md", "--junit", "o.xml")
    whole = json.loads(Path("o.json").read_text())
    found = whole["preference"]
    assert (done.status, whole["verdict"], found["verdict"]) == (1, "regressed", "regressed")
    assert [found[key] for key in ("wins", "ties", "losses", "order_flips")] == [2, 2, 12, 0]
    assert found["ci95"][0] < found["win_rate"] == 3 / 16 < found["ci95"][1] < 0.5
    assert len(server.calls) == 28
    assert "28 verdicts (about $" in done.err
    [failure] = ElementTree.parse("o.xml").iter("failure")
    comment = Path("o.md").read_text()
    assert comment.startswith("### evalkeel failed")
    assert comment.count("### evalkeel") == 1
    assert all("It is kinder." in text for text in (done.out, comment, failure.text))
    assert "2 胜、2 平、12 负" in prefer("--language", "zh").out


def test_scores_that_say_nothing_do_not_hold_back_a_win(prefer):
    runs([WIN] * 10)
    done = prefer("--fail-inconclusive", "--junit", "o.xml")
    assert (done.status, done.out.split(",")[0]) == (0, "IMPROVED")
    assert ElementTree.parse("o.xml").getroot().get("failures") == "0"


def test_a_win_does_not_hide_falling_scores_and_the_reference_is_not_shown(prefer, server):
    runs([("marzipan", "good")] * 10, "contains", lambda n: {"reference": ["marzipan", "nougat"]})
    before = compare("a", "b")
    done = prefer("--json")
    assert (done.status, done.json["preference"]["verdict"]) == (1, "improved")
    assert done.json["scores"]["verdict"] == before.verdict == "regressed"
    assert not any("nougat" in call.prompt for call in server.calls)


def test_a_judge_that_follows_the_order_clears_nothing():
    runs([LOSS] * 200)
    found = compare("a", "b", prefer="Kindness", judge=lambda prompt: "A").preference
    assert (found.ties, found.order_flips, found.verdict) == (200, 200, "inconclusive")
    level = compare("a", "b", prefer="Kindness", judge=lambda prompt: "tie").preference
    assert (level.ties, level.order_flips, level.verdict) == (200, 0, "unchanged")


def test_an_unreadable_verdict_is_an_error_and_is_asked_again_later(prefer, server):
    runs([WIN] * 10)
    server.reply = lambda call: "Hmm." if "Question 3" in call.prompt else fair(call.prompt)
    done = prefer("--json")
    found = done.json["preference"]
    assert (done.status, found["wins"], found["ties"], found["unjudged"]) == (3, 9, 0, 1)
    server.reply = lambda call: fair(call.prompt)
    assert prefer("--json").json["preference"]["spending"]["calls"] == 2


def test_a_budget_stops_it_and_nothing_is_paid_twice(prefer, server, cli):
    runs([WIN] * 10)
    stopped = prefer("--budget", "0.1")
    assert (stopped.status, len(server.calls)) == (3, 7)
    assert "budget" in stopped.out
    assert prefer().status == 0
    assert prefer("--json", sides="ba").json["preference"]["losses"] == 10
    assert len(server.calls) == 20
    assert cli("verify", "a").status == cli("verify", "b").status == 0
    prefer("--no-cache")
    prefer("--prefer", "Brevity")
    assert len(server.calls) == 60


def test_ctrl_c_keeps_the_calls_in_flight(prefer, server):
    async def reply(call):
        if len(server.calls) == 5:
            os.kill(os.getpid(), signal.SIGINT)
        await asyncio.sleep(0.1)
        return fair(call.prompt)

    runs([WIN] * 20)
    server.reply = reply
    assert prefer().status == 130
    assert len(server.calls) < 40
    assert (prefer().status, len(server.calls)) == (0, 40)


def test_a_refused_key_stops_the_calls(prefer, server):
    runs([WIN] * 50)
    server.reply = lambda call: error_reply(401)
    assert prefer().status == 3
    assert len(server.calls) <= 10


def test_bad_input_is_refused_before_any_call(prefer, server, cli):
    runs([WIN] * 3)
    assert prefer("--prefer", " ").status == 2
    assert prefer("--judge", "openai:x", "--judge", "openai:y").status == 2
    assert cli("compare", "a", "b", "--judge", "j").status == 2
    rows = Path("eval_results/b/raw_results.jsonl")
    rows.write_text(rows.read_text().replace("good", "fine"))
    assert "fails its digest" in prefer().err
    assert not server.calls


def test_a_category_decides_and_a_group_counts_once(prefer):
    runs(
        [LOSS] * 10 + [WIN] * 30 + [LOSS] * 10,
        fields=lambda n: {"category": "xyyyz"[n // 10]} | ({"group": "g"} if n >= 40 else {}),
    )
    found = prefer("--json").json["preference"]
    verdicts = {name: own["verdict"] for name, own in found["categories"].items()}
    assert verdicts == {"x": "regressed", "y": "improved", "z": "inconclusive"}
    assert (found["verdict"], found["lost_cases"][0]["category"]) == ("regressed", "x")


def test_repeats_count_as_one_case_and_a_run_s_own_prompt_is_not_shown(prefer, server, cli):
    Path("s.jsonl").write_text('{"prompt": "如何退货？"}\n{"prompt": "如何换货？"}', "utf-8")
    for name, answer in zip("ab", LOSS, strict=True):
        server.reply = lambda call, answer=answer: f"{answer} {len(server.calls)}"
        model = ("--model", "openai:m", "--base-url", server.url, "--system", f"Persona {name}")
        cli("run", "s.jsonl", *model, "--evaluator", ANY_ANSWER, "--repeats", 5, "--run-id", name)
    server.calls.clear()
    server.reply = lambda call: fair(call.prompt)
    found = prefer("--json").json["preference"]
    assert (found["losses"], found["judged_pairs"], found["verdict"]) == (2, 10, "inconclusive")
    assert all("请比较" in c.prompt and "Persona" not in c.prompt for c in server.calls)


@pytest.mark.parametrize(("judge", "adjusted"), [(choosing(len), 0.5), (fair, 1.0)])
def test_length_is_told_from_quality(judge, adjusted):
    runs([("poor", "good, at length")] * 30 + [("poor, at length", "good")] * 6)
    found = compare("a", "b", prefer="Kindness", judge=judge).preference
    assert (found.verdict, found.length.adjusted_win_rate) == ("improved", adjusted)


def test_equal_runs_seldom_regress():
    chance, alarms, covered = random.Random(0), 0, 0
    spending = Spending(calls=0, reused=0, cost=0)
    for _ in range(200):
        votes = [chance.choice((-1, -1, 0, 1, 1)) for _ in range(30)]
        cases = [
            JudgedCase(
                CaseResult(str(n), "", "", f"c{n // 30}", (), 0, f"g{n // 3}"),
                "",
                [Judgement(base="a", new="b", votes=(votes[n // 3],) * 2)],
            )
            for n in range(90)
        ]
        limits = {"tolerance": 0.03, "min_coverage": 0.95, "examples": 0}
        found = weigh(cases, criterion="", judge="", spending=spending, stopped=None, **limits)
        alarms += found.verdict == "regressed"
        covered += found.ci95[0] <= 0.5 <= found.ci95[1]
    assert alarms <= 10
    assert covered >= 186


def test_the_choosing_judge_does_not_rescore_the_base(prefer, server, cli):
    runs([WIN] * 3)
    grade = '{"reason": "Fine.", "score": 5}'
    server.reply = lambda call: grade if call.body["model"] == "grader" else fair(call.prompt)
    judged = ("--evaluator", "llm_judge", "--judge", "openai:grader", "--base-url", server.url)
    cli("score", "b.jsonl", *judged, "--run-id", "c")
    found = prefer("--judge", "j", "--rescore", "--json", sides="ac").json
    assert (found["rescored"], found["preference"]["wins"]) == (3, 3)
    assert sum(call.body["model"] == "grader" for call in server.calls) == 6
