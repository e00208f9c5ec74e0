"""Score a run's stored answers again, as a new run. No model is asked, except a judge."""

from argparse import ArgumentParser, Namespace

from evalkeel.cli import options
from evalkeel.cli.running import make_runs
from evalkeel.workflows.recorded import rescore


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help=options.RUN_HELP)
    parser.add_argument("--run-id", metavar="ID")
    options.add_output(parser)
    options.add_scoring(parser)
    options.add_calls(parser)
    options.add_floors(parser)


def main(args: Namespace) -> int:
    settings = options.settings_from(args)
    return make_runs(
        args,
        settings,
        lambda observers: [
            rescore(args.run, run_id=args.run_id, observers=observers, settings=settings)
        ],
    )
