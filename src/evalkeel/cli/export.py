"""Write the rows of runs as CSV, or the metrics of runs side by side."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from evalkeel.cli import options, output
from evalkeel.record.directory import RunRecord, list_runs
from evalkeel.report.export.spreadsheet import csv_file, metrics_table, rows_table, write_csv


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="*", metavar="RUN", help="with none: the metrics of all runs")
    parser.add_argument(
        "--metrics", dest="figures", action="store_true", help="a line per run and category"
    )
    parser.add_argument("--output", type=Path, metavar="FILE", help="default: standard output")


def main(args: Namespace) -> int:
    folder = options.settings_from(args).results_dir
    records = [RunRecord.find(run, folder) for run in args.runs] or list_runs(folder)
    for record in records if args.runs else ():
        record.warn_if_changed()
    headings, rows = (metrics_table if args.figures or not args.runs else rows_table)(records)
    if args.output:
        with csv_file(args.output) as file:
            write_csv(file, headings, rows)
        output.wrote([args.output], as_json=args.json)
    elif args.json:
        for row in rows:
            output.emit(dict(zip(headings, row, strict=True)))
    else:
        write_csv(sys.stdout, headings, rows)
    return 0
