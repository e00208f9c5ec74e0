"""The answer selects the options that the key names."""

from dataclasses import dataclass
from typing import Literal

from evalkeel.core.case import EvalSample
from evalkeel.core.score import Verdict
from evalkeel.evaluators.base import Rule
from evalkeel.evaluators.extraction.keys import Key, read_key
from evalkeel.evaluators.extraction.options import Options, options_in, options_of
from evalkeel.evaluators.extraction.selections import extract_selection
from evalkeel.evaluators.extraction.sequences import extract_sequence
from evalkeel.reading.found import no_answer, read_references

_WANTED = (
    'the letter of one of the options ("C"), several letters ("AC") or the text of an option '
    "(if the key is a position, set the option count_from of choice to 0 or 1)"
)


@dataclass(kw_only=True, eq=False)
class Choice(Rule):
    count_from: Literal[0, 1] | None = None
    """If set, a number as the key is a position, and this one means the first option."""

    def check(self, case: EvalSample) -> None:
        self._keys(case, _options(case))

    def verdict(self, case: EvalSample, text: str) -> Verdict:
        options = _options(case)
        keys = self._keys(case, options)
        if keys[0].ordered:
            found = extract_sequence(text, options, len(keys[0].letters))
        else:
            found = extract_selection(text, case.question, options)
        if found is None:
            return no_answer()
        return found.verdict(any(found.value == key.letters for key in keys))

    def _keys(self, case: EvalSample, options: Options) -> list[Key]:
        return read_references(case, lambda key: read_key(key, options, self.count_from), _WANTED)


def _options(case: EvalSample) -> Options:
    return options_of(case.choices) if case.choices else options_in(case.question)
