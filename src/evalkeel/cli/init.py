"""Write a starter project: settings, a suite, a prompt and GitHub workflows. No file is lost."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from evalkeel.cli import output
from evalkeel.workflows.starter import init_project


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), help="default: here")


def main(args: Namespace) -> int:
    written, kept = init_project(args.folder)
    for path in kept:
        output.note(f"kept your {path}")
    output.wrote(written, as_json=args.json)
    output.note("Next: set OPENAI_API_KEY and run 'evalkeel run', or name another --model.")
    return 0
