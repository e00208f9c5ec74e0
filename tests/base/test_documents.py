import gzip
from pathlib import Path

import pytest

from evalkeel import InputError
from evalkeel.base.documents import read_document, read_text
from evalkeel.base.lines import LineFile


def read(text, name="a.yaml"):
    Path(name).write_text(text, "utf-8")
    return read_document(Path(name))


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("3", 3),
        ("10_000", 10000),
        ("0.70", 0.7),
        ("1e-3", 0.001),
        (".5", 0.5),
        ("True", True),
        ("no", False),
        ("~", None),
        ("001", "001"),
        ("12:30", "12:30"),
        ("2024-01-31", "2024-01-31"),
        (".nan", ".nan"),
        ("1e999", "1e999"),
        ("'3'", "3"),
        ("!!str 3", "3"),
    ],
)
def test_yaml_gives_only_json_values(written, value):
    found = read(f"key: {written}")["key"]
    assert (found, type(found)) == (value, type(value))


def test_versions_and_keys_stay_as_written():
    assert read("model_version: 1.10\non: 1\n5: a") == {"model_version": "1.10", "on": 1, "5": "a"}


def test_a_mapping_wins_over_what_it_merges():
    document = read("base: &b {x: 1, y: 2}\nown: {y: 3, <<: *b}")
    assert document["own"] == {"x": 1, "y": 3}


ALIAS_BOMB = "k0: &k0 [a, a]\n" + "".join(
    f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]\n" for n in range(1, 15)
)
ALIAS_CHAIN = "k0: &k0 [a]\n" + "".join(f"k{n}: &k{n} [*k{n - 1}]\n" for n in range(1, 1500))
REFUSED = {
    "line 3: the key 'a' appears twice": "a: 1\nb: 2\na: 3",
    "not valid YAML on line 2": "a: 1\n\tb: 2",
    "tag .* is not read": "a: !!python/name:os.getcwd",
    "a key must be text": "a: {{ prompt }}",
    "second document": "a: 1\n---\nb: 2",
    "define '&a' before": "a: &a [*a]",
    "aliases expand past": ALIAS_BOMB,
    "64 levels": ALIAS_CHAIN,
    "line 1: it is nested": "[" * 70 + "]" * 70,
    "nest": "[" * 100_000,
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_yaml_is_refused_with_its_cause(message):
    with pytest.raises(InputError, match=rf"a\.yaml: .*{message}"):
        read(REFUSED[message])


@pytest.mark.parametrize("depth", [100, 100_000])
def test_deep_json_is_refused(depth):
    with pytest.raises(InputError, match="64 levels"):
        read("[" * depth + "]" * depth, "a.json")


def test_bad_json_is_placed():
    with pytest.raises(InputError, match=r"line 3 \(trailing comma"):
        read('{\n"a": 1,\n}', "a.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
@pytest.mark.parametrize("text", ["面积 5m²\n", "是否", "很好😀，臺北 ok\n" * 90_000], ids=len)
def test_text_is_the_same_in_each_encoding(text, encoding):
    Path("a.txt").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_text(Path("a.txt")) == text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Who wrote Les Misérables?"),
        ("cp1252", "What’s the price in €?"),
        ("cp1252", "It boils at 100°C"),
        ("cp1252", "plain words, " * 1000 + "Zürich"),
        ("gb18030", "李白"),
        ("gb18030", "A或B"),
        ("gb18030", "臺灣最高的山是哪一座"),
        ("big5", "臺灣最高的山是哪一座"),
        ("cp950", "約翰‧藍儂的唱片賣 20€ 嗎？"),
        ("shift_jis", "日本の首都はどこですか"),
        ("euc_kr", "한국의 수도는 어디입니까"),
        ("cp1251", "Какая столица России?"),
        ("gb18030", "plain words\n" * 200_000 + "中国的首都是哪里？"),
        ("utf-8", "好\x1b[0m ¶¶¶ Ã©"),
    ],
    ids=lambda value: value[-12:],
)
def test_encodings_that_could_pass_for_each_other_are_told_apart(encoding, text):
    Path("a.txt").write_bytes(f"prompt\n{text}\n".encode(encoding))
    assert read_text(Path("a.txt")) == f"prompt\n{text}\n"


def test_damaged_utf8_is_refused():
    Path("a.txt").write_bytes("中国的首都是哪里？".encode()[:-1] + b",x\n")
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read_text(Path("a.txt"))


def test_a_json_key_may_not_appear_twice():
    assert read('{"a": "\\u003a", "b": {"a": 2}}', "a.json") == {"a": ":", "b": {"a": 2}}
    with pytest.raises(InputError, match="'c' appears twice"):
        read('{"a": [{"c": 1, "c": 2}]}', "a.json")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (gzip.compress(b"a" * (40 << 20)), "250 times"),
        (gzip.compress(b"a: 1")[:-9], "cut short"),
        (b"a: 1", "not gzip"),
        (gzip.compress(b"\xff\x00\xff"), "--encoding"),
    ],
    ids=["bomb", "cut", "plain", "binary"],
)
def test_bad_gzip_is_refused(data, message):
    Path("a.yaml.gz").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_document(Path("a.yaml.gz"))


def test_lines_come_back_in_order_and_by_number():
    lines = [b"x" * (n * 7919 % 100_000) + b"\n" for n in range(300)]
    kept = LineFile.spool(lines)
    assert list(kept) == lines
    assert [kept[299], kept[0]] == [lines[299], lines[0]]


@pytest.mark.parametrize(
    ("text", "shown"),
    [("a:\xa01\nb: 2\n", r"'\xa0'"), ("a:\n\tb: 2\n", r"'\t'"), ("名称：一\nb: 2\n", "'：'")],
)
def test_a_look_alike_of_a_space_or_colon_is_named(text, shown):
    with pytest.raises(InputError) as caught:
        read(text, "a.yaml")
    assert f"in place of {shown}" in str(caught.value)


@pytest.mark.parametrize("rows", [1, 60, 5000])
@pytest.mark.parametrize("values", ["对", "对错", "是否"])
def test_a_few_chinese_characters_among_much_ascii_are_read(values, rows):
    text = "id,标注\n" + "".join(f"case-{n},{values[n % len(values)]}\n" for n in range(rows))
    Path("labels.csv").write_bytes(text.encode("gb18030"))
    assert read_text(Path("labels.csv")) == text
