import csv
from pathlib import Path

import openpyxl
import pytest

from tests.support.files import write_jsonl


@pytest.fixture
def run(cli):
    """Ids 000 to 059. The evaluator passes the first 40."""
    rows = (
        {"id": f"{n:03}", "prompt": f"第{n}题", "reference": 1, "response": "1" if n < 40 else "2"}
        for n in range(60)
    )
    return cli("score", write_jsonl("s.jsonl", rows), "--run-id", "r", "--json").json


def test_a_blind_sample_comes_back_as_labels_and_the_record_is_untouched(cli, run):
    cli("labels", "r", "--sample", "sheet.csv", "--size", 30)
    rows = list(csv.DictReader(Path("sheet.csv").read_text("utf-8-sig").splitlines()))
    assert (len(rows), {"score", "passed", "extracted"} & rows[0].keys()) == (30, set())
    filled = [f"{int(row['id'])};{'对' if int(row['id']) < 30 else '错'}" for row in rows]
    Path("sheet.csv").write_text("\n".join(["标注表", "", "编号;人工标注", *filled]), "gb18030")

    assert cli("labels", "r", "--sample", "sheet.csv").status == 2
    assert cli("labels", "r", "sheet.csv", "--json").json["labels"] == 30
    result = cli("calibrate", "r", "--json").json
    assert result["false_passes"] == sum(30 <= int(row["id"]) < 40 for row in rows) > 0
    assert result["corrected_ci95"][0] < 0.5 < result["corrected_ci95"][1]
    assert "People would pass" in cli("calibrate", "r").out
    assert cli("verify", "r", "--json").json["digest"] == run["digest"]

    cli("labels", "r", "--sample", "rest.csv")
    assert len(Path("rest.csv").read_text("utf-8-sig").splitlines()) == 1 + 30
    cli("rescore", "r", "--run-id", "again")
    assert cli("calibrate", "again", "--json").json["labelled"] == 30


def test_a_later_label_replaces_an_earlier_one(cli, run):
    for label in (True, False):
        cli("labels", "r", write_jsonl("l.jsonl", [{"id": "001", "label": label}]))
    assert cli("calibrate", "r", "--json").json["false_passes"] == 1


def test_grades_in_a_workbook(cli, run):
    book = openpyxl.Workbook()
    for row in (["ID", "Rating"], ["001", 5], ["002", None], ["050", 1], ["051", 4]):
        book.active.append(row)
    book.save("l.xlsx")
    words = ["calibrate", "r", "--labels", "l.xlsx", "--column", "Rating"]
    assert "--scale" in cli(*words).err
    result = cli(*words, "--scale", 1, 5, "--json").json
    assert (result["labelled"], result["false_fails"]) == (3, 1)


def test_a_sheet_with_faults_imports_nothing_and_lists_them_all(cli, run):
    Path("l.csv").write_text("id,label\n001,yes\n999,no\n002,maybe\n001,no\n")
    outcome = cli("labels", "r", "l.csv")
    assert (outcome.status, [f"row {n}" in outcome.err for n in (3, 4, 5)]) == (2, [True] * 3)
    assert cli("calibrate", "r").status == 2


def test_labels_on_failures_alone_are_called_out(cli, run):
    write_jsonl("l.jsonl", ({"id": f"{n:03}", "label": 0} for n in range(40, 60)))
    assert "not a random sample" in cli("calibrate", "r", "--labels", "l.jsonl").out


def test_a_scored_files_own_labels_serve_for_each_model(cli):
    rows = [
        {"id": "a", "prompt": "?", "reference": 1, "response": "1", "model": name, "label": label}
        for name, label in (("honest", True), ("lucky", False))
    ]
    cli("score", write_jsonl("s.jsonl", rows), "--run-id", "r")
    for flags in ([], ["--labels", "s.jsonl"]):
        results = [cli("calibrate", f"r-{n}", *flags, "--json").json for n in (1, 2)]
        assert [result["agreement"] for result in results] == [1, 0]
