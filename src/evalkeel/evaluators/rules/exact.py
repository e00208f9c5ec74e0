"""The whole answer is the reference."""

from dataclasses import dataclass

from evalkeel.core.case import EvalSample
from evalkeel.core.score import Verdict
from evalkeel.evaluators.rules.references import ReferenceRule
from evalkeel.reading.normalising import normalize

_SHOWN = 200


@dataclass(kw_only=True, eq=False)
class Exact(ReferenceRule):
    normalize: bool = True
    """False compares character for character, with case and white space."""
    case_sensitive: bool = False

    def compare(self, case: EvalSample, text: str, reference: str) -> Verdict:
        if text == reference:
            return Verdict(1.0, text[:_SHOWN], {"rule": "identical"})
        if not self.normalize:
            return Verdict(0.0, text[:_SHOWN], {"rule": "identical"})
        given = normalize(text, self.case_sensitive)
        same = given == normalize(reference, self.case_sensitive)
        return Verdict(float(same), given[:_SHOWN], {"rule": "normalized"})
