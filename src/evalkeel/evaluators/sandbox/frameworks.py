"""Runs inside the sandbox, with the globals of `harness`: hands the tests to unittest or pytest.

A framework reports a failure and goes on, so each runner here raises the first one again. Each
returns how many tests ran. Only jobs that need a framework load this file.
"""

import sys
import unittest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from types import ModuleType
    from typing import Any

    from evalkeel.evaluators.sandbox.harness import (
        Tampering,
        finish,
        places,
        test_functions,
    )

_PYTEST_OPTIONS = (
    "--exitfirst --capture=no --assert=plain --noconftest --config-file={0}/pytest.ini "
    "--basetemp={0}/tmp -p no:terminal -p no:cacheprovider -p no:faulthandler "
    "-p no:unraisableexception"
)


def load_framework(name: str) -> "list[ModuleType]":
    """The modules that the framework is made of, all loaded before the answer can touch them."""
    if name == "pytest":
        from _pytest.config import default_plugins

        for plugin in default_plugins:
            __import__(f"_pytest.{plugin}")
    roots = ("unittest", "pytest", "_pytest", "pluggy")
    return [module for key, module in sys.modules.items() if key.partition(".")[0] in roots]


def adopt_test_cases(module: "ModuleType", classes: list[type]) -> None:
    """Name the classes that the module made but does not hold, such as those in a function."""
    held = set(map(id, vars(module).values()))
    for number, made in enumerate(classes):
        if issubclass(made, unittest.TestCase) and not (id(made) in held or made.__subclasses__()):
            setattr(module, f"{made.__name__}_{number}", made)


def _skips_by_the_answer(*skips: "BaseException | None") -> "list[BaseException]":
    return [
        Tampering("the code skipped a test").with_traceback(skip.__traceback__)
        for skip in skips
        if skip and any(file == "<answer>" for file, _ in places(skip))
    ]


class _Result(unittest.TestResult):
    def __init__(self) -> None:
        super().__init__()
        self.raised: list[BaseException] = []
        self.ran = 0

    def addSuccess(self, test: "Any", err: "Any" = None) -> None:
        self.ran += 1

    def addError(self, test: "Any", err: "Any") -> None:
        self.raised.append(err[1])
        self.stop()

    addExpectedFailure, addFailure = addSuccess, addError

    def addSubTest(self, test: "Any", subtest: "Any", error: "Any") -> None:
        (self.addError if error else self.addSuccess)(test, error)

    def addSkip(self, test: "Any", reason: str) -> None:
        self.raised += _skips_by_the_answer(sys.exception())

    def addUnexpectedSuccess(self, test: "Any") -> None:
        self.raised.append(AssertionError(f"{test} was expected to fail"))


def run_unittest(modules: "list[ModuleType]", candidates: "dict[str, object]") -> int:
    result = _Result()
    for module in modules:
        sys.modules["__main__"] = module  # Where unittest looks for setUpModule.
        for name, value in list(vars(module).items()):
            is_class = name.startswith("Test") and isinstance(value, type)
            if is_class and not issubclass(value, unittest.TestCase):
                setattr(module, name, _as_test_case(value))
        suite = unittest.TestLoader().loadTestsFromModule(module)
        suite.addTests(map(unittest.FunctionTestCase, test_functions(module, candidates)))
        suite.run(result)
        if result.raised:
            raise result.raised[0]
        result._previousTestClass = None  # type: ignore[attr-defined]
    return result.ran


def _as_test_case(plain: type) -> type:
    """For a sandbox without pytest. A class that needs more of pytest is refused at load."""
    tests = [n for n in dir(plain) if n.startswith("test") and callable(getattr(plain, n))]

    def method(name: str) -> "Any":
        def run(case: unittest.TestCase) -> None:
            test = getattr(instance := plain(), name)
            call(instance, "setup_method", test)
            case.addCleanup(call, instance, "teardown_method", test)
            finish(test())

        return run

    def call(instance: object, name: str, test: object) -> None:
        if hook := getattr(instance, name, None):
            hook(*[test][: hook.__code__.co_argcount - 1])

    return type(plain.__name__, (unittest.TestCase,), {name: method(name) for name in tests})


def run_pytest(modules: "list[ModuleType]", candidates: "dict[str, object]") -> int:
    import os
    from pathlib import Path

    import pytest

    # pytest collects files. These are empty, and stand for modules that have already been run.
    folder = Path("/tmp/.tests")
    files = {folder / f"test_{number}.py": module for number, module in enumerate(modules)}
    folder.mkdir()
    for path in (*files, folder / "pytest.ini"):
        path.touch()
    outcomes = _outcomes_plugin()
    plugins = [_modules_plugin(files, candidates), outcomes]
    options = _PYTEST_OPTIONS.format(folder).split()
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    status = pytest.main([*options, *map(str, files)], plugins)
    if outcomes.raised:
        raise outcomes.raised[0]
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        raise AssertionError(f"pytest ended with {status!r}")
    return int(outcomes.ran)


def _modules_plugin(files: "dict[Any, ModuleType]", candidates: "dict[str, object]") -> "Any":
    from inspect import iscoroutinefunction

    import pytest

    class Loaded(pytest.Module):
        def _getobj(self) -> "ModuleType":
            return files[self.path]

    class Plugin:
        def pytest_pycollect_makemodule(self, module_path: "Any", parent: "Any") -> Loaded:
            return Loaded.from_parent(parent, path=module_path)

        def pytest_runtest_setup(self, item: "Any") -> None:
            sys.modules["__main__"] = item.module

        @pytest.hookimpl(tryfirst=True)
        def pytest_pyfunc_call(self, pyfuncitem: "Any") -> None:
            if iscoroutinefunction(test := pyfuncitem.obj):
                pyfuncitem.obj = lambda **arguments: finish(test(**arguments))

    def fixture(name: str) -> "Any":
        return pytest.fixture(name=name, scope="session")(lambda self: candidates[name])

    for name in candidates:
        setattr(Plugin, f"fixture_{name}", fixture(name))
    return Plugin()


def _outcomes_plugin() -> "Any":
    import pytest

    skips = (pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest)

    class Plugin:
        raised: list[BaseException] = []
        ran = 0

        @pytest.hookimpl(wrapper=True, tryfirst=True)
        def pytest_runtest_makereport(
            self, item: "Any", call: "Any"
        ) -> "Generator[None, Any, Any]":
            # Read first, since pytest puts a skip of its own in place of unittest's.
            first = call.excinfo and call.excinfo.value
            report = yield
            error = call.excinfo and call.excinfo.value
            if report.failed:
                self.raised.append(error or AssertionError(f"{item.name}: {report.longrepr}"))
            elif isinstance(error, skips):
                self.raised += _skips_by_the_answer(first, error, error.__context__)
            elif report.when == "call":
                lenient = any(not m.kwargs.get("strict") for m in item.iter_markers("xfail"))
                self.ran += report.passed or not lenient
            return report

        def pytest_exception_interact(self, call: "Any") -> None:
            self.raised.append(call.excinfo.value)

        def pytest_internalerror(self, excinfo: "Any") -> None:
            self.raised.append(excinfo.value)

        def pytest_keyboard_interrupt(self) -> None:
            self.raised.append(SystemExit())

    return Plugin()
