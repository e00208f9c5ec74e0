"""A comparison as JUnit XML: a test for the verdict, and for each metric, category and limit.

It has a failure or an error exactly when the command's exit status is not 0.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from evalkeel.analysis.compare.comparison import Comparison
from evalkeel.locale import Translator
from evalkeel.report.comparison import facts
from evalkeel.report.limits import limit_line, limit_name
from evalkeel.report.text import points, printable

_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")
_LIMIT_OUTCOMES = {"met": None, "failed": "failure", "unchecked": "error", "skipped": "skipped"}


class _Test(NamedTuple):
    name: str
    outcome: str | None
    """`failure`, `error` or `skipped`; None for a pass."""
    message: str
    body: str = ""


def comparison_junit(
    comparison: Comparison,
    *,
    language: str = "en",
    strict: bool = False,
    more: Iterable[tuple[str, str | None, str, str]] = (),
    scores: bool = True,
) -> str:
    """`more` are tests to put first, each as its name, outcome, message and body."""
    tests = [*map(_Test._make, more), *(_tests(comparison, language, strict) if scores else ())]
    outcomes = [test.outcome for test in tests]
    counts = {
        "tests": str(len(tests)),
        "failures": str(outcomes.count("failure")),
        "errors": str(outcomes.count("error")),
        "skipped": str(outcomes.count("skipped")),
    }
    new = comparison.new
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name=f"{new.suite} on {new.model}")
    properties = ElementTree.SubElement(suite, "properties")
    for name, value in (("run_id", new.run_id), ("digest", new.digest or "")):
        ElementTree.SubElement(properties, "property", name=name, value=value)
    for test in tests:
        case = ElementTree.SubElement(suite, "testcase", classname=new.suite, name=test.name)
        if test.outcome:
            ElementTree.SubElement(case, test.outcome, message=test.message).text = test.body
        else:
            ElementTree.SubElement(case, "system-out").text = test.message
    ElementTree.indent(root)
    text = _NOT_XML.sub("\ufffd", printable(ElementTree.tostring(root, "unicode")))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _tests(comparison: Comparison, language: str, strict: bool) -> Iterator[_Test]:
    t = Translator("comparison", language)
    yield _verdict("no regression", comparison, t, strict)
    if ids := comparison.must_pass_failed:
        message = t("must_pass_failed", n=len(ids), names=facts.listed(ids, t))
        cases = "\n".join(facts.must_pass_lines(comparison.must_pass_cases, t))
        yield _Test("must pass", "failure", message, cases)
    for name, metric in comparison.metrics.items():
        yield _verdict(f"metric {name}", metric, t, strict)
        if len(metric.categories) > 1:
            yield from (c._replace(name=f"metric {name}, {c.name}") for c in _categories(metric, t))
    for name in comparison.dropped_metrics:
        if name not in comparison.metrics:
            yield _Test(f"metric {name}", "skipped", t("metrics_dropped", names=name))
    if not comparison.metrics:
        yield from _categories(comparison, t)
    for name, floor in facts.floors(comparison).items():
        outcome = {True: None, False: "failure", None: "skipped"}[floor.met]
        yield _Test(f"{name} floor", outcome, facts.floor_remark(name, floor, t))
    for check in comparison.limits:
        outcome = _LIMIT_OUTCOMES[check.status]
        yield _Test(f"limit: {limit_name(check)}", outcome, limit_line(check, language))


def _verdict(name: str, comparison: Comparison, t: Translator, strict: bool) -> _Test:
    summary = comparison.summary[t.language]
    if comparison.incomplete and comparison.verdict != "regressed":
        return _Test(name, "error", summary, comparison.incomplete)
    outcomes = {"regressed": "failure", "inconclusive": "failure" if strict else "skipped"}
    cases = "\n".join(facts.case_lines(comparison, comparison.broken_cases, t))
    return _Test(name, outcomes.get(comparison.verdict), summary, cases)


def _categories(comparison: Comparison, t: Translator) -> Iterator[_Test]:
    rises = {rise.category: rise for rise in comparison.error_rises}
    for name, change in comparison.categories.items():
        if name in rises and change.verdict != "regressed":
            yield _Test(f"category {name}", "error", facts.errors_sentence(rises[name], t))
            continue
        figures = (
            f"{points(change.delta)} points ({facts.interval(change, Translator('comparison'))})"
        )
        message = f"{change.verdict}: {figures}, {change.broken} broken, {change.fixed} fixed"
        outcome = "skipped" if change.suspect or not change.paired else None
        if change.verdict == "regressed":
            outcome = "failure"
        yield _Test(f"category {name}", outcome, message)
