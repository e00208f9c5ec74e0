import shutil
import subprocess
from pathlib import Path

import pytest

from evalkeel import compare
from evalkeel.history.baselines import pinned_baseline
from tests.support.needs import program
from tests.support.recorded import answers, scored


def pinned(model="model", folder="eval_results"):
    results = pinned_baseline(Path(folder), ("suite", model))
    return results and results.meta.run_id


def test_only_promoting_and_rolling_back_move_a_baseline(cli):
    for run_id in "abc":
        scored(run_id, answers(10))
        cli("baseline", "promote", run_id)
    cli("baseline", "promote", "c")
    scored("d", answers(10))
    assert (pinned(), pinned(folder="elsewhere")) == ("c", None)
    assert cli("baseline", "list", "--json").json["earlier"] == 2
    assert [cli("baseline", "rollback", "--json").json["run_id"] for _ in "ba"] == ["b", "a"]
    assert (cli("baseline", "rollback").status, pinned()) == (2, "a")


def test_each_series_has_its_own_whatever_its_name(cli):
    names = ["org/模型:1", "org/模型-1", "../../up"]
    for number, name in enumerate(names):
        scored(f"r{number}", answers(3), name=name)
        path = Path(cli("baseline", "promote", "latest", "--json").json["path"])
        assert path.parent == Path("eval_results/baselines")
    assert [pinned(name) for name in names] == ["r0", "r1", "r2"]
    assert "Choose one" in cli("baseline", "rollback").err
    assert len(cli("baseline", "--model", names[0], "--json").lines) == 1


def test_a_file_is_enough_to_compare_and_holds_no_text(cli):
    scored("a", answers(200))
    cli("baseline", "promote", "a", "--output", "base.jsonl")
    scored("b", answers(200, wrong=range(10)))
    assert compare("baseline", "b").broken_cases[0].base.prediction == "answer 0"
    shutil.rmtree("eval_results/a")
    found = compare("base.jsonl", "b")
    assert (found.verdict, found.broken, found.causes.model) == ("regressed", 10, -0.05)
    assert found.broken_cases[0].base.prediction is None
    text = Path("base.jsonl").read_text("utf-8")
    assert "question 1" not in text
    assert "answer 1" not in text


def test_git_sees_the_baseline_and_not_those_it_replaced(cli):
    for run_id in "ab":
        scored(run_id, answers(3))
        path = cli("baseline", "promote", run_id, "--json").json["path"]
    git = program("git")
    subprocess.run([git, "init", "-q"], check=True)
    untracked = [git, "ls-files", "--others", "--exclude-standard", "eval_results/baselines"]
    assert subprocess.check_output(untracked, text=True).split() == [path]


def test_a_partial_or_edited_run_is_refused(cli):
    scored("part", answers(10), limit=5)
    scored("edited", answers(10, wrong=[1]))
    rows = Path("eval_results/edited/raw_results.jsonl")
    rows.write_bytes(rows.read_bytes().replace(b'"score":0.0', b'"score":1.0'))
    assert "part of the suite" in cli("baseline", "promote", "part").err
    assert "was changed" in cli("baseline", "promote", "edited").err
    assert pinned() is None


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "".join(text.splitlines(keepends=True)[:-2]), "holds 3 of its 5 cases"),
        (lambda text: f"<<<<<<< HEAD\n{text}", "is not a baseline file"),
        (lambda text: text.replace("[1.0]", "[7]", 1), "line 2"),
        (lambda text: text.replace('"baseline_format":2', '"baseline_format":9'), "Upgrade"),
    ],
)
def test_a_damaged_file_is_bad_input(cli, damage, message):
    scored("a", answers(5))
    cli("baseline", "promote", "a", "--output", "base.jsonl")
    Path("base.jsonl").write_text(damage(Path("base.jsonl").read_text("utf-8")), "utf-8")
    outcome = cli("compare", "base.jsonl", "a")
    assert (outcome.status, message in outcome.err) == (2, True)
