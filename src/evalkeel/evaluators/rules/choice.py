"""The answer selects the options that the key names."""

from dataclasses import dataclass

from evalkeel.evaluators.base import Rule, Verdict
from evalkeel.evaluators.extraction.found import no_answer, read_references
from evalkeel.evaluators.extraction.keys import Key, read_key
from evalkeel.evaluators.extraction.options import Options, options_in, options_of
from evalkeel.evaluators.extraction.selections import extract_selection, extract_sequence
from evalkeel.suite.case import EvalSample

_WANTED = (
    'the letter of one of the options ("C"), several letters ("AC") or the text of an option; '
    "a position such as 0 or 1 could mean either of two options"
)


@dataclass(kw_only=True, eq=False)
class Choice(Rule):
    def check(self, case: EvalSample) -> None:
        _keys(case, _options(case))

    def verdict(self, case: EvalSample, text: str) -> Verdict:
        options = _options(case)
        keys = _keys(case, options)
        if keys[0].ordered:
            found = extract_sequence(text, options, len(keys[0].letters))
        else:
            found = extract_selection(text, case.question, options)
        if found is None:
            return no_answer()
        return found.verdict(any(found.value == key.letters for key in keys))


def _options(case: EvalSample) -> Options:
    return options_of(case.choices) if case.choices else options_in(case.question)


def _keys(case: EvalSample, options: Options) -> list[Key]:
    return read_references(case, lambda written: read_key(written, options), _WANTED)
