"""A rule that `auto` picked, with a judge for the answers that the rule is unsure of."""

from collections.abc import Sequence

from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion, Flag
from evalkeel.core.score import SETTLED_BY, Verdict
from evalkeel.evaluators.base import Evaluator, EvaluatorError
from evalkeel.evaluators.scorer import Scorer
from evalkeel.runners.client.client import ModelClient

JUDGE = "llm_judge"
MAY_BE_UNSURE = frozenset({"short_answer", "numeric", "math", "choice", "boolean", "date"})
"""The rules that read an answer out of free text. A judge is no part of the others' hashes."""


class RuleThenJudge(Evaluator):
    """The judge's verdict counts as 1 or 0, so that it is on the rule's scale."""

    def __init__(self, rule: Scorer, judge: Scorer) -> None:
        self.rule, self._judge = rule, judge
        self.pass_mark = rule.evaluator.pass_mark

    def check(self, case: EvalSample) -> None:
        self.rule.evaluator.check(case)

    def paid_calls(self) -> Sequence[ModelClient]:
        return self._judge.evaluator.paid_calls()

    async def calls_needed(self, case: EvalSample, answer: Completion) -> Sequence[ModelClient]:
        try:
            guess = await self.rule.verdict(case, answer)
        except EvaluatorError:
            return ()
        return self.paid_calls() if Flag.UNSURE in guess.flags else ()

    async def evaluate(self, case: EvalSample, answer: Completion) -> Verdict:
        guess = await self.rule.verdict(case, answer)
        if Flag.UNSURE not in guess.flags:
            return guess
        detail = guess.detail | {"rule_passed": self.rule.passes(guess.score)}
        try:
            judged = await self._judge.verdict(case, answer)
        except EvaluatorError as error:
            raise EvaluatorError(str(error), detail | error.detail, error.usage) from None
        passed = self._judge.passes(judged.score)
        detail[SETTLED_BY] = ", ".join(judge.spec.label for judge in self.paid_calls())
        # An answer that the judge passed was there, though the rule did not find it.
        kept = (flag for flag in guess.flags if not (passed and flag == Flag.NO_ANSWER))
        flags = tuple(dict.fromkeys((*kept, *judged.flags)))
        return Verdict(float(passed), guess.extracted, detail | judged.detail, flags, judged.usage)
