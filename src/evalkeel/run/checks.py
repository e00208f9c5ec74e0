"""Everything about the cases that can be found wrong before the first model call."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from evalkeel.base.errors import InputError
from evalkeel.evaluators.scoring import Scoring
from evalkeel.run.answers import Answers
from evalkeel.suite.store import list_faults
from evalkeel.suite.suite import EvalSuite

_HASH_RANGE = 1 << 64


class CheckedCases(NamedTuple):
    suite_hash: str
    evaluator_hash: str
    methods: dict[str, int]


def check_cases(
    suite: EvalSuite,
    scoring: Scoring,
    answers: Answers | None = None,
    variables: Collection[str] = (),
) -> CheckedCases:
    """Raise one `InputError` with every fault. The hashes are sums, so order does not count."""
    if not len(suite):
        raise InputError(f"{suite.path or suite.name} has no cases.")
    places: dict[str, list[int]] = {}
    methods: Counter[str] = Counter()
    suite_sum = evaluator_sum = 0
    for index, case in enumerate(suite):
        faults: list[str] = []
        try:
            if answers:
                answers.check(case)
        except InputError as error:
            faults += error.faults
        try:
            scorer = scoring.scorer(case)
            scorer.evaluator.check(case)
        except InputError as error:
            faults += error.faults
        else:
            case_hash = int(case.content_hash(variables), 16)
            suite_sum += case_hash
            evaluator_sum += int(scorer.hash_for(case), 16)
            methods[scorer.name] += 1
        for fault in faults:
            places.setdefault(fault, []).append(index)
    if places:
        raise InputError(*list_faults(places, suite.where))
    suite_hash, evaluator_hash = (f"{n % _HASH_RANGE:016x}" for n in (suite_sum, evaluator_sum))
    return CheckedCases(suite_hash, evaluator_hash, dict(methods.most_common()))
