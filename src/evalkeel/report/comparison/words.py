"""What a comparison says, in English and in Chinese."""

from typing import Any

_SENTENCES = {
    "regressed": (
        "It got worse: {size} points lower on {cases} ({interval}).",
        "效果变差：在{cases}上下降 {size} 分（{interval}）。",
    ),
    "improved": (
        "It got better: {size} points higher on {cases} ({interval}).",
        "效果变好：在{cases}上提高 {size} 分（{interval}）。",
    ),
    "unchanged": (
        "It held: {delta} points on {cases} ({interval}). "
        "A drop of more than {tolerance} points is ruled out.",
        "效果持平：在{cases}上变化 {delta} 分（{interval}），可排除超过 {tolerance} 分的下降。",
    ),
    "no_worse": (
        "It is no worse, and may be better: {delta} points on {cases} ({interval}).",
        "没有变差，可能还有提高：在{cases}上变化 {delta} 分（{interval}）。",
    ),
    "inconclusive": (
        "No drop is proven ({delta} points on {cases}), "
        "but one of up to {unexcluded} points cannot be ruled out.",
        "尚未证实下降（在{cases}上变化 {delta} 分），但无法排除最多 {unexcluded} 分的下降。",
    ),
    "in_part": (
        "It got worse in part. The total moved by {delta} points on {cases} ({interval}).",
        "部分类别变差。总分在{cases}上变化 {delta} 分（{interval}）。",
    ),
    "in_doubt": (
        "No drop is proven, but not every category is cleared. "
        "The total moved by {delta} points on {cases} ({interval}).",
        "尚未证实下降，但部分类别无法排除变差。总分在{cases}上变化 {delta} 分（{interval}）。",
    ),
    "errors_rose": (
        "Errors rose in {where}: {errors:,} of {rows:,} rows were not scored, "
        "against {base_errors:,} of {base_rows:,} in the base{error}.",
        "{where} 出错增多：{rows:,} 行中有 {errors:,} 行未能评分，"
        "基准的 {base_rows:,} 行中有 {base_errors:,} 行{error}。",
    ),
    "errors_too": ("Errors also rose in: {names}.", "出错同样增多的类别：{names}。"),
    "more_errors": ("more errors in {where}{error}", "{where} 出错增多{error}"),
    "whole_suite": ("the suite as a whole", "整个评测集"),
    "left_unasked": (
        "Not asked, so a small drop among them would not show: {names}.",
        "以下用例未运行，其中的小幅下降无法发现：{names}。",
    ),
    "cases_in": ("{count:,} in {name}", "{name} {count:,} 个"),
    "incomplete": (
        "Too little is scored or paired to say whether it got worse.",
        "已评分或可配对的用例太少，无法判断是否变差。",
    ),
    "same_case": ("the one shared case", "唯一相同的用例"),
    "same_cases": ("the same {count:,} cases", "相同的 {count:,} 个用例"),
    "interval": ("95% interval {low} to {high}", "95% 置信区间 {low} 至 {high}"),
    "needed": ("About {cases:,} cases would settle it.", "约需 {cases:,} 个用例才能下结论。"),
    "fell": ("Worse: {names}.", "变差的类别：{names}。"),
    "rose": ("Better: {names}.", "变好的类别：{names}。"),
    "watch": (
        "Much lower, but on too few cases to prove it: {names}.",
        "明显下降但用例太少、无法证实的类别：{names}。",
    ),
    "unchecked": (
        "Not checked, since most of their cases could not be compared: {names}.",
        "多数用例无法比较、因而未经检验的类别：{names}。",
    ),
    "aside": ("{text} ({aside})", "{text}（{aside}）"),
    "more": ("{count} more", "另有 {count} 个"),
    "comma": (", ", "，"),
    "and": (" and ", "，以及"),
    "space": (" ", ""),
}
_CAUSES = {
    "moved": ("The score went from {base} to {new}{why}.", "总分从 {base} 变为 {new}{why}。"),
    "sample_moved": (
        "On the cases sampled, the score went from {base} to {new}{why}.",
        "在门禁抽取的用例上，得分从 {base} 变为 {new}{why}。",
    ),
    "one_cause": (", all of it from {cause}", "，全部来自{cause}"),
    "causes": (": {parts}", "：{parts}"),
    "part": ("{delta} from {cause}", "{delta} 分来自{cause}"),
    "semicolon": ("; ", "；"),
    "model": ("the change of model", "模型的更换"),
    "version": ("the model's new version", "模型版本的更新"),
    "setting": ("changing {name} from {base} to {new}", "把 {name} 从 {base} 改为 {new}"),
    "settings": ("the model's changed settings", "模型参数的修改"),
    "unset": ("unset", "未设置"),
    "prompt": ("the changed prompt", "提示词的修改"),
    "answers": (
        "the model answering differently under the same settings",
        "相同设置下模型回答的变化",
    ),
    "evaluator": ("the changed evaluator", "评估器的变化"),
    "unsplit": (
        "the evaluator and the model together, which cannot be split without rescoring",
        "评估器与模型的共同变化（不重新评分则无法拆分）",
    ),
    "suite": ("cases added, removed or edited", "用例的增删或修改"),
    "unasked": ("cases that were not asked", "未运行的用例"),
    "errors": ("rows that were not scored", "未能评分的用例"),
    "lost_no_answer": (
        "This may be about format rather than substance: {share:.0%} of the lost score is on "
        "replies from which no answer could be extracted.",
        "问题可能在格式而非内容：失分中有 {share:.0%} 来自无法提取出答案的回复。",
    ),
    "lost_cut_off": (
        "{share:.0%} of the lost score is on replies that were cut off at the token limit.",
        "失分中有 {share:.0%} 来自因长度上限被截断的回复。",
    ),
    "lost_refused": (
        "{share:.0%} of the lost score is on refusals.",
        "失分中有 {share:.0%} 来自拒答。",
    ),
    "lost_filtered": (
        "{share:.0%} of the lost score is on replies that a content filter blocked.",
        "失分中有 {share:.0%} 来自被内容过滤拦截的回复。",
    ),
    "lost_empty": (
        "{share:.0%} of the lost score is on empty replies.",
        "失分中有 {share:.0%} 来自空回复。",
    ),
}
_REMARKS = {
    "why_incomplete": ("Incomplete: {reason}", "数据不完整：{reason}"),
    "gate_early": (
        "The gate stopped early, after {calls:,} calls of {rows:,}.",
        "门禁提前停止：{rows:,} 次调用中只用了 {calls:,} 次。",
    ),
    "gate_calls": (
        "The gate made {calls:,} calls for {rows:,} rows.",
        "门禁共调用 {calls:,} 次，评测集共 {rows:,} 行。",
    ),
    "order_seed": (
        "--order-seed {seed} asks the cases in this order again.",
        "用 --order-seed {seed} 可重现本次的用例顺序。",
    ),
    "floor_met": (
        "The {name} of {value} meets its floor of {floor}.",
        "{name}为 {value}，达到下限 {floor}。",
    ),
    "floor_missed": (
        "The {name} of {value} is under its floor of {floor}.",
        "{name}为 {value}，低于下限 {floor}。",
    ),
    "floor_open": (
        "The {name} of {value} was not judged against its floor of {floor}.",
        "{name}为 {value}，尚未与下限 {floor} 比较。",
    ),
    "detectable": (
        "These cases would usually detect a drop of {drop:.1f} points or more.",
        "这些用例通常能发现 {drop:.1f} 分及以上的下降。",
    ),
    "undetectable": (
        "These cases would often miss even a drop to a score of zero.",
        "用例太少，即使得分降到零也常常无法证实。",
    ),
    "left_out": ("Cases left out of the verdict: {kinds}.", "未计入结论的用例：{kinds}。"),
    "added": ("{count:,} added", "新增 {count:,} 个"),
    "removed": ("{count:,} removed", "删除 {count:,} 个"),
    "edited": ("{count:,} edited", "修改 {count:,} 个"),
    "unscored": ("{count:,} not scored", "未评分 {count:,} 个"),
    "scored_unlike": ("{count:,} scored by different evaluators", "评估器不同 {count:,} 个"),
    "not_asked": ("{count:,} not asked", "未运行 {count:,} 个"),
    "rescored": (
        "The base is scored with the new evaluator on {count:,} of its cases.",
        "基准中有 {count:,} 个用例已用新评估器重新评分。",
    ),
    "hidden": ("{count:,} more categories are in the JSON.", "另有 {count:,} 个类别见 JSON。"),
}
_WORDS = _SENTENCES | _CAUSES | _REMARKS

_CHINESE_LABELS = {
    "regressed": "变差",
    "improved": "变好",
    "unchanged": "持平",
    "inconclusive": "尚无定论",
    "passed": "通过",
    "failed": "未通过",
    "incomplete": "数据不完整",
    "accuracy under its floor": "通过率低于下限",
    "accuracy": "通过率",
    "coverage": "覆盖率",
    "category": "类别",
    "verdict": "结论",
    "paired": "配对数",
    "base": "基准",
    "new": "新版",
    "change": "变化",
    "95% interval": "95% 区间",
    "to": "至",
    "broken": "变差",
    "fixed": "修复",
    "all": "全部",
    "setting": "设置",
    "behaviour": "表现",
    "latency p50": "延迟 P50",
    "latency p95": "延迟 P95",
    "tokens in, per call": "每次输入 Token",
    "tokens out, per call": "每次输出 Token",
    "cut off": "被截断",
    "empty": "空回复",
    "refused": "拒答",
    "filtered": "被过滤",
    "cached": "来自缓存",
    "no answer": "未提取到答案",
    "case": "用例",
    "prompt": "提问",
    "expected": "参考答案",
    "digest": "摘要值",
    "not kept in a baseline file": "基准文件不保存回答",
    "Broken cases": "变差的用例",
    "Fixed cases": "修复的用例",
    "The largest drops": "降幅最大的用例",
    "The largest rises": "升幅最大的用例",
    "Latency, tokens and flags": "延迟、Token 与异常回复",
    "Full report": "完整报告",
}


class Wording:
    def __init__(self, language: str = "en") -> None:
        self._chinese = language == "zh"

    def say(self, key: str, **values: Any) -> str:
        return _WORDS[key][self._chinese].format(**values)

    def label(self, english: str) -> str:
        return _CHINESE_LABELS.get(english, english) if self._chinese else english

    def labels(self, *english: str) -> list[str]:
        return list(map(self.label, english))
