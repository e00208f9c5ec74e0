"""Score rows that already hold a `response`. No model is asked, except a judge."""

from argparse import ArgumentParser, Namespace

from evalkeel.cli import options
from evalkeel.cli.running import make_runs
from evalkeel.workflows.recorded import score


def configure(parser: ArgumentParser) -> None:
    options.add_suite(parser, "FILE")
    parser.add_argument("--name", metavar="MODEL", help="default: the rows' 'model'")
    parser.add_argument("--at", metavar="ISO_TIME", help="when the answers were given")
    parser.add_argument("--run-id", metavar="ID")
    parser.add_argument("--model-version", metavar="V")
    options.add_output(parser)
    options.add_scoring(parser)
    options.add_calls(parser)
    options.add_floors(parser)


def main(args: Namespace) -> int:
    settings = options.settings_from(args)
    return make_runs(
        args,
        settings,
        lambda observers: score(
            options.suite_path(settings),
            name=args.name,
            at=args.at,
            run_id=args.run_id,
            observers=observers,
            settings=settings,
        ),
    )
