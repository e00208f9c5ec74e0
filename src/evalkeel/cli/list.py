"""List the runs, the newest last."""

from argparse import ArgumentParser, Namespace

from evalkeel.base.errors import InputError
from evalkeel.cli import options, output
from evalkeel.record.directory import RunRecord, list_runs


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--last", type=int, metavar="N", help="only the newest N")


def main(args: Namespace) -> int:
    folder = options.settings_from(args).results_dir
    records = list(filter(_has_a_report, list_runs(folder)))[-args.last if args.last else 0 :]
    if args.json:
        for record in records:
            output.emit({**record.report(), "kind": record.meta.kind, "state": record.state()})
    elif records:
        from evalkeel.report.terminal.runs import print_runs

        print_runs(records)
    else:
        output.note(f"There are no runs in {folder}. Make one with 'evalkeel run'.")
    return 0


def _has_a_report(record: RunRecord) -> bool:
    try:
        return not record.finished or bool(record.report())
    except InputError as error:
        output.note(f"warning: {error}")
        return False
