"""What asking again showed, in words."""

from collections.abc import Iterator, Mapping

from evalkeel.locale import Translator
from evalkeel.record.confirmation import OUTCOMES, Outcome


def outcome_sentences(counts: Mapping[Outcome, int], language: str) -> Iterator[str]:
    t = Translator("confirmation", language)
    if parts := [t(f"count_{each}", n=counts[each]) for each in OUTCOMES if counts.get(each)]:
        yield t("asked_again", parts=t("semicolon").join(parts))
