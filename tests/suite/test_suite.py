import pickle
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalkeel import EvalDataset, EvalSample, EvalSuite, InputError, Prompt
from evalkeel.suite.prompt import Example

ROWS = [
    {"id": "a", "prompt": "首都？", "category": "qa", "difficulty": "easy", "tags": ["zh"]},
    {"id": "b", "prompt": "Sum?", "category": "qa-hard", "tags": ["en"]},
    {"id": "c", "prompt": "Why?", "category": "qa", "tags": ["en", "long"]},
]


def ids(suite):
    return "".join(case.id for case in suite)


def test_filters_and_slices():
    suite = EvalSuite(ROWS)
    assert ids(suite.filter(category="qa-hard")) == "b"
    assert ids(suite.filter(tag=["zh", "long"])) == "ac"
    assert ids(suite.filter(category="qa", difficulty=["medium", "hard"])) == "c"
    assert ids(suite.filter(tag="en", limit=1)) == "b"
    assert (ids(suite[1:][::-1]), suite[-1].id) == ("cb", "c")
    assert suite.filter(tag="en").where(1) == "suite, case 3 (id 'c')"
    assert suite[:2].filters and not suite.filters


def test_a_suite_can_go_to_another_process():
    assert ids(pickle.loads(pickle.dumps(EvalSuite(ROWS)[1:]))) == "bc"


def test_a_mistyped_filter_names_what_exists():
    with pytest.raises(InputError, match=r"category 'qq'\. It has: qa, qa-hard"):
        EvalSuite(ROWS).filter(category=["qa", "qq"])


@pytest.mark.parametrize("name", ["s.json", "s.yaml", "s.json.gz"])
def test_a_written_suite_reads_back_whole(name):
    prompt = Prompt(system="简短。", examples=(Example(prompt="一", answer="1"),))
    about = {"name": "核心", "version": "1.10", "description": "说明", "prompt": prompt}
    suite = EvalSuite(ROWS, evaluator_config="f1", **about)
    suite.to_file(name)
    again = EvalSuite.from_file(name, strict=True)
    assert list(again) == list(suite)
    assert {key: getattr(again, key) for key in about} == about
    assert again.evaluator_config == {"method": "f1"}
    assert name.endswith(".gz") or "首都？" in Path(name).read_text("utf-8")


def test_jsonl_keeps_the_scoring_and_refuses_to_lose_a_prompt():
    EvalSuite(ROWS, evaluator_config="f1").to_file("s.jsonl")
    assert EvalSuite.from_file("s.jsonl")[0].evaluator_config == {"method": "f1"}
    with pytest.raises(InputError, match="no place for the suite's prompt"):
        EvalSuite(ROWS, prompt=Prompt(system="x")).to_file("s.jsonl")
    assert len(EvalSuite.from_file("s.jsonl")) == 3


TEXTS = st.text() | st.sampled_from(["no", "1e3", "001", "~", "tRue", "<<", "a\n b\n", "\x85"])
VALUES = st.recursive(
    TEXTS | st.booleans() | st.integers(-(10**18), 10**18) | st.floats(-1e30, 1e30),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=5,
)


@pytest.mark.parametrize("name", ["s.json", "s.jsonl", "s.yaml"])
@settings(derandomize=True, deadline=None, max_examples=80, database=None)
@given(text=TEXTS, value=VALUES)
def test_any_case_round_trips(name, text, value):
    case = EvalSample(id="a", prompt=f"?{text}", reference=[value], metadata={text: value})
    EvalSuite([case]).to_file(name)
    assert list(EvalSuite.from_file(name)) == [case]


class Listed(EvalDataset):
    required_fields = ("source",)

    def __init__(self, *items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.items[index]


def test_a_dataset_of_dicts_and_cases():
    suite = EvalSuite.from_dataset(
        Listed(
            {"prompt": "a", "reference": np.int64(3), "source": date(2024, 1, 31)},
            EvalSample(prompt="b", expected_output="4", metadata={"source": "x"}),
        )
    )
    assert [(case.reference, case.metadata["source"]) for case in suite] == [
        (3, "2024-01-31"),
        ("4", "x"),
    ]


def test_a_dataset_lists_its_faults():
    with pytest.raises(InputError) as caught:
        EvalSuite.from_dataset(Listed({"prompt": "a"}, {"prompt": "b", "source": object()}))
    first, second = caught.value.faults
    assert first.startswith("Listed, case 1: add 'source'")
    assert second.startswith("Listed, case 2: it cannot be stored as JSON")
