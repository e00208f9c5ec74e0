"""What `compare` and `gate` share: their flags for a verdict, and its outputs."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from evalkeel.analysis.compare.comparison import Comparison
from evalkeel.base.errors import ExitStatus
from evalkeel.base.files import write_json, write_text
from evalkeel.cli import output
from evalkeel.locale import LANGUAGES

EXAMPLES_PRINTED = 5


def add_verdict(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("verdict").add_argument
    add("--tolerance", type=float, metavar="SHARE", help="the drop to rule out (default: 0.03)")
    add("--fail-inconclusive", action="store_true", help="exit 1 unless it is ruled out")
    add("--rescore", action="store_true", help="let paid judges score the base's answers again")
    add = parser.add_argument_group("output").add_argument
    add("--language", choices=LANGUAGES, default="en", help="of what is printed")
    add("--output", type=Path, metavar="FILE", help="also write the JSON")
    add("--markdown", type=Path, metavar="FILE", help="also write a pull request's comment")
    add("--junit", type=Path, metavar="FILE", help="also write JUnit XML")
    add("--report-url", metavar="URL", help="the Markdown's link (default: the GitHub job)")


def publish(comparison: Comparison, args: Namespace, examples: int) -> ExitStatus:
    if args.json:
        output.emit(comparison)
    else:
        from evalkeel.report.terminal.comparison import print_comparison

        print_comparison(comparison, args.language, examples)
    manner = {"language": args.language, "strict": args.fail_inconclusive}
    if args.output:
        write_json(args.output, comparison)
    if args.markdown:
        from evalkeel.report.export.comment import comparison_markdown

        url = args.report_url or _github_job_url()
        write_text(args.markdown, comparison_markdown(comparison, report_url=url, **manner))
    if args.junit:
        from evalkeel.report.export.junit import comparison_junit

        write_text(args.junit, comparison_junit(comparison, **manner))
    if comparison.incomplete and args.json:
        output.fail(" ".join([comparison.incomplete, *comparison.notes]))
    return comparison.exit_status(strict=args.fail_inconclusive)


def _github_job_url() -> str | None:
    parts = [os.environ.get(f"GITHUB_{name}") for name in ("SERVER_URL", "REPOSITORY", "RUN_ID")]
    return "{}/{}/actions/runs/{}#artifacts".format(*parts) if all(parts) else None
