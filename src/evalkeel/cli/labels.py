"""Write a blind random sample for people to label, or import their labels."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from evalkeel.base.errors import InputError
from evalkeel.cli import options, output
from evalkeel.record.directory import RunRecord
from evalkeel.record.labels import all_labels
from evalkeel.workflows.labelling import Sheet, import_labels, write_sample


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help=options.RUN_HELP)
    add("file", nargs="?", type=Path, metavar="FILE", help="to import: a table with id and label")
    add(
        "--sample",
        dest="blank",
        type=Path,
        metavar="FILE.csv",
        help="write rows to label, without their scores",
    )
    add("--size", type=int, default=200, metavar="N", help="of the sample (default: 200)")
    add_sheet(parser)


def add_sheet(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading labels").add_argument
    add("--metric", dest="metric_name", metavar="NAME", help="the one metric that they are about")
    add("--column", metavar="NAME", help="the column that holds them (default: label)")
    add("--scale", type=float, nargs=2, default=(0, 1), metavar=("LOW", "HIGH"), help="of grades")
    add("--encoding", help="the file's text encoding, if it is found wrongly")


def main(args: Namespace) -> int:
    settings = options.settings_from(args)
    record = RunRecord.find(args.run, settings.results_dir)
    sheet = Sheet(args.column, tuple(args.scale), settings.encoding, args.metric_name)
    imported = import_labels(record, args.file, sheet) if args.file else 0
    if args.blank:
        if args.blank.exists():
            raise InputError(f"{args.blank} exists, and may hold labels. Choose another name.")
        write_sample(record, args.blank, max(0, args.size), args.metric_name)
        output.note(f"Fill in the 'label' column, then: evalkeel labels {args.run} {args.blank}")
    total = len(all_labels(record))
    if args.json:
        output.emit({"run_id": record.run_id, "imported": imported, "labels": total})
    else:
        print(f"run {record.run_id} has {total:,} labels ({imported:,} imported now)")
    return 0
