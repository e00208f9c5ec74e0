import os
import random
from pathlib import Path

import pytest

from evalkeel import EvalSuite, InputError, add
from tests.support.recorded import scored

PIXEL = "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"
FAILURE = {"id": "p1", "prompt": '退款, "多久"?\n急', "reference": "三天", "response": "WRONG"}
FILES = {
    "comments.yaml": "# 标题\nname: faq\ncases:\n  # first\n  - id: a  # why\n    prompt: 你好\n"
    "    reference: x\n    # its own\n\n# about the version\nversion: 1\n",
    "flush.yaml": "cases:\n- {id: a, prompt: 你好, reference: x}\nname: faq",
    "list.yaml": "---\n- id: a\n  reference: x\n  prompt: |\n    你好\n    # no comment\n...\n",
    "unended.yaml": "- id: a\n  prompt: 你好\n  reference: x",
    "flow.yaml": "cases: [{id: a, prompt: 你好, reference: x},]  # note\n",
    "empty.yaml": "name: 你好\ncases: []  # none yet\n",
    "nested.json": '{\n  "x": ["你好"],\n  "cases": [\n    {\n      '
    '"id": "a",\n      "prompt": "]",\n      "reference": "x"\n    }\n  ],\n  "name": "faq"\n}\n',
    "line.json": '[{"id": "a", "prompt": "你好", "reference": "x"}]',
    "empty.json": '{"name": "你好", "cases": []}',
    "lines.jsonl": '{"id": "a", "question": "你好", "answer": "x"}\n\n{"prompt": "b"}',
    "table.csv": "客服用例\n参考答案;备注;编号;问题\nx;;a;你好",
    "table.tsv": "input\texpected\n你好\tx\n",
}


def failure(**fields):
    scored("prod", [FAILURE | fields], None)


def is_one_insertion(before, after):
    start = next((at for at, byte in enumerate(before) if byte != after[at]), len(before))
    return len(after) > len(before) and after.endswith(before[start:])


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("gbk", "\r\n"), ("utf-16", "\n")],
)
def test_the_file_keeps_every_byte(name, encoding, newline):
    failure(latency_s=2, model="live")
    path = Path(name)
    path.write_bytes(before := FILES[name].replace("\n", newline).encode(encoding))
    path.chmod(0o640)
    given = {"encoding": "gbk"} if encoding == "gbk" else {}
    add("prod", "p1", path, **given)
    text = path.read_bytes().decode(encoding)
    assert is_one_insertion(before, path.read_bytes())
    case = EvalSuite.from_file(path, **given)[-1]
    assert (case.prompt, case.reference) == (FAILURE["prompt"], "三天")
    assert "WRONG" not in text and "live" not in text
    if newline == "\r\n" and "\n" in FILES[name] and not name.startswith("table"):
        assert text.count("\n") == text.count("\r\n")
    assert path.stat().st_mode & 0o777 == 0o640
    assert not list(Path().glob(".*"))


def test_comments_stay_with_what_they_describe():
    failure(prompt="Why?")
    Path("s.yaml").write_text(FILES["comments.yaml"], "utf-8")
    add("prod", "p1", "s.yaml")
    added = "  - id: p1\n    prompt: Why?\n    reference: 三天\n"
    expected = FILES["comments.yaml"].replace("# its own\n", f"# its own\n{added}")
    assert Path("s.yaml").read_text("utf-8") == expected


@pytest.mark.parametrize("name", ["s.yaml", "s.json", "s.jsonl", "flow.yaml"])
def test_any_text_comes_back_as_it_was(name):
    draw = random.Random(3)
    pieces = [*"a好\n \t#:-'\"\\{}[],|>&*!😀\u2028\x85\r", "no", "007", "\n\n", "---"]
    texts = [f"{n}" + "".join(draw.choices(pieces, k=6)) for n in range(60)]
    scored("prod", [FAILURE | {"id": f"p{n}", "prompt": text} for n, text in enumerate(texts)])
    Path("flow.yaml").write_text(FILES["flow.yaml"], "utf-8")
    for start in range(0, 60, 4):
        add("prod", [f"p{n}" for n in range(start, start + 4)], name)
    assert [case.prompt for case in EvalSuite.from_file(name)][-60:] == texts


def test_a_case_keeps_what_it_needs_and_never_the_answer(cli):
    shown = [{"type": "text", "text": "Is it?"}, {"type": "image_url", "image_url": {"url": PIXEL}}]
    messages = [
        {"role": "user", "content": "Hello"},
        {"role": "assistant", "content": "Hi"},
        {"role": "user", "content": shown},
    ]
    rule = {"method": "contains", "none": ["WRONG"]}
    row = {"id": "p1", "messages": messages, "response": "WRONG", "retrieved": ["x"], "tags": ["t"]}
    scored("prod", [row], rule)
    outcome = cli("add", "prod", "--case", "p1", "--to", "suites/new.yaml")
    assert (outcome.status, "no reference" in outcome.err) == (0, True)
    [case] = EvalSuite.from_file("suites/new.yaml")
    assert (case.reference, case.response, case.retrieved) == (None, None, None)
    assert (len(case.messages), case.evaluator_config, case.tags) == (3, rule, ("t",))
    assert Path("suites", case.all_images[0]).is_file()
    assert cli("validate", "suites/new.yaml").status == 0


def test_an_answer_that_a_log_repeats_is_not_copied():
    said = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Go away"}]
    rows = [
        {"id": "chat", "messages": said, "shown": "Go away", "response": "Go away"},
        {"id": "qa", "question": "Hello", "answer": "Go away", "response": "Go away"},
    ]
    scored("prod", rows, {"method": "regex", "pattern": "welcome"})
    with pytest.raises(InputError, match="very answer that failed"):
        add("prod", ["chat", "qa"], "s.yaml")
    add("prod", "chat", "s.yaml")
    add("prod", "qa", "s.yaml", reference="welcome")
    assert len(EvalSuite.from_file("s.yaml")) == 2
    assert "Go away" not in Path("s.yaml").read_text()


def test_a_taken_id_is_numbered_and_a_known_question_skipped(cli):
    failure(id="a")
    Path("s.yaml").write_text(FILES["flush.yaml"], "utf-8")
    words = "add", "prod", "--case", "a", "--to", "s.yaml", "--json"
    assert cli(*words, "--reference", "七天").json["renamed"] == {"a": "a-2"}
    assert cli(*words).json["skipped"] == {"a": "a-2"}
    assert [(c.id, c.reference) for c in EvalSuite.from_file("s.yaml")] == [
        ("a", "x"),
        ("a-2", "七天"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "fields", "reason"),
    [
        ("s.csv", b"prompt,reference\na,b\n", {"context": ["x"]}, "no column for: context"),
        ("s.csv", b"prompt,reference\na,b\n", {"prompt": "=1+1"}, "formula"),
        ("s.csv", "问题,答案\n今天天气怎么样,晴天\n".encode("gbk"), {"prompt": "\ud7ff"}, None),
        ("s.yaml", b"- prompt: |\n    no end", {}, "other cases would read differently"),
        ("s.yaml", b"cases: [", {}, "not valid YAML"),
        ("s.jsonl", b'{"prompt": "a", "response": "b"}\n', {}, "recorded answers"),
        ("s.xlsx", b"PK", {}, "can be added to"),
    ],
)
def test_what_is_not_safe_is_refused(name, content, fields, reason):
    failure(**fields)
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=reason or "has no"):
        add("prod", "p1", name, encoding=None if reason else "gbk")
    assert Path(name).read_bytes() == content


def test_an_interruption_loses_nothing(monkeypatch):
    failure()
    Path("s.yaml").write_text(FILES["flush.yaml"], "utf-8")

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        add("prod", "p1", "s.yaml")
    assert Path("s.yaml").read_text("utf-8") == FILES["flush.yaml"]
    assert not list(Path().glob(".*"))
