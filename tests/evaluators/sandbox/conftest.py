import asyncio
from importlib.util import find_spec

import pytest

from evalkeel.base.errors import InputError
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion
from evalkeel.evaluators.sandbox.evaluator import UnitTest
from evalkeel.runners.pool import ModelPool
from tests.support.needs import missing


@pytest.fixture
def sandbox():
    return "auto"


@pytest.fixture
def verdict(sandbox):
    def run(answer, tests="assert double(2) == 4", test_function="double", **options):
        if sandbox == "wasm" and not find_spec("eryx"):
            missing("the sandbox extra")
        evaluator = UnitTest(test_function=test_function, tests=tests, sandbox=sandbox, **options)
        try:
            evaluator.prepare(ModelPool())
        except InputError as error:
            missing(f"a sandbox: {error}")
        return asyncio.run(evaluator.evaluate(EvalSample(), Completion(answer)))

    return run
