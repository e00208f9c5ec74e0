import csv
import gzip
import io
import zipfile
from datetime import date, time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from evalkeel import EvalSample
from tests.suite.reading import faults, load

CLEAN = 'id,prompt,reference\n001,"面积是多少, 大约？",5m²\n002,2+2?,4\n'
CASES = [
    EvalSample(id="001", prompt="面积是多少, 大约？", reference="5m²"),
    EvalSample(id="002", prompt="2+2?", reference="4"),
]
BODY = CLEAN.partition("\n")[2]
SAVED = {
    "excel's mark": CLEAN.encode("utf-8-sig"),
    "gb18030": CLEAN.encode("gb18030"),
    "unicode text": "id\tprompt\treference\r\n001\t面积是多少, 大约？\t5m²\r\n002\t2+2?\t4".encode(
        "utf-16"
    ),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": "id;prompt;reference\n001;面积是多少, 大约？;5m²\n002;2+2?;4\n",
    "declared": "sep=^\nid^prompt^reference\n001^面积是多少, 大约？^5m²\n002^2+2?^4\n",
    "title and blanks": f"评测集,,\n导出于 周一\n\n{CLEAN},,\n\n",
    "chinese header": f"编号,问题（必填）,参考答案\n{BODY}",
    "typed header": f" ID , Question ,Expected Output*\n{BODY}",
    "ending separator": CLEAN.replace("\n", ",\n"),
    "joined": CLEAN.replace("002", "id,prompt,reference\n002"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(way):
    assert list(load(SAVED[way], "s.csv")) == CASES


def test_gzip_and_a_named_encoding():
    suite = load(gzip.compress("問題,prompt\n甲,乙\n".encode("big5")), "s.CSV.gz", encoding="big5")
    assert (suite.name, suite[0].prompt) == ("s", "乙")
    assert "not an encoding" in faults(CLEAN, "s.csv", encoding="utf-9")[0]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("003,price,1,200", "row 4: cells in the header: 3; in this row: 4"),
        ("003,price,1,", "row 4: cells in the header: 3; in this row: 4"),
        ("003,price", "row 4: cells in the header: 3; in this row: 2"),
        ('003,"open,1\n004,next,2', "row 4: a cell starts with a quote"),
        ("003,,1", "row 4: its 'prompt' is empty"),
    ],
)
def test_a_broken_row_is_never_guessed_at(row, message):
    (fault,) = faults(f"{CLEAN}{row}\n", "s.csv")
    assert message in fault


def test_a_row_of_known_words_is_not_taken_for_the_header():
    suite = load("prompt,own\nhello,x\nquestion,answer\n", "s.csv")
    assert [case.prompt for case in suite] == ["hello", "question"]


def test_a_place_is_the_row_that_a_spreadsheet_shows():
    suite = load('title\n\nid,prompt\na,"two\nlines"\nb,p\n', "s.csv")
    assert suite.where(1) == "s.csv, row 5 (id 'b')"


def as_csv(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    ("column", "cell", "field", "value"),
    [
        ("reference", '["北京", "北京市"]', "reference", ["北京", "北京市"]),
        ("reference", "['a', \"b's\"]", "reference", ["a", "b's"]),
        ("reference", '{"city": "Lima"}', "reference", {"city": "Lima"}),
        ("reference", "[1, 2]", "reference", "[1, 2]"),
        ("reference", "{1, 2}", "reference", "{1, 2}"),
        ("reference", "", "reference", None),
        ("response", "", "response", ""),
        ("response", "    x = 1\n    y = 2", "response", "    x = 1\n    y = 2"),
        ("choices", "red|blue", "choices", ("red", "blue")),
        ("evaluator", '{"method": "f1"}', "evaluator_config", {"method": "f1"}),
        ("evaluator.criteria", "准确", "evaluator_config", {"criteria": "准确"}),
    ],
)
def test_what_a_cell_spells(column, cell, field, value):
    (case,) = load(as_csv(["prompt", column], ["p", cell]), "s.csv")
    assert getattr(case, field) == value


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.text('a好,;|\t"\n ', min_size=1).map(lambda text: f"<{text}>"), min_size=1))
def test_any_text_survives_a_csv(prompts):
    suite = load(as_csv(["id", "prompt"], *enumerate(prompts)), "s.csv")
    assert [case.prompt for case in suite] == prompts


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def workbook(*rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    return book


@pytest.mark.parametrize(
    ("value", "style", "shown"),
    [
        (42.0, "General", "42"),
        (0.1 + 0.2, "General", "0.3"),
        (0.35, "0%", "35%"),
        (1, "0.00%", "100%"),
        (35, '0"%"', "35"),
        (7, "000", "007"),
        (1e-7, "General", "0.0000001"),
        (1234.5, "#,##0.00", "1234.5"),
        (True, "General", "true"),
        (date(2024, 1, 31), "mm-dd-yy", "2024-01-31"),
        (time(12, 30), "h:mm", "12:30"),
    ],
)
def test_a_workbook_cell_is_what_was_typed(value, style, shown):
    book = workbook(["prompt", "reference"], ["p", value])
    book.active["B2"].number_format = style
    assert load(saved(book), "s.xlsx")[0].reference == shown


def test_a_workbook_with_a_cover_a_title_and_merged_categories():
    book = workbook(["使用说明"])
    sheet = book.create_sheet("用例")
    for row in (["题库"], [], ["类别", "问题", "答案"], ["地理", "a", 1], [None, "b"], [None, "c"]):
        sheet.append(row)
    sheet.merge_cells("A1:C1")
    sheet.merge_cells("A4:A5")
    suite = load(saved(book), "s.xlsx")
    assert [case.category for case in suite] == ["地理", "地理", "general"]
    assert suite.where(1).startswith("s.xlsx, row 5")
    assert "the sheet '用例'" in suite.notes[0]


def test_bad_workbooks_are_refused():
    broken = workbook(["prompt", "reference"], ["p", "#DIV/0!"])
    assert "B2 holds the error" in faults(saved(broken), "s.xlsx")[0]
    assert "not an xlsx workbook" in faults(CLEAN, "s.xlsx")[0]
    bomb = io.BytesIO(saved(workbook(["prompt"], ["p"])))
    with zipfile.ZipFile(bomb, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings2.xml", b" " * (40 << 20))
    assert "250 times" in faults(bomb.getvalue(), "s.xlsx")[0]
