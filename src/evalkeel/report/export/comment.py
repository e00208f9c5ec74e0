"""A comparison for a pull request's comment or a job's summary."""

from collections.abc import Iterator, Sequence
from urllib.parse import quote

from evalkeel.analysis.bisection.finding import Bisection
from evalkeel.analysis.compare.comparison import CaseChange, Comparison, MustPassFailure
from evalkeel.base.errors import ExitStatus
from evalkeel.locale import Translator
from evalkeel.report import bisection
from evalkeel.report.comparison import facts
from evalkeel.report.comparison.explanation import sentences
from evalkeel.report.export.markdown import code, folded, prose, table

_OUTCOMES = {
    ExitStatus.OK: "passed",
    ExitStatus.QUALITY_FAILED: "failed",
    ExitStatus.INCOMPLETE: "incomplete",
}
# With the widths of the cells, this keeps a comment under GitHub's 65,536 characters.
_CASES_SHOWN, _FINDINGS_SHOWN = 10, 3


def comparison_markdown(
    comparison: Comparison,
    *,
    language: str = "en",
    strict: bool = False,
    report_url: str | None = None,
    findings: Sequence[Bisection] | None = None,
) -> str:
    """`findings` are those of `bisect`. An empty list has the comment offer the command."""
    t = Translator("comparison", language)
    outcome = t.name("label", _OUTCOMES[comparison.exit_status(strict=strict)])
    rows = [[code(name), *rest] for name, *rest in facts.change_rows(comparison, t)]
    headline = facts.headline(comparison, t) + facts.headline_detail(comparison, t, code)
    paragraphs = sentences(comparison, t) if comparison.metrics else [comparison.summary[language]]
    runs = comparison.base.run_id, comparison.new.run_id
    blocks = [
        f"### evalkeel {outcome}: {headline} ({code(comparison.new.suite)})",
        *map(prose, paragraphs),
        *map(prose, facts.faults(comparison, t)),
        "" if findings is None else bisection_markdown(findings, *runs, language),
        table(facts.change_headings(comparison, t), rows, text_columns=2) if rows else "",
        "\n".join(f"- {prose(remark)}" for remark in facts.remarks(comparison, t)),
        *_details(comparison, t),
        "\n".join(_provenance(comparison, t, report_url)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def bisection_markdown(findings: Sequence[Bisection], base: str, new: str, language: str) -> str:
    """The findings, or the command that would make one."""
    if not findings:
        return f"{bisection.offer(language)} {code(bisection.command(base, new), 300)}"
    blocks = []
    for found in findings[-_FINDINGS_SHOWN:]:
        *causes, remarks = map(prose, bisection.paragraphs(found, language))
        listed = "\n".join(f"- {cause}" for cause in causes[:_CASES_SHOWN])
        blocks += [f"**{prose(bisection.title(found, language))}**", listed, remarks]
    return "\n\n".join(filter(None, blocks))


def _details(comparison: Comparison, t: Translator) -> Iterator[str]:
    if failed := comparison.must_pass_cases[:_CASES_SHOWN]:
        yield f"**{t('label_must_pass_cases')}**"
        headings = facts.labels(t, "case", "prompt", "answer")
        yield table(headings, map(_failure_row, failed), text_columns=3)
    if settings := facts.setting_rows(comparison):
        rows = ([code(cell) for cell in row] for row in settings)
        yield table(facts.labels(t, "setting", "base", "new"), rows, text_columns=3)
    for fixed, cases in ((False, comparison.broken_cases), (True, comparison.fixed_cases)):
        if cases := cases[:_CASES_SHOWN]:
            headings = facts.labels(t, "case", "prompt", "expected", "base", "new")
            body = table(
                headings, (_case_row(comparison, case, t) for case in cases), text_columns=5
            )
            yield folded(facts.cases_title(comparison, cases, t, fixed=fixed), body)
    if behaviour := list(facts.behaviour_rows(comparison, t)):
        body = table(["", *facts.labels(t, "base", "new")], behaviour)
        yield folded(t("label_latency_tokens_and_flags"), body)


def _failure_row(case: MustPassFailure) -> list[str]:
    answer = case.error or case.prediction or ""
    return [_case_name(case.id, *case.metrics[:3]), code(case.prompt, 120), code(answer, 120)]


def _case_name(*names: str | None) -> str:
    """A case's id, and the metrics in question."""
    return " ".join(code(name, 40) for name in names if name)


def _case_row(comparison: Comparison, case: CaseChange, t: Translator) -> list[str]:
    answers = (
        f"{code(facts.answer_text(answer, t))} ({prose(facts.answer_label(answer, t))})"
        for answer in (case.base, case.new)
    )
    expected = "" if case.reference is None else code(case.reference, 80)
    name = _case_name(case.id, case.metric)
    if outcome := facts.outcome_of(case, t):
        name = f"{name} **{outcome}**" if case.outcome == "confirmed" else f"{name} {outcome}"
    if stage := facts.stage_of(comparison, case, t):
        name = f"{name}<br>{prose(stage)}"
    return [name, code(case.prompt, 120), expected, *answers]


def _provenance(comparison: Comparison, t: Translator, report_url: str | None) -> Iterator[str]:
    for name, side in (("base", comparison.base), ("new", comparison.new)):
        digest = f", {t('label_digest')} {code(side.digest)}" if side.digest else ""
        run = f"{code(facts.model_of(side))}, {code(side.run_id)}{digest}"
        yield f"- {t.name('label', name)}: {run}"
    report = t("label_full_report")
    if report_url:
        yield f"- [{report}]({quote(report_url, safe=':/?#&=%+@,;')})"
    else:
        yield f"- {report}: {code(f'evalkeel report {comparison.new.run_id}')}"
