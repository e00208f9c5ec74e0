import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalkeel.evaluators.retrieval.markers import cited_statements

NO_JUDGE = {"method": "citations", "support": False}
FOUND = [{"id": "faq-1", "text": "Red it is."}, {"id": "faq-2", "text": "Blue it is."}]
IDS = ("faq-1", "退款政策", "doc2", "https://a.example/x")


def findings(*supported):
    entries = [{"number": n, "reason": "r", "supported": s} for n, s in enumerate(supported, 1)]
    return json.dumps({"citations": entries})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Red [1]. Blue [2][3].", {"Red [1].": "1", "Blue [2][3].": "2 3"}),
        ("Red. [1] Blue.[2-4]", {"Red.": "1", "Blue.": "2 3 4"}),
        ("[1] Red.\n[2, 3] Blue.", {"Red.": "1", "Blue.": "2 3"}),
        ("Dr. Li paid 3.5 yuan [1, p. 4].", {"Dr. Li paid 3.5 yuan [1, p. 4].": "1"}),
        ("红。【1】蓝［2］。绿【来源3、4】", {"红。": "1", "蓝［2］。": "2", "绿": "3 4"}),
        ("Red (Sources: 1, 3)", {"Red": "1 3"}),
        ("Red[citation:2]", {"Red": "2"}),
        ("Red.¹ Blue<sup>2</sup>", {"Red.": "1", "Blue": "2"}),
        ("Red [^1]\n\n[^1]: The handbook", {"Red": "1"}),
        ("According to passage 2, red.", {"According to passage 2, red.": "2"}),
        ("根据文档2，是红的。", {"根据文档2，是红的。": "2"}),
        (
            "Red [faq-1]\nBlue (FAQ-9)\nGreen [manual]",
            {"Red": "faq-1", "Blue": "FAQ-9", "Green": "manual"},
        ),
        ("Red [Doc 2]\nBlue [doc1]", {"Red": "doc2", "Blue": "doc1"}),
        ("红（来源：《退款政策》）", {"红": "退款政策"}),
        ("Red [here](https://a.example/x)", {"Red": "https://a.example/x"}),
        ("Red. Blue.\n\nSources:\n- [1] x\n- [2] y", {"Red. Blue.": "1 2"}),
        ("Red [1]\n\nReferences:\n[1] x\n[2] y", {"Red": "1"}),
        ("Red.\nSource: faq-1", {"Red.": "faq-1"}),
        ("红。\n来源：文档1、文档2", {"红。": "1 2"}),
        ("Use `a[1]` on [0, 1] in 5 m² [sic] (context matters) (2) times.", {}),
        ("Send the document 30 days early. 提交资料3天后到账。", {}),
    ],
)
def test_styles(text, expected):
    statements = cited_statements(text, IDS)
    assert {text[start:end]: " ".join(names) for start, end, names in statements} == expected


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.sampled_from([*"[]()【】1,-.。\n `†¹①a红", "Source:", "来源", "faq-1"])).map(
        "".join
    )
)
def test_any_text_gives_sentences_inside_it(text):
    for start, end, names in cited_statements(text, IDS):
        assert 0 <= start < end <= len(text)
        assert names


@pytest.mark.parametrize(
    ("response", "retrieved", "invented"),
    [
        ("Red [faq-1]. Blue [2].", FOUND, []),
        ("Red [faq-1]. Blue [faq-3].", FOUND, ["faq-3"]),
        ("Red [1]. Blue [3].", FOUND, ["3"]),
        ("Red [1]. Blue [2].", [{"id": 31}, {"id": 47}], []),
        ("Red [47]. Blue [2].", [{"id": 31}, {"id": 47}], ["2"]),
        ("Red [1]. Blue [2].", [], ["1", "2"]),
    ],
)
def test_a_cited_passage_must_have_been_retrieved(scored, response, retrieved, invented):
    row = scored(NO_JUDGE, response=response, retrieved=retrieved)
    assert (row.score, row.detail["not_retrieved"]) == (1 - len(invented) / 2, invented)


def test_one_call_checks_each_citation_against_its_own_passage(scored, judge):
    judge.replies = [findings(True, False)]
    unused = {"id": "faq-3", "text": "Never cited."}
    response = "Red [faq-1]. Pink [faq-2]. Grey [faq-9]."
    row = scored("citations", judge, response=response, retrieved=[*FOUND, unused])
    (prompt,) = judge.prompts
    assert "cites: source_2\nsentence: Pink [faq-2]." in prompt
    assert "Never cited." not in prompt
    assert row.score == pytest.approx(1 / 3)
    assert row.detail["unsupported"] == ["Pink [faq-2].", "Grey [faq-9]."]
    assert [response[a:b] for a, b in row.detail["spans"]] == row.detail["unsupported"]


def test_a_citation_that_the_judge_skips_is_no_pass(scored, judge):
    judge.replies = [findings(True)]
    row = scored("citations", judge, response="Red and blue [1][2].", retrieved=FOUND)
    assert row.status == "evaluator_error"
    assert "cites: source_1\nalso: source_2" in judge.prompts[0]


def test_a_bare_model_cites_its_context(scored, judge):
    judge.replies = [findings(True)]
    assert scored("citations", judge, response="红的【2】。", context=["蓝", "红"]).passed


def test_citing_nothing_fails_and_unknown_passages_are_an_error(scored, judge):
    assert scored("citations", judge, response="Red.", retrieved=FOUND).score == 0
    assert "without 'retrieved'" in scored("citations", judge, response="Red [1].").error
    assert "no 'text'" in scored("citations", judge, response="Red [1].", retrieved=[5]).error
    assert not judge.prompts
