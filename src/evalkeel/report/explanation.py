"""A comparison in a few sentences that a manager can read, in English and in Chinese."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import asdict

from evalkeel.analysis.comparison import Comparison
from evalkeel.report.text import one_line, percent

LANGUAGES = ("en", "zh")

_WORDS = {
    "regressed": (
        "It got worse: {size} points lower on the same {paired} cases ({interval}).",
        "效果变差：在相同的 {paired} 个用例上下降 {size} 分（{interval}）。",
    ),
    "improved": (
        "It got better: {size} points higher on the same {paired} cases ({interval}).",
        "效果变好：在相同的 {paired} 个用例上提高 {size} 分（{interval}）。",
    ),
    "unchanged": (
        "It held: {delta} points on the same {paired} cases ({interval}), which rules out a drop "
        "of more than {tolerance} points.",
        "效果持平：在相同的 {paired} 个用例上变化 {delta} 分（{interval}），"
        "可排除超过 {tolerance} 分的下降。",
    ),
    "inconclusive": (
        "No drop is proven, but {paired} cases cannot rule out one of up to {unexcluded} points. "
        "The change seen is {delta} points.",
        "尚未证实下降，但 {paired} 个用例无法排除最多 {unexcluded} 分的下降。"
        "观察到的变化为 {delta} 分。",
    ),
    "in_part": (
        "It got worse in part. The total moved by {delta} points on the same {paired} cases "
        "({interval}).",
        "部分类别变差。总分在相同的 {paired} 个用例上变化 {delta} 分（{interval}）。",
    ),
    "incomplete": (
        "Too little is scored or paired to say whether it got worse.",
        "已评分或可配对的用例太少，无法判断是否变差。",
    ),
    "interval": ("95% interval {low} to {high}", "95% 置信区间 {low} 至 {high}"),
    "needed": ("About {cases} cases would settle it.", "约需 {cases} 个用例才能下结论。"),
    "fell": ("Worse: {names}.", "变差的类别：{names}。"),
    "rose": ("Better: {names}.", "变好的类别：{names}。"),
    "watch": (
        "Much lower, but on too few cases to prove it: {names}.",
        "明显下降但用例太少、无法证实的类别：{names}。",
    ),
    "category": ("{name} ({delta})", "{name}（{delta}）"),
    "more": ("{count} more", "另有 {count} 个"),
    "comma": (", ", "，"),
    "space": (" ", ""),
    "moved": (
        "The score went from {base} to {new}: {parts}.",
        "总分从 {base} 变为 {new}：{parts}。",
    ),
    "part": ("{delta} from {cause}", "{cause}带来 {delta} 分"),
    "model": ("the model", "模型"),
    "prompt": ("the changed prompt", "提示词的修改"),
    "model_and_prompt": ("the changed model and prompt together", "模型与提示词的共同变化"),
    "answers": ("different answers under the same settings", "相同设置下回答的变化"),
    "evaluator": ("the changed evaluator", "评估器的变化"),
    "unsplit": (
        "the evaluator and the model together, which cannot be split without rescoring",
        "评估器与模型的共同变化（不重新评分则无法拆分）",
    ),
    "suite": ("cases added, removed or edited", "用例的增删或修改"),
    "errors": ("rows that were not scored", "未能评分的用例"),
    "no_answer": (
        "This is about format rather than substance: {share} of the lost score is on replies "
        "from which no answer could be extracted.",
        "问题主要在格式而非内容：丢失的分数中有 {share} 来自无法提取出答案的回复。",
    ),
    "cut_off": (
        "{share} of the lost score is on replies that were cut off at the token limit.",
        "丢失的分数中有 {share} 来自因长度上限被截断的回复。",
    ),
    "refused": (
        "{share} of the lost score is on refusals.",
        "丢失的分数中有 {share} 来自拒答。",
    ),
    "filtered": (
        "{share} of the lost score is on replies that a content filter blocked.",
        "丢失的分数中有 {share} 来自被内容过滤拦截的回复。",
    ),
    "empty": (
        "{share} of the lost score is on empty replies.",
        "丢失的分数中有 {share} 来自空回复。",
    ),
}
_NAMES_SHOWN = 5
_VISIBLE = 0.0005  # less would be shown as 0.0 points
_MAIN_SYMPTOM = 0.5
_WORTH_WATCHING, _CASES_WORTH_WATCHING = 0.5, 2


def explain(comparison: Comparison) -> dict[str, str]:
    """The summary in each language."""
    return {language: _Explanation(comparison, language).text() for language in LANGUAGES}


class _Explanation:
    def __init__(self, comparison: Comparison, language: str) -> None:
        self._found = comparison
        self._column = LANGUAGES.index(language)

    def text(self) -> str:
        sentences = [*self._verdict(), *self._categories(), *self._causes(), *self._symptom()]
        return self._say("space").join(sentences)

    def _say(self, key: str, **values: Any) -> str:
        return _WORDS[key][self._column].format(**values)

    def _verdict(self) -> Iterator[str]:
        found = self._found
        if found.delta is None or found.ci95 is None:
            yield self._say("incomplete")
            return
        key: str = found.verdict
        if found.verdict != found.total_verdict:
            key = "in_part"
        elif found.incomplete and found.verdict != "regressed":
            key = "incomplete"
        low, high = map(_signed, found.ci95)
        yield self._say(
            key,
            delta=_signed(found.delta),
            size=f"{100 * abs(found.delta):.1f}",
            paired=f"{found.paired:,}",
            interval=self._say("interval", low=low, high=high),
            tolerance=f"{100 * found.tolerance:g}",
            unexcluded=f"{100 * (found.unexcluded_drop or 0):.1f}",
        )
        if key == "inconclusive" and found.cases_needed:
            yield self._say("needed", cases=f"{found.cases_needed:,}")

    def _categories(self) -> Iterator[str]:
        categories = self._found.categories
        if len(categories) < 2:
            return
        listed: dict[str, list[str]] = {"fell": [], "rose": [], "watch": []}
        for name, change in sorted(categories.items(), key=lambda item: -abs(item[1].delta or 0)):
            key = {"regressed": "fell", "improved": "rose"}.get(change.verdict)
            steep = (change.delta or 0) <= -_WORTH_WATCHING
            if key or (steep and change.broken >= _CASES_WORTH_WATCHING):
                said = self._say("category", name=one_line(name, 40), delta=_signed(change.delta))
                listed[key or "watch"].append(said)
        for key, names in listed.items():
            if len(names) > _NAMES_SHOWN:
                names[_NAMES_SHOWN:] = [self._say("more", count=len(names) - _NAMES_SHOWN)]
            if names:
                yield self._say(key, names=self._say("comma").join(names))

    def _causes(self) -> Iterator[str]:
        found = self._found
        sizes = asdict(found.causes) | {"unsplit": found.unsplit}
        sizes["evaluator"] -= found.unsplit
        parts = [
            self._say("part", delta=_signed(size), cause=self._say(self._cause(name)))
            for name, size in sorted(sizes.items(), key=lambda item: -abs(item[1]))
            if abs(size) >= _VISIBLE
        ]
        if parts:
            base, new = percent(found.base.mean_score), percent(found.new.mean_score)
            yield self._say("moved", base=base, new=new, parts=self._say("comma").join(parts))

    def _cause(self, name: str) -> str:
        if name != "model":
            return name
        if self._found.prompt_changed:
            return "model_and_prompt" if self._found.model_changed else "prompt"
        return "model" if self._found.model_changed else "answers"

    def _symptom(self) -> Iterator[str]:
        if self._found.verdict == "regressed" or (self._found.delta or 0) < 0:
            for flag, share in self._found.losses.items():
                if share >= _MAIN_SYMPTOM:
                    yield self._say(flag, share=f"{share:.0%}")


def _signed(change: float | None) -> str:
    return f"{round(100 * (change or 0), 1) + 0.0:+.1f}"
