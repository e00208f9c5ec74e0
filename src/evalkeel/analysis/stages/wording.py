"""Diagnoses in words, for comparisons and alerts alike."""

from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec

from evalkeel.analysis.stages.diagnosis import STAGES, Diagnosis
from evalkeel.locale import Translator

_TOOL_GROUPS_NAMED = 3
_TURNS_NAMED = 3
_ORDER = (*STAGES, "unknown")

Tally = list[tuple[Diagnosis, int]]


def tally(diagnoses: Iterable[Diagnosis]) -> Tally:
    """Each different diagnosis with its number of cases. An alert stores this."""
    return Counter(diagnoses).most_common()


def stage_sentences(counts: Sequence[tuple[Diagnosis, int]], language: str) -> list[str]:
    """Such as "15 broke: 12 lost their passage, 3 had it and answered wrongly."."""
    if not counts:
        return []
    t = Translator("stages", language)
    groups: Counter[Diagnosis] = Counter()
    first_steps: dict[Diagnosis, int] = {}
    turns: Counter[int] = Counter()
    for each, n in counts:
        group = Diagnosis(each.stage, each.cause, each.tool, each.base_tool)
        groups[group] += n
        if each.step:
            first_steps[group] = min(each.step, first_steps.get(group, each.step))
        if each.turn:
            turns[each.turn] += n
    of_tools = [group for group, _ in groups.most_common() if group.stage == "tools"]
    if rest := sum(groups.pop(group) for group in of_tools[_TOOL_GROUPS_NAMED:]):
        groups[Diagnosis("tools", "other")] = rest
    parts, after_lost = [], False
    for group in sorted(
        groups, key=lambda g: (_ORDER.index(g.stage), g.cause == "other", -groups[g])
    ):
        key = f"{group.cause}_it" if after_lost and group.cause.startswith("had") else group.cause
        fields = msgspec.structs.asdict(group) | {"step": first_steps.get(group)}
        parts.append(t(key, n=groups[group], **fields))
        after_lost = group.cause == "lost" or group.cause.startswith("had")
    has_commas = bool(of_tools) or any(group.cause == "had_lower" for group in groups)
    joined = t("semicolon" if has_commas else "comma").join(parts)
    said = [t("broke", n=groups.total(), parts=joined)]
    if turns:
        at = (t("at_turn", n=n, turn=turn) for turn, n in turns.most_common(_TURNS_NAMED))
        said.append(t("turns", parts=t("comma").join(at)))
    return said


def case_words(diagnosis: Diagnosis, language: str) -> str:
    """One case's stage, and what was seen there."""
    t = Translator("stages", language)
    seen = t(f"case_{diagnosis.cause}", **msgspec.structs.asdict(diagnosis))
    turn = t("case_turn", turn=diagnosis.turn) if diagnosis.turn else ""
    return t("case", stage=t(f"stage_{diagnosis.stage}"), seen=seen, turn=turn)
