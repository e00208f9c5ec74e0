"""Runs inside the sandbox: the answer's code, then the tests.

A pass is proved by a secret token, which is sent only if every step returns. Exiting, printing
and writing to descriptors prove nothing. The sandbox runs this file with globals and builtins of
its own, in no module, so the answer cannot patch it. It is started once per answer, and so it
imports only what is built into Python.
"""

import builtins
import sys
from _operator import call
from itertools import islice, starmap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

REPORT_MARK = "\n\0report\0"
LACKS_MODULE = "the sandbox has no module "
LACKS_FEATURE = "the sandbox cannot give the code what it needs: "
_PARTS_THAT_WASM_LACKS = (
    *("/multiprocessing/", "/futures/process.py", "/threading.py"),
    *("/asyncio/runners.py", "/zoneinfo/"),
)
_BUILTINS = dict(vars(builtins))
_PLAIN = frozenset({bool, int, float, complex, str, bytes, type(None)})
_CONTAINERS = (list, tuple, set, frozenset)
_UNLIKELY = (object(), -982_451_653, "\0?", [-982_451_653])
_MOST_VALUES_CHECKED = 1000


class Tampering(BaseException):
    """Not an `Exception`, which a test might catch."""


def run(
    job: "dict[str, Any]", take_token: "Callable[[], str]", send: "Callable[[str], object]"
) -> None:
    trial = _Trial(job)
    try:
        steps = (
            (trial.load,),
            (trial.define, compile(job["program"], "<answer>", "exec")),
            (trial.share_names,),
            (exec, compile(job.pop("tests"), "<tests>", "exec"), trial.scope),
            (trial.check_modules,),
        )
        _forbid_introspection()
        # The token and the steps left are only on the interpreter's stack, which has no name and
        # which frames do not show.
        send([REPORT_MARK + take_token(), *starmap(call, steps)][0])
    except BaseException as error:
        send(REPORT_MARK + trial.explain(error))


def _forbid_introspection() -> None:
    """Close the plain ways to that stack, and to skipping lines. The hook cannot be removed."""

    def hook(event: str, _: object) -> None:
        if event.startswith(("gc.get_", "sys.settrace", "sys.setprofile", "sys.monit")):
            raise RuntimeError(f"{event} is not allowed in the sandbox")

    sys.addaudithook(hook)
    # doctest calls it in passing, and right code often ends by running doctest.
    sys.settrace = lambda _: None


class _Scope(dict):  # type: ignore[type-arg]
    """The tests' globals. What they define, such as a node class, the answer may use too."""

    solution: "dict[str, Any]"

    def __setitem__(self, name: str, value: object) -> None:
        super().__setitem__(name, value)
        if name not in _BUILTINS:
            self.solution.setdefault(name, value)


class _Trial:
    def __init__(self, job: "dict[str, Any]") -> None:
        self._job = job
        self._originals: list[tuple[Any, dict[str, Any]]] = []
        self._last: list[object] = []
        sys.modules["solution"] = module = type(sys)("solution")
        self.solution = vars(module)
        self.solution.update(__builtins__=builtins, __file__="solution.py")
        # Python's own come from `site`, which is slow to load.
        vars(builtins).update(exit=sys.exit, quit=sys.exit, help=print)
        self.scope = _Scope()
        self.scope.solution = self.solution

    def load(self) -> None:
        for name in self._job["modules"]:
            __import__(name)
            module = sys.modules[name]
            for owner in (module, module.TestCase) if name == "unittest" else (module,):
                functions = {key: value for key, value in vars(owner).items() if callable(value)}
                self._originals.append((owner, functions))
        self._modules = {name: sys.modules[name] for name in self._job["modules"]}
        for source in self._job["support"]:
            try:  # noqa: SIM105
                exec(source, self.solution)
            except Exception:
                pass

    def define(self, program: "Any") -> None:
        try:
            exec(program, self.solution)
        except (Exception, SystemExit) as error:
            if not (self._job["examples_may_fail"] and _is_from_an_example(error)):
                raise

    def share_names(self) -> None:
        """The tests see what the answer defined, except where it would hide a builtin."""
        function = self._job["function"]
        if function in self.solution:
            self.scope.update(candidate=self.solution[function])
        elif function in _BUILTINS:
            raise NameError(f"name '{function}' is not defined")
        names = self.solution.items()
        self.scope.update({k: v for k, v in names if k not in _BUILTINS or k == function})
        self.scope.update(
            __name__="__main__",
            __builtins__=dict(_BUILTINS),
            __seen__=self._seen,
            __run_class__=_run_class,
            __run_test__=_run_test,
        )

    def check_modules(self) -> None:
        for name, module in self._modules.items():
            if sys.modules.get(name) is not module:
                raise Tampering(f"the code replaced the module {name}, which the tests use")
        for owner, functions in self._originals:
            for name, original in functions.items():
                if vars(owner).get(name) is not original:
                    raise Tampering(f"the code replaced {owner.__name__}.{name}")

    def _seen(self, result: object) -> object:
        self._last = [result]
        waiting = [result]
        for _, value in zip(range(_MOST_VALUES_CHECKED), waiting, strict=False):
            if type(value) in _PLAIN:
                continue
            if type(value) not in (dict, *_CONTAINERS) and _matches_anything(value):
                raise Tampering(f"the code returned a {type(value).__name__} that equals anything")
            if isinstance(value, (dict, *_CONTAINERS)):
                items = value.values() if isinstance(value, dict) else value
                waiting += islice(items, max(0, _MOST_VALUES_CHECKED - len(waiting)))
        return result

    def explain(self, error: BaseException) -> str:
        """The line of the tests (0 for none), and on the next line what happened."""
        places = _places(error)
        line = [0, *(line for file, line in places if file == "<tests>")][-1]
        if isinstance(error, SystemExit):
            what = "the code exited before the tests had finished"
        elif isinstance(error, MemoryError):
            what = "the code went over the memory limit"
        elif isinstance(error, ModuleNotFoundError) and "." not in (error.name or "."):
            what = f"{LACKS_MODULE}{error.name}"
        elif part := _lacking_part(error):
            what = LACKS_FEATURE + part.strip("/")
        elif isinstance(error, Tampering):
            what = str(error)
        else:
            what = f"{type(error).__name__}: {error}".removesuffix(": ")
        if type(error) is AssertionError and self._last:
            what += f" (the last call gave {self._last[0]!r:.200})"
        return f"{line}\n{what:.1000}"


def _places(error: BaseException) -> list[tuple[str, int]]:
    """The file and line of each call that led to the error."""
    places, trace = [], error.__traceback__
    while trace:
        places.append((trace.tb_frame.f_code.co_filename, trace.tb_lineno))
        trace = trace.tb_next
    return places


def _is_from_an_example(error: BaseException) -> bool:
    """Whether the answer failed only in showing or trying what it had defined."""
    files = [file for file, _ in _places(error)]
    if isinstance(error, SystemExit):
        return files[-1].endswith("unittest/main.py")
    if isinstance(error, OSError | MemoryError | ImportError):
        return False
    return isinstance(error, EOFError | AssertionError) or files.count("<answer>") > 1


def _lacking_part(error: BaseException) -> str | None:
    """The part of the standard library that failed because of the sandbox, if one did."""
    files = [file for file, _ in _places(error)]
    if sys.platform == "wasi":
        return next((part for part in _PARTS_THAT_WASM_LACKS if part in files[-1]), None)
    spawning = isinstance(error, OSError) and any("/multiprocessing/" in file for file in files)
    return "multiprocessing" if spawning else None


def _matches_anything(value: "Any") -> bool:
    for probe in (
        lambda: any(value == other for other in _UNLIKELY),
        lambda: any((value != other) is False for other in _UNLIKELY),
        lambda: abs(value - 982_451_653) < 1 and abs(value - 7) < 1,
    ):
        try:
            if probe():
                return True
        except Exception:
            continue
    return False


def _run_class(tests: "Any") -> None:
    """Run a unittest or pytest class. The first failure is raised."""
    if is_unittest := hasattr(tests, "setUpClass"):
        tests.setUpClass()
    for name in dir(tests):
        method = getattr(tests, name)
        if not (name.startswith("test") and callable(method)):
            continue
        if not is_unittest:
            instance = tests()
            if hasattr(instance, "setup_method"):
                instance.setup_method()
            _run_test(getattr(instance, name))
        else:
            try:
                tests(name).debug()
            except sys.modules["unittest"].SkipTest:
                pass


def _run_test(test: "Any", *arguments: object) -> None:
    """Call a test function, once for each set of pytest's parameters."""
    calls: list[dict[str, object]] = [{}]
    for mark in getattr(test, "pytestmark", ()):
        if mark.name in ("skip", "xfail"):
            return
        if mark.name == "parametrize":
            calls = [known | more for known in calls for more in _parameters(*mark.args[:2])]
    for parameters in calls:
        if hasattr(result := test(*arguments, **parameters), "__await__"):
            import asyncio

            asyncio.run(result)


def _parameters(names: "Any", rows: "Any") -> list[dict[str, object]]:
    bare = isinstance(names, str) and "," not in names
    names = names.replace(",", " ").split() if isinstance(names, str) else names
    values = (row.values if hasattr(row, "marks") else [row] if bare else row for row in rows)
    return [dict(zip(names, row, strict=True)) for row in values]
