import json
import random

import pytest

from evalkeel.base.errors import InputError
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Flag
from evalkeel.evaluators.base import EvaluatorError
from evalkeel.evaluators.rules.json import Json
from evalkeel.evaluators.rules.structured.json_values import json_values

PERSON = {"name": "李雷", "age": 1, "home": {"city": "Oslo"}, "tags": ["a", "b"]}


@pytest.mark.parametrize(
    "answer",
    [
        '{"a": 1}',
        '```json\n{"a": 1.0, "b": 2}\n```',
        'On [0, 1), for {name}, it is {"a": 1} [2].',
        'It is:\n```json\n{"a": 1}\n```\nYou could add {"b": 2}.',
        '```json\n{"a": 1}\n```\nUse it so:\n```python\n[x for x in y]\n```',
        '{"a": 1}\nEmpty objects such as {} are left out.',
        'Draft: {"a": 2}\nFixed: {"a": 1}',
        '结果如下：{"note": "} ] \\" {", "a": 1}。',
    ],
)
def test_json_is_found_among_prose(answer):
    assert Json().score(answer, {"a": 1}) == 1
    assert Json(strict=True).score(answer, {"a": 1}) == (answer == '{"a": 1}')


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "42",
        "As shown in [1], no.",
        '{"a": 1,}',
        '```json\n{"a": 1}\n```\nFixed:\n```json\n{"a": 2,}\n```',
        "{'a': [1, 2]}",
        '{"a": NaN}',
        '{"outer": {"a": 1}, "cut": "of',
        pytest.param("[" * 5000 + "]" * 5000, id="deep"),
    ],
)
def test_broken_json_is_no_answer(answer):
    verdict = Json().verdict(EvalSample(), answer)
    assert (verdict.score, verdict.flags) == (0, (Flag.NO_ANSWER,))


@pytest.mark.parametrize(
    ("change", "wrong"),
    [
        ({"home": {"city": "OSLO"}}, []),
        ({"age": "1"}, ["age"]),
        ({"age": True}, ["age"]),
        ({"home": {"city": "Bergen"}}, ["home.city"]),
        ({"tags": "a"}, ["tags"]),
        ({"tags": ["b", "a"]}, ["tags"]),
    ],
)
def test_the_score_is_the_share_of_right_fields(change, wrong):
    verdict = Json().verdict(EvalSample(reference=PERSON), json.dumps(PERSON | change))
    assert [path for path, right in verdict.detail["fields"].items() if not right] == wrong
    assert verdict.score == 1 - len(wrong) / 4


def test_shapes_of_reference():
    assert Json().score('{"a": 2}', [{"a": 1}, {"a": 2}]) == 1
    assert Json().score("[1, 2]", [1, 2]) == 1
    assert Json().score('{"a": 1}', '{"a": 1}') == 1
    assert Json().score("{}", {"a": None}) == 0
    assert Json(schema={"type": "object"}).score("{}", "Words for a judge.") == 1
    assert Json(allow_extra=False).score('{"a": 1, "b": 2}', {"a": 1}) == 0.5
    with pytest.raises(InputError, match="not valid JSON"):
        Json().score("{}", "{'a': 1}")


def test_a_schema_fault_is_named():
    schema = {"properties": {"n": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "integer"}}}
    verdict = Json(schema=schema).verdict(EvalSample(), '{"n": "x"}')
    assert verdict.score == 0
    assert verdict.detail["faults"][0].startswith("n: ")
    assert Json(schema=schema).score('{"n": 3}', None) == 1


def test_a_schema_reads_neither_a_server_nor_a_file(server, project):
    (project / "other.json").write_text("{}")
    for address in (f"{server.url}/other.json", (project / "other.json").as_uri()):
        with pytest.raises(InputError, match="nothing is fetched"):
            Json(schema={"$ref": address})
    assert not server.calls


def test_a_schemas_patterns_cannot_hang():
    answer = json.dumps("a" * 80 + "!")
    assert Json(schema={"pattern": "^(a|aa)+$"}).score(answer, None) == 0
    assert Json(schema={"pattern": "^(?=a)a+!"}).score(answer, None) == 1
    assert Json(schema={"pattern": "^(?!a)"}).score(answer, None) == 0
    with pytest.raises(EvaluatorError, match="timed out"):
        Json(schema={"not": {"pattern": "^(?=a)(a|aa)+$"}}).score(answer, None)


def test_any_object_is_read_back_from_prose():
    rng = random.Random(4)

    def value(depth):
        text = "".join(rng.choices('{}[]"\\\n中a ,`', k=4))
        if not depth:
            return rng.choice([text, 1.5, None, True])
        return rng.choice([[value(depth - 1)], {text: value(depth - 1)}])

    for _ in range(500):
        written = {"v": value(rng.randint(0, 4))}
        text = f"Here: {json.dumps(written, indent=rng.choice([None, 1]))} Done."
        assert [found for found, _ in json_values(text)] == [written]
