import asyncio

import pytest

from evalkeel.base.errors import InputError
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion
from evalkeel.evaluators.base import EvaluatorError
from evalkeel.evaluators.state import State

SHOP = {"orders": {"A.1": {"status": "已退款", "total": 20}}, "refunds": {"A.1": 20}, "open": []}


def grade(reference, state, **options):
    evaluator, case = State(**options), EvalSample(reference=reference)
    evaluator.check(case)
    return asyncio.run(evaluator.evaluate(case, Completion('{"open": []}', state=state)))


@pytest.mark.parametrize(
    ("reference", "options", "score", "reason"),
    [
        ({"orders": {"A.1": {"status": "已退款"}}, "open": []}, {}, 1, None),
        ('{"refunds": {"A.1": 20.0}}', {}, 1, None),
        ([{"open": [1]}, {"open": []}], {}, 1, None),
        ([{"name": "refund"}], {"fields": {"open": []}}, 1, None),
        ({"orders": {"A.1": {"total": 30}}, "open": []}, {}, 0.5, "orders.A.1.total is 20, not 30"),
        ({"refunds": {}}, {}, 0, 'refunds is {"A.1": 20}, not {}'),
        ({"credit": None}, {}, 0, "credit is missing, and should be null"),
        (SHOP | {"refunds": {"B": 1}}, {"allow_extra": False}, 0.6, "A.1 should not be there"),
    ],
)
def test_the_expected_fields_are_compared_with_the_state(reference, options, score, reason):
    verdict = grade(reference, SHOP, **options)
    assert verdict.score == score
    assert reason in verdict.detail["reason"] if reason else "reason" not in verdict.detail


def test_a_wrong_item_of_a_list_is_named():
    expected = {"lines": [{"sku": "a"}, {"sku": "b", "sizes": [1, 2]}]}
    given = {"lines": [{"sku": "a", "new": True}, {"sku": "b", "sizes": [1, 3]}]}
    assert grade(expected, given).detail["reason"] == "lines[1].sizes[1] is 3, not 2"


def test_a_missing_state_is_an_error_but_an_empty_one_is_scored():
    with pytest.raises(EvaluatorError, match="no 'state'"):
        grade({"open": []}, None)
    assert grade({"open": []}, {}).score == 0


@pytest.mark.parametrize("reference", [None, "refunded", '{"open": '])
def test_a_case_needs_a_state_to_expect(reference):
    with pytest.raises(InputError, match="no state to expect"):
        grade(reference, SHOP)
