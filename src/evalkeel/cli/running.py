"""What the commands that make runs share: progress, Ctrl-C, printing and the exit status."""

import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import FrameType
from typing import cast

from evalkeel.base.errors import ExitStatus, RunStopped
from evalkeel.base.files import write_json
from evalkeel.cli import output
from evalkeel.cli.progress import ProgressDisplay
from evalkeel.record.directory import RunRecord
from evalkeel.record.summary import Report
from evalkeel.report.text import one_line
from evalkeel.run.engine import Observer
from evalkeel.run.plan import resume_command
from evalkeel.settings.project import Settings
from evalkeel.workflows.validating import every_fault

_IDS_NAMED = 10
Outcomes = Callable[[list[Observer]], Iterable[Report | RunStopped]]


@contextmanager
def watched(settings: Settings) -> Iterator[list[Observer]]:
    """Show progress, say how to go on after Ctrl-C, keep a user's `print` out of the results."""
    display = ProgressDisplay()
    # CI and Docker stop a job with SIGTERM.
    before = signal.signal(signal.SIGTERM, _interrupt)
    try:
        with redirect_stdout(sys.stderr), every_fault(settings):
            yield [display]
    except KeyboardInterrupt:
        if display.run_id:
            command = resume_command(RunRecord(settings.results_dir / display.run_id))
            output.note(f"Interrupted. The rows so far are kept. To go on: {command}")
        raise
    finally:
        signal.signal(signal.SIGTERM, before)


def _interrupt(number: int, frame: FrameType | None) -> None:
    on_ctrl_c = signal.getsignal(signal.SIGINT)
    (on_ctrl_c if callable(on_ctrl_c) else signal.default_int_handler)(signal.SIGINT, frame)


def make_runs(args: Namespace, settings: Settings, outcomes: Outcomes) -> ExitStatus:
    """Print each run's report as it comes. An incomplete run outranks a low score."""
    reports: list[Report] = []
    statuses = [ExitStatus.OK]
    results = sys.stdout
    with watched(settings) as observers:
        for outcome in _caught(outcomes, observers):
            stopped = outcome if isinstance(outcome, RunStopped) else None
            report = cast(Report | None, stopped.report if stopped else outcome)
            if report:
                reports.append(report)
                with redirect_stdout(results):
                    _print(report, args, settings)
            if stopped:
                output.fail(str(stopped))
                statuses.append(ExitStatus.INCOMPLETE)
            elif report:
                statuses.append(_against_floors(report, args, settings))
    if len(reports) > 1 and not args.json:
        from evalkeel.report.terminal.runs import print_side_by_side

        print_side_by_side(reports)
    if args.output and reports:
        _write(args.output, reports, args, settings)
    return max(statuses)


def _caught(outcomes: Outcomes, observers: list[Observer]) -> Iterator[Report | RunStopped]:
    try:
        yield from outcomes(observers)
    except RunStopped as stopped:
        yield stopped


def _record(report: Report, args: Namespace, settings: Settings) -> RunRecord:
    """`resume` works where its run lies, which may be outside the results folder."""
    return getattr(args, "record", None) or RunRecord(settings.results_dir / report["run_id"])


def _print(report: Report, args: Namespace, settings: Settings) -> None:
    if args.json:
        output.emit(report)
    else:
        from evalkeel.report.terminal.runs import print_run

        print_run(report, _record(report, args, settings).path)


def _against_floors(report: Report, args: Namespace, settings: Settings) -> ExitStatus:
    if failed := report["must_pass_failed"]:
        more = f" and {len(failed) - _IDS_NAMED} more" if len(failed) > _IDS_NAMED else ""
        named = ", ".join(one_line(case_id) for case_id in failed[:_IDS_NAMED])
        output.note(f"failed: these cases must pass, and did not: {named}{more}.")
        return ExitStatus.QUALITY_FAILED
    accuracy, floor = report["accuracy"], settings.min_accuracy
    if accuracy is None or report["coverage"] < settings.min_coverage:
        record = _record(report, args, settings)
        first = next(row for row in record.rows() if row.error)
        output.fail(
            f"only {report['coverage']:.1%} of the rows were scored, and the floor is "
            f"{settings.min_coverage:.0%}. Case '{first.id}': {first.error}\n"
            f"To try those rows again: {resume_command(record)}"
        )
        return ExitStatus.INCOMPLETE
    if lost := _lost_category(report, _record(report, args, settings), settings.min_coverage):
        output.fail(lost)
        return ExitStatus.INCOMPLETE
    if floor is not None and accuracy < floor:
        output.note(f"failed: the accuracy of {accuracy:.1%} is under the floor of {floor:.1%}.")
        return ExitStatus.QUALITY_FAILED
    return ExitStatus.OK


def _lost_category(report: Report, record: RunRecord, min_coverage: float) -> str | None:
    if all(figures["coverage"] >= min_coverage for figures in report["categories"].values()):
        return None
    from evalkeel.workflows.comparing import why_a_category_is_lost  # numpy is slow to import

    if reason := why_a_category_is_lost(record, min_coverage):
        return f"{reason}\nTo try those rows again: {resume_command(record)}"
    return None


def _write(path: Path, reports: list[Report], args: Namespace, settings: Settings) -> None:
    if path.suffix.lower() == ".csv":
        from evalkeel.report.export.spreadsheet import write_rows

        write_rows(path, [_record(report, args, settings) for report in reports])
    else:
        write_json(path, reports if len(reports) > 1 else reports[0])
