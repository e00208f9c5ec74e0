"""The answer selects the options that the key names."""

import re
from dataclasses import dataclass
from typing import ClassVar, Literal

from evalkeel.base.language import simplified
from evalkeel.core.case import EvalSample
from evalkeel.core.score import Verdict
from evalkeel.evaluators.base import Rule
from evalkeel.reading.choices import Choices, read_sequence
from evalkeel.reading.found import Outcome, no_answer, read_references
from evalkeel.reading.keys import Key, read_key
from evalkeel.reading.options import Options, options_in, options_of

_WANTED = (
    'the letter of one of the options ("C"), several letters ("AC") or the text of an option '
    "(if the key is a position, set the option count_from of choice to 0 or 1)"
)
_ASKS_FOR_SEVERAL = re.compile(
    r"多选|多项|不定项|哪些|哪几|[的确]有[ (（:：]|all that"
    r"|(?:select|choose|pick) (?:all|two|three)"
    r"|one or more|multi-?(?:ple )?select|\bwhich (?:\w+ ){0,4}are\b",
    re.IGNORECASE,
)


@dataclass(kw_only=True, eq=False)
class Choice(Rule):
    count_from: Literal[0, 1] | None = None
    """If set, a number as the key is a position, and this one means the first option."""
    revision: ClassVar[int] = 2

    def check(self, case: EvalSample) -> None:
        self._keys(case, _options(case))

    def verdict(self, case: EvalSample, text: str) -> Verdict:
        options = _options(case)
        keys = self._keys(case, options)
        if keys[0].ordered:
            found = read_sequence(text, options, len(keys[0].letters))
            return (
                found.verdict(any(found.value == k.letters for k in keys)) if found else no_answer()
            )
        wanted = {key.letters for key in keys}
        together = "".join(sorted(wanted))

        def check(letters: str, written: str) -> Outcome:
            is_all = len(wanted) > 1 and letters == together
            return letters in wanted, "the listed keys may be wanted together" * is_all

        return Choices(case.question, options).verdict(text, check)

    def _keys(self, case: EvalSample, options: Options) -> list[Key]:
        """Any one is right, but where several options are asked for, single letters are one key."""
        keys = read_references(case, lambda key: read_key(key, options, self.count_from), _WANTED)
        are_letters = len(keys) > 1 and all(len(key.letters) == 1 for key in keys)
        if are_letters and _ASKS_FOR_SEVERAL.search(simplified(case.question)):
            return [Key("".join(sorted({key.letters for key in keys})))]
        return keys


def _options(case: EvalSample) -> Options:
    return options_of(case.choices) if case.choices else options_in(case.question)
