"""Say whether NEW got worse than BASE, why, and on which cases. Exit 1 if it regressed."""

from argparse import ArgumentParser, Namespace

from evalkeel.analysis.compare.comparison import EXAMPLES
from evalkeel.cli import options, verdicts
from evalkeel.cli.running import watched
from evalkeel.workflows.comparing import compare


def configure(parser: ArgumentParser) -> None:
    base_help = f"{options.RUN_HELP}; a baseline file; or 'baseline' for the pinned one"
    parser.add_argument("base", metavar="BASE", help=base_help)
    parser.add_argument("new", metavar="NEW", help=options.RUN_HELP)
    parser.add_argument("--examples", type=int, metavar="N", help="broken and fixed cases to show")
    parser.add_argument("--min-coverage", type=float, metavar="SHARE", help="default: 0.95")
    verdicts.add_verdict(parser)
    options.add_limits(parser, against_baseline=True)
    add = parser.add_argument_group("with --rescore").add_argument
    add("--base-url", metavar="URL", help="the judges' address, if it has moved")
    add("--budget", type=float, metavar="DOLLARS", help="the most to spend on judges")


def main(args: Namespace) -> int:
    settings = options.settings_from(args)
    kept = EXAMPLES if args.examples is None else args.examples
    with watched(settings):
        comparison = compare(
            args.base, args.new, rescore=args.rescore, examples=kept, settings=settings
        )
    return verdicts.publish(
        comparison, args, verdicts.EXAMPLES_PRINTED if args.examples is None else kept
    )
