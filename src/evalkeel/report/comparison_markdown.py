"""A comparison for a pull request's comment or a job's summary."""

from collections.abc import Iterator
from urllib.parse import quote

from evalkeel.analysis.comparison import CaseChange, Comparison
from evalkeel.base.errors import ExitStatus
from evalkeel.report import comparison_facts as facts
from evalkeel.report.markdown import code, folded, prose, table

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
    outcome = _OUTCOMES[comparison.exit_status(strict=strict)]
    rows = ([code(name), *rest] for name, *rest in facts.change_rows(comparison))
    blocks = [
        f"### evalkeel {outcome}: {comparison.verdict} on {code(comparison.new.suite)}",
        prose(comparison.summary[language]),
        table(facts.CHANGE_HEADINGS, rows, text_columns=2),
        "\n".join(f"- {prose(remark)}" for remark in facts.remarks(comparison)),
        *_details(comparison),
        "\n".join(_provenance(comparison, report_url)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _details(comparison: Comparison) -> Iterator[str]:
    if settings := facts.setting_rows(comparison):
        rows = ([code(cell) for cell in row] for row in settings)
        yield table(("setting", "base", "new"), rows, text_columns=3)
    for fixed, cases in ((False, comparison.broken_cases), (True, comparison.fixed_cases)):
        if cases:
            headings = ("case", "prompt", "expected", "base", "new")
            body = table(headings, map(_case_row, cases[:_CASES_SHOWN]), text_columns=5)
            yield folded(facts.cases_title(comparison, _CASES_SHOWN, fixed=fixed), body)
    if behaviour := list(facts.behaviour_rows(comparison)):
        yield folded("Latency, tokens and flags", table(("", "base", "new"), behaviour))


def _case_row(case: CaseChange) -> list[str]:
    answers = (
        f"{code(facts.answer_text(answer))} ({prose(facts.answer_label(answer))})"
        for answer in (case.base, case.new)
    )
    expected = "" if case.reference is None else code(case.reference, 80)
    return [code(case.id, 40), code(case.prompt, 120), expected, *answers]


def _provenance(comparison: Comparison, report_url: str | None) -> Iterator[str]:
    for label, side in (("Base", comparison.base), ("New", comparison.new)):
        digest = f", digest {code(side.digest)}" if side.digest else ""
        yield f"- {label}: {code(facts.describe(side))}{digest}"
    if report_url:
        yield f"- [Full report]({quote(report_url, safe=':/?#&=%+@,;')})"
    else:
        yield f"- Full report: {code(f'evalkeel report {comparison.new.run_id}')}"
