"""The `evalkeel` fixture. pytest loads this in every project, so it imports the rest on use."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from evalkeel.workflows.assertions import Evaluations


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("evalkeel").addoption
    add("--evalkeel-dir", metavar="DIR", help="the results folder (default: eval_results)")
    add("--evalkeel-baseline", metavar="RUN_OR_FILE", help="default: the pinned baseline")
    add(
        "--evalkeel-fail-inconclusive",
        action="store_true",
        help="fail, rather than warn, where a drop cannot be ruled out",
    )


@pytest.fixture(scope="session")
def evalkeel(pytestconfig: pytest.Config) -> "Evaluations":
    """Runs suites: `evalkeel.run(suite, model)` gives a report with assertions on it."""
    from evalkeel.workflows.assertions import Evaluations

    return Evaluations(
        results_dir=pytestconfig.getoption("evalkeel_dir"),
        baseline=pytestconfig.getoption("evalkeel_baseline"),
        strict=pytestconfig.getoption("evalkeel_fail_inconclusive"),
    )
