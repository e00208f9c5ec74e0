"""Alerts in words, in English and Chinese."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from evalkeel.alerts.state import told_together
from evalkeel.base.clock import parse_time
from evalkeel.history.alert_log import Alert, Severity

_CASES_NAMED = 5
_LONGEST_NAME = 120
_FAULTS_TO_MEND = ("coverage", "missed_run")

_WORDS = {
    "drift": (
        "{scope} fell from {baseline:.1%} to {current:.1%}, {since}.",
        "{scope}的得分从 {baseline:.1%} 降至 {current:.1%}，{since}。",
    ),
    "floor": (
        "{scope} is at {current:.1%}, under the floor of {floor:.0%}, {since}.",
        "{scope}的得分为 {current:.1%}，低于下限 {floor:.0%}，{since}。",
    ),
    "always_under": (
        "{scope} is at {current:.1%}, and has always been under the floor of {floor:.0%}. "
        "This is said once.",
        "{scope}的得分为 {current:.1%}，一直低于下限 {floor:.0%}。此提醒只发一次。",
    ),
    "coverage": (
        "Only {current:.1%} of {rows} rows were scored, {since}: {model_error} model errors and "
        "{evaluator_error} evaluator errors.",
        "{rows} 行中只有 {current:.1%} 得到评分，{since}：模型调用失败 {model_error} 行，"
        "评分失败 {evaluator_error} 行。",
    ),
    "category_outage": (
        "Only {current:.1%} of the {rows} rows of {scope} were scored, {since}.",
        "{scope}的 {rows} 行中只有 {current:.1%} 得到评分，{since}。",
    ),
    "error_rise": (
        "{unscored} of the {rows} rows of {scope} ended in an error, where {usual:.1%} usually "
        "do, {since}.",
        "{scope}的 {rows} 行中有 {unscored} 行出错，平时为 {usual:.1%}，{since}。",
    ),
    "suite_error_rise": (
        "{unscored} of {rows} rows ended in an error, where {usual:.1%} usually do, {since}.",
        "{rows} 行中有 {unscored} 行出错，平时为 {usual:.1%}，{since}。",
    ),
    "commonest_error": (
        " The commonest error, in '{error_category}': {commonest_error}",
        "最常见的错误（类别“{error_category}”）：{commonest_error}",
    ),
    "missed_run": (
        "The run that was due at {due} has not finished. The last was {run} ({time}).",
        "应于 {due} 开始的运行没有完成。上一次运行是 {run}（{time}）。",
    ),
    "served_model": (
        "The server now answers as {now}, not {before}, {since}.",
        "服务端返回的模型由 {before} 变为 {now}，{since}。",
    ),
    "latency": (
        "Typical latency rose from {baseline:.2f} s to {current:.2f} s, {since}.",
        "典型延迟从 {baseline:.2f} 秒升至 {current:.2f} 秒，{since}。",
    ),
    "tokens": (
        "A typical answer went from {baseline:.0f} to {current:.0f} tokens, {since}.",
        "典型回答长度从 {baseline:.0f} 个 token 变为 {current:.0f} 个，{since}。",
    ),
    "refusals": (
        "Refusals rose from {baseline:.1%} to {current:.1%}, {since}.",
        "拒答率从 {baseline:.1%} 升至 {current:.1%}，{since}。",
    ),
    "cut_offs": (
        "Cut-off answers rose from {baseline:.1%} to {current:.1%}, {since}.",
        "回答被截断的比例从 {baseline:.1%} 升至 {current:.1%}，{since}。",
    ),
    "category": ("'{name}'", "类别“{name}”"),
    "whole_suite": ("The score across categories", "整个评测集"),
    "since": ("since run {run} ({time})", "始于运行 {run}（{time}）"),
    "broken": (
        " Cases that got worse ({broken}): {names}.",
        "变差的用例（{broken} 个）：{names}。",
    ),
    "more": ("{names} and {count} more", "{names} 等"),
    "compare": (
        "To see their answers: evalkeel compare {before} {latest}",
        "查看这些用例的回答：evalkeel compare {before} {latest}",
    ),
    "show": ("To see the errors: evalkeel show {run}", "查看错误：evalkeel show {run}"),
    "total": (
        " The whole suite went from {total_before:.1%} to {total_now:.1%}.",
        "整个评测集从 {total_before:.1%} 变为 {total_now:.1%}。",
    ),
    "comma": (", ", "、"),
    "changed": (" Also new in that run: {names}.", "该次运行同时变更了：{names}。"),
    "prompt": ("the prompt", "提示词"),
    "settings": ("the model's settings", "模型设置"),
    "version": ("the model's version", "模型版本"),
    "cases": ("the suite's cases", "评测集的用例"),
    "evaluator": ("the evaluator", "评分方式"),
    "error": (" The run was stopped: {error}", "运行被中止：{error}"),
    "critical": ("CRITICAL", "严重"),
    "warning": ("WARNING", "警告"),
    "recovered": ("RECOVERED", "已恢复"),
    "lapsed": ("CLOSED", "已关闭"),
    "was_recovered": (
        "Back to normal as of run {well_run}. The alert was:",
        "自运行 {well_run} 起已恢复正常。原告警：",
    ),
    "was_lapsed": (
        "This no longer applies, as the cases, scoring, baseline or settings changed:",
        "用例、评分方式、基线或设置已变更，此告警不再适用：",
    ),
    "raised_title": ("{count} new", "{count} 条新告警"),
    "ended_title": ("{count} ended", "{count} 条已解除"),
    "title": ("evalkeel alerts for {series}: {counts}", "evalkeel 告警（{series}）：{counts}"),
    "many_series": ("{count} series", "{count} 个序列"),
    "advice": (
        "To accept a new level: evalkeel alerts accept {id}",
        "如果接受新的水平，请执行：evalkeel alerts accept {id}",
    ),
    "test_title": ("evalkeel test message", "evalkeel 测试消息"),
    "test_text": ("Alerts will reach you here.", "告警将发送到这里。"),
}


class Wording:
    def __init__(self, language: str) -> None:
        self._column = ("en", "zh").index(language)

    def say(self, key: str, /, **values: Any) -> str:
        return _WORDS[key][self._column].format_map(values)

    def message(self, alert: Alert) -> str:
        facts = {k: inline(v) if isinstance(v, str) else v for k, v in alert.facts.items()}
        if due := facts.get("due"):
            facts["due"] = _time(parse_time(due))
        start = {"run": inline(alert.began_run), "time": _time(alert.began_at)}
        scope = "whole_suite" if alert.category is None else "category"
        text = self.say(
            _sentence(alert),
            scope=self.say(scope, name=inline(alert.category or "")),
            baseline=alert.baseline,
            current=alert.current,
            since=self.say("since", **start),
            **start,
            **facts,
        )
        if "total_now" in facts:
            text += self.say("total", **facts)
        comma = self.say("comma")
        if alert.cases:
            names = comma.join(map(inline, alert.cases[:_CASES_NAMED]))
            if (more := alert.facts["broken"] - _CASES_NAMED) > 0:
                names = self.say("more", names=names, count=more)
            text += self.say("broken", names=names, **facts)
        if changed := facts.get("changed"):
            text += self.say("changed", names=comma.join(map(self.say, changed)))
        cause = next((key for key in ("error", "commonest_error") if facts.get(key)), None)
        return text + (self.say(cause, **facts) if cause else "")

    def title(self, alerts: Sequence[Alert]) -> str:
        ended = [_has_ended(lead) for lead, *_ in told_together(alerts)]
        counts = {"raised_title": ended.count(False), "ended_title": ended.count(True)}
        said = (self.say(key, count=count) for key, count in counts.items() if count)
        names = {_series(alert) for alert in alerts}
        series = self.say("many_series", count=len(names)) if len(names) > 1 else min(names)
        return self.say("title", series=series, counts=self.say("comma").join(said))

    def digest(self, alerts: Sequence[Alert]) -> str:
        """The gravest come first, since a chat service may cut the end off."""
        groups = told_together(sorted(alerts, key=Alert.order))
        groups.sort(key=lambda group: (_has_ended(group[0]), gravest(group)))
        return "\n\n".join([*map(self._paragraph, groups), *self.advice(alerts)])

    def advice(self, alerts: Sequence[Alert]) -> list[str]:
        """How to accept those of them that tell of a new level, if any do."""
        ids = [
            lead.id
            for lead, *_ in told_together(alerts)
            if lead.status == "active" and not lead.once and lead.kind not in _FAULTS_TO_MEND
        ]
        return [self.say("advice", id=" ".join(ids))] if ids else []

    def where_to_look(self, alert: Alert) -> list[str]:
        if alert.status == "active" and alert.kind == "coverage":
            return [self.say("show", run=inline(alert.latest_run))]
        if alert.status != "active" or not (before := alert.facts.get("run_before")):
            return []
        return [self.say("compare", before=inline(before), latest=inline(alert.latest_run))]

    def _paragraph(self, group: Sequence[Alert]) -> str:
        lead, ended = group[0], _has_ended(group[0])
        label = self.say(lead.status if ended else gravest(group))
        lines = [f"[{label}] {_series(lead)} ({lead.id})"]
        if ended:
            lines.append(self.say(f"was_{lead.status}", **lead.facts))
        return "\n".join([*lines, *(alert.message for alert in group), *self.where_to_look(lead)])


def gravest(alerts: Sequence[Alert]) -> Severity:
    return "critical" if any(alert.severity == "critical" for alert in alerts) else "warning"


def inline(text: str) -> str:
    """A name or an error from elsewhere, short and unable to start a line of its own."""
    line = "".join(c if c.isprintable() else " " for c in text[: _LONGEST_NAME + 1])
    return line if len(line) <= _LONGEST_NAME else f"{line[:_LONGEST_NAME]}…"


def _sentence(alert: Alert) -> str:
    if alert.kind == "floor" and alert.once:
        return "always_under"
    if alert.kind == "coverage" and "usual" in alert.facts:
        return "suite_error_rise" if alert.category is None else "error_rise"
    if alert.kind == "coverage" and alert.category is not None:
        return "category_outage"
    return alert.kind


def _has_ended(alert: Alert) -> bool:
    return alert.status != "active" and not alert.once


def _series(alert: Alert) -> str:
    return f"{inline(alert.suite)} / {inline(alert.model)}"


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"
