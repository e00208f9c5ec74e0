from math import log2

import pytest

from evalkeel.base.errors import InputError

GRADED = {"a": 3, "b": 1, "c": 2, "x": 0}
REFUND = "Refunds reach your card within five days."


@pytest.mark.parametrize(
    ("options", "expected", "passed"),
    [
        ({}, 2 / 3, False),
        ({"k": 2}, 1 / 3, False),
        ({"min_grade": 3}, 1, True),
        ({"measure": "hit", "k": 1}, 0, False),
        ({"measure": "hit", "k": 2}, 1, True),
        ({"measure": "precision"}, 2 / 4, True),
        ({"measure": "precision", "k": 10}, 2 / 10, False),
        ({"measure": "mrr"}, 1 / 2, True),
        ({"measure": "mrr", "min_grade": 2}, 1 / 4, False),
        ({"measure": "ndcg", "k": 2}, (1 / log2(3)) / (3 + 2 / log2(3)), False),
        ({"measure": "ndcg"}, (1 / log2(3) + 3 / log2(5)) / (3 + 2 / log2(3) + 1 / 2), False),
        ({"pass_mark": 0.6}, 2 / 3, True),
    ],
)
def test_measures(scored, options, expected, passed):
    row = scored({"method": "retrieval", **options}, relevant=GRADED, retrieved=[*"xbya"])
    assert (row.score, row.passed) == (pytest.approx(expected), passed)


def test_missing_names_what_is_past_the_cut_too(scored):
    row = scored({"method": "retrieval", "k": 2}, relevant=GRADED, retrieved=[*"xbya"])
    assert row.detail == {"missing": ["a", "c"], "ranks": {"b": 2}}


@pytest.mark.parametrize("measure", ["recall", "precision", "ndcg"])
def test_chunks_of_a_document_count_once(scored, measure):
    chunks = [{"id": 7, "text": "one"}, {"id": "7", "text": "two"}, {"id": 8.0}]
    options = {"method": "retrieval", "measure": measure, "k": 2}
    assert scored(options, relevant=[7, 8], retrieved=chunks).score == 1


@pytest.mark.parametrize("scores", [(1, 1, 1), (0.1, 0.2, 0.3)])
def test_the_order_is_the_applications_own(scored, scores):
    found = [{"id": name, "score": score} for name, score in zip("abc", scores, strict=True)]
    assert (
        scored({"method": "retrieval", "measure": "mrr"}, relevant="a", retrieved=found).score == 1
    )


@pytest.mark.parametrize("field", ["relevant", "context"])
@pytest.mark.parametrize(
    ("wanted", "passage", "expected"),
    [
        (REFUND, f"Our policy.\n{REFUND.upper()}", 1),
        (REFUND, "reach your  card within five", 1),
        (REFUND, "card", 0),
        (REFUND, "", 0),
        (REFUND, "Parcels reach your door within five days.", 0),
        ("退款会在五个工作日内到账。", "须知：退款会在 五个工作日内到账。", 1),
        ("退款会在五个工作日内到账。", "发票会在五个工作日内寄出。", 0),
    ],
)
def test_texts_without_ids(scored, field, wanted, passage, expected):
    assert scored("retrieval", retrieved=[passage], **{field: [wanted]}).score == expected


@pytest.mark.parametrize("measure", ["recall", "precision", "hit", "mrr", "ndcg"])
def test_finding_nothing_scores_zero(scored, measure):
    row = scored({"method": "retrieval", "measure": measure}, relevant=["a"], retrieved=[])
    assert (row.score, row.detail["missing"]) == (0, ["a"])
    assert "nothing_retrieved" in row.flags


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"relevant": ["a"], "response": "Yes."}, "came without 'retrieved'"),
        ({"relevant": ["a"], "retrieved": [REFUND]}, "came without any"),
        ({"context": [REFUND], "retrieved": [{"id": "a"}]}, "came without texts"),
    ],
)
def test_what_cannot_be_compared_is_no_zero(scored, fields, said):
    row = scored("retrieval", **fields)
    assert (row.status, row.score) == ("evaluator_error", None)
    assert said in row.error


@pytest.mark.parametrize("relevant", [None, [], {"a": 0}, {"a": 1}, {"a": "high"}, True, [["a"]]])
def test_a_case_with_nothing_to_find_is_refused(scored, relevant):
    with pytest.raises(InputError, match="'relevant'"):
        scored({"method": "retrieval", "min_grade": 2}, relevant=relevant, retrieved=["a"])
