"""Complete a run that was interrupted or stopped, and retry its error rows."""

from argparse import ArgumentParser, Namespace

from evalkeel.analysis.limits import refuse_uncheckable
from evalkeel.cli import options
from evalkeel.cli.running import make_runs
from evalkeel.record.directory import RunRecord
from evalkeel.settings.limits import Limits
from evalkeel.workflows.resuming import resume


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help=options.RUN_HELP)
    options.add_output(parser)
    options.add_calls(parser)
    options.add_floors(parser)


def main(args: Namespace) -> int:
    settings = options.settings_from(args)
    args.record = RunRecord.find(args.run, settings.results_dir)
    if settings.limits != Limits():
        categories = {case.category for case in args.record.suite()}
        refuse_uncheckable(settings.limits, args.record.meta, categories)
    return make_runs(
        args,
        settings,
        lambda observers: [resume(args.record, observers=observers, settings=settings)],
    )
