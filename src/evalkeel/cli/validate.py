"""Check a suite, its prompt and its evaluators, and list every fault. No model is called."""

from argparse import ArgumentParser, Namespace
from typing import TypedDict

from evalkeel.base.errors import InputError
from evalkeel.base.redaction import redact
from evalkeel.cli import options, output
from evalkeel.cli.requirements import metrics_of_cases, refuse_unknown_floors, whole_suite
from evalkeel.core.score import UNNAMED
from evalkeel.report.text import count, one_line
from evalkeel.settings.project import Settings
from evalkeel.suite.suite import EvalSuite
from evalkeel.workflows.pipeline import filter_suite
from evalkeel.workflows.validating import Validation, validate

_LEVELS = ("easy", "medium", "hard")
_CATEGORIES_SHOWN = 40


class _Metric(TypedDict):
    cases: int
    must_pass: int
    """In how many of those the metric itself is marked so."""


def configure(parser: ArgumentParser) -> None:
    options.add_suite(parser)
    options.add_prompt(parser)
    options.add_scoring(parser)
    parser.add_argument("--base-url", metavar="URL", help="for the judges on this command line")


def main(args: Namespace) -> int:
    settings = options.settings_from(args)
    try:
        found = validate(options.suite_path(settings), settings)
        refuse_unknown_floors(options.suite_path(settings), settings)
    except InputError as error:
        if args.json:
            output.emit({"valid": False, "faults": [redact(fault) for fault in error.faults]})
        raise
    suite = filter_suite(whole_suite(options.suite_path(settings), settings), settings)
    metrics, must_pass = _metrics(suite, settings), sum(case.must_pass for case in suite)
    if args.json:
        output.emit({"valid": True, **found, "metrics": metrics, "must_pass": must_pass})
    else:
        _print(found, metrics, must_pass)
    return 0


def _metrics(suite: EvalSuite, settings: Settings) -> dict[str, _Metric]:
    """Empty if no metric has a name."""
    found: dict[str, _Metric] = {}
    for metric in metrics_of_cases(suite, settings):
        counts = found.setdefault(metric.name, _Metric(cases=0, must_pass=0))
        counts["cases"] += 1
        counts["must_pass"] += metric.must_pass
    return {} if list(found) == [UNNAMED] else found


def _print(found: Validation, metrics: dict[str, _Metric], must_pass: int) -> None:
    from evalkeel.report.terminal.console import show, table

    rows = [
        [one_line(name), count(sum(levels.values())), *(count(levels.get(k, 0)) for k in _LEVELS)]
        for name, levels in found["categories"].items()
    ]
    hidden = len(rows) - _CATEGORIES_SHOWN
    title = " ".join(filter(None, (found["name"], found["version"])))
    cases = f"{found['cases']:,} case{'' if found['cases'] == 1 else 's'}"
    show(
        f"{title} is valid: {cases}, hash {found['hash']}\n",
        table(["category", "cases", *_LEVELS], rows[:_CATEGORIES_SHOWN]),
        *([f"... and {hidden:,} more categories"] if hidden > 0 else []),
        "\nScored by: " + ", ".join(f"{name} {n:,}" for name, n in found["evaluators"].items()),
    )
    if metrics:
        lines = ([name, count(n["cases"]), count(n["must_pass"])] for name, n in metrics.items())
        show("", table(["metric", "cases", "must pass in"], lines))
    if must_pass:
        show(f"Cases that must pass: {must_pass:,}")
