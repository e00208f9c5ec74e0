"""A comparison as JUnit XML: a test for the total, for each category and for each floor.

It has a failure or an error exactly when the command's exit status is not 0.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from evalkeel.analysis.compare.comparison import Comparison
from evalkeel.locale import Translator
from evalkeel.report.comparison import facts
from evalkeel.report.text import points, printable

_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


class _Test(NamedTuple):
    name: str
    outcome: str | None
    """`failure`, `error` or `skipped`; None for a pass."""
    message: str
    body: str = ""


def comparison_junit(comparison: Comparison, *, language: str = "en", strict: bool = False) -> str:
    tests = list(_tests(comparison, language, strict))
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
    summary, t = comparison.summary[language], Translator("comparison", language)
    cases = "\n".join(facts.case_lines(comparison.broken_cases, t))
    if comparison.incomplete and comparison.verdict != "regressed":
        yield _Test("no regression", "error", summary, comparison.incomplete)
    else:
        outcomes = {"regressed": "failure", "inconclusive": "failure" if strict else "skipped"}
        yield _Test("no regression", outcomes.get(comparison.verdict), summary, cases)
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
    for name, floor in facts.floors(comparison).items():
        outcome = {True: None, False: "failure", None: "skipped"}[floor.met]
        yield _Test(f"{name} floor", outcome, facts.floor_remark(name, floor, t))
