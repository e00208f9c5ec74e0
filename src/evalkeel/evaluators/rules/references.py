"""A reference is a text or number, a list (any one is right) or an object (matched by field)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evalkeel.base.errors import InputError
from evalkeel.base.text import as_text as value_as_text
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Flag
from evalkeel.core.score import Verdict
from evalkeel.evaluators.base import Rule
from evalkeel.evaluators.rules.structured.json_values import json_values
from evalkeel.reading.normalising import fold, normalize


def as_text(value: object) -> str:
    """A value as an answer would write it. A spreadsheet's 42.0 is 42."""
    if isinstance(value, str):
        return value
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return value_as_text(whole, compact=True).strip('"')


def leaves(reference: Any) -> Iterator[Any]:
    """Every single value in the reference; None stands for an empty list or object."""
    if isinstance(reference, dict | list | tuple):
        for part in (reference.values() if isinstance(reference, dict) else reference) or [None]:
            yield from leaves(part)
    else:
        yield reference


@dataclass(kw_only=True, eq=False)
class ReferenceRule(Rule):
    """Compares the answer with one text, and gains lists and objects of references by that."""

    def compare(self, case: EvalSample, text: str, reference: str) -> Verdict:
        raise NotImplementedError

    def check(self, case: EvalSample) -> None:
        if type(case.reference) is str and case.reference.strip():
            return
        if case.reference is None:
            raise InputError("it has no 'reference'. Add the expected answer.")
        if any(leaf is None or not as_text(leaf).strip() for leaf in leaves(case.reference)):
            raise InputError("its 'reference' is empty, or has an empty part. Fill it in.")

    def verdict(self, case: EvalSample, text: str) -> Verdict:
        return self._against(case, text, case.reference)

    def _against(self, case: EvalSample, text: str, reference: Any) -> Verdict:
        if isinstance(reference, str):
            return self.compare(case, text, reference)
        if isinstance(reference, dict):
            return self._by_field(case, text, reference)
        if isinstance(reference, float) and reference.is_integer():
            reference = [as_text(reference), str(reference)]
        if not isinstance(reference, list | tuple):
            return self.compare(case, text, as_text(reference))
        verdicts = []
        for one in reference:
            if (verdict := self._against(case, text, one)).score == 1 and not verdict.flags:
                return verdict
            verdicts.append(verdict)
        # A failure is sure only if it is so for every reference.
        return max(verdicts, key=lambda verdict: (verdict.score, Flag.UNSURE in verdict.flags))

    def _by_field(self, case: EvalSample, text: str, reference: dict[str, Any]) -> Verdict:
        given = _fields_in(text)
        labelled = any(normalize(str(name)) in given for name in reference)
        scores, doubts = {}, []
        for name, expected in reference.items():
            part = given.get(normalize(str(name)), "") if labelled else text
            verdict = self._against(case, part, expected)
            scores[str(name)] = verdict.score
            doubts += [f"{name}: {verdict.detail['unsure']}"] if "unsure" in verdict.detail else []
        mean, detail = sum(scores.values()) / len(scores), {"rule": "by field", "fields": scores}
        if doubts:
            return Verdict(mean, text.strip(), {**detail, "unsure": doubts[0]}, (Flag.UNSURE,))
        return Verdict(mean, text.strip(), detail)


def _fields_in(text: str) -> dict[str, str]:
    """The fields of the answer's last JSON object, or else its lines of the form `name: value`."""
    if objects := [value for value, _ in json_values(text) if isinstance(value, dict)]:
        return {normalize(name): as_text(value) for name, value in objects[-1].items()}
    lines = (line.partition(":") for line in fold(text).replace("**", "").splitlines())
    return {normalize(name.strip("-* ")): value.strip() for name, colon, value in lines if colon}
