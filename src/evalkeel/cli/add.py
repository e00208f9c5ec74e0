"""Add a run's cases, such as failures in production, to the end of a suite file."""

from argparse import ArgumentParser, Namespace

from evalkeel.cli import options, output
from evalkeel.report.text import first_ids, one_line
from evalkeel.workflows.adding import add


def configure(parser: ArgumentParser) -> None:
    flag = parser.add_argument
    flag("run", metavar="RUN", help=options.RUN_HELP)
    flag("--case", dest="ids", metavar="ID", required=True, **options.MANY)
    flag("--to", metavar="SUITE", required=True, help="YAML, JSON, JSONL, CSV or TSV; may be new")
    flag("--reference", metavar="TEXT", help="the right answer, for one case")
    options.add_reading(parser)


def main(args: Namespace) -> int:
    settings = options.settings_from(args)
    outcome = add(args.run, args.ids, args.to, reference=args.reference, settings=settings)
    if args.json:
        output.emit(outcome)
        return 0
    print(f"Added to {outcome.suite}: {first_ids(outcome.added) or 'nothing'}.")
    for old, new in outcome.renamed.items():
        print(f"'{one_line(old)}' is '{one_line(new)}' there.")
    for old, there in outcome.skipped.items():
        print(f"'{one_line(old)}' is left out: the suite asks it already, as '{one_line(there)}'.")
    return 0
