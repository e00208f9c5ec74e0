"""A comparison for a pull request's comment or a job's summary."""

from collections.abc import Iterator
from urllib.parse import quote

from evalkeel.analysis.compare.comparison import CaseChange, Comparison
from evalkeel.base.errors import ExitStatus
from evalkeel.locale import Translator
from evalkeel.report.comparison import facts
from evalkeel.report.export.markdown import code, folded, prose, table

_OUTCOMES = {
    ExitStatus.OK: "passed",
    ExitStatus.QUALITY_FAILED: "failed",
    ExitStatus.INCOMPLETE: "incomplete",
}
# With the widths of the cells, this keeps a comment under GitHub's 65,536 characters.
_CASES_SHOWN = 10


def comparison_markdown(
    comparison: Comparison,
    *,
    language: str = "en",
    strict: bool = False,
    report_url: str | None = None,
) -> str:
    t = Translator("comparison", language)
    outcome = t.name("label", _OUTCOMES[comparison.exit_status(strict=strict)])
    rows = [[code(name), *rest] for name, *rest in facts.change_rows(comparison, t)]
    headline = facts.headline(comparison, t) + facts.errors_heading(comparison, t, code)
    blocks = [
        f"### evalkeel {outcome}: {headline} ({code(comparison.new.suite)})",
        prose(comparison.summary[language]),
        *map(prose, facts.faults(comparison, t)),
        table(facts.labels(t, *facts.CHANGE_HEADINGS), rows, text_columns=2) if rows else "",
        "\n".join(f"- {prose(remark)}" for remark in facts.remarks(comparison, t)),
        *_details(comparison, t),
        "\n".join(_provenance(comparison, t, report_url)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _details(comparison: Comparison, t: Translator) -> Iterator[str]:
    if settings := facts.setting_rows(comparison):
        rows = ([code(cell) for cell in row] for row in settings)
        yield table(facts.labels(t, "setting", "base", "new"), rows, text_columns=3)
    for fixed, cases in ((False, comparison.broken_cases), (True, comparison.fixed_cases)):
        if cases := cases[:_CASES_SHOWN]:
            headings = facts.labels(t, "case", "prompt", "expected", "base", "new")
            body = table(headings, (_case_row(case, t) for case in cases), text_columns=5)
            yield folded(facts.cases_title(comparison, cases, t, fixed=fixed), body)
    if behaviour := list(facts.behaviour_rows(comparison, t)):
        body = table(["", *facts.labels(t, "base", "new")], behaviour)
        yield folded(t("label_latency_tokens_and_flags"), body)


def _case_row(case: CaseChange, t: Translator) -> list[str]:
    answers = (
        f"{code(facts.answer_text(answer, t))} ({prose(facts.answer_label(answer, t))})"
        for answer in (case.base, case.new)
    )
    expected = "" if case.reference is None else code(case.reference, 80)
    return [code(case.id, 40), code(case.prompt, 120), expected, *answers]


def _provenance(comparison: Comparison, t: Translator, report_url: str | None) -> Iterator[str]:
    for name, side in (("base", comparison.base), ("new", comparison.new)):
        digest = f", {t('label_digest')} {code(side.digest)}" if side.digest else ""
        yield f"- {t.name('label', name)}: {code(facts.model_of(side))}, {code(side.run_id)}{digest}"
    report = t("label_full_report")
    if report_url:
        yield f"- [{report}]({quote(report_url, safe=':/?#&=%+@,;')})"
    else:
        yield f"- {report}: {code(f'evalkeel report {comparison.new.run_id}')}"
