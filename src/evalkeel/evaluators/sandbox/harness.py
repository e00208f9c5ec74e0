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
    from collections.abc import Callable, Iterator
    from types import ModuleType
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
_MAX_VALUES_CHECKED = 1000


class Tampering(BaseException):
    """The answer interfered with the tests. It is no `Exception`, so that no test catches it."""


def run(
    job: "dict[str, Any]", take_token: "Callable[[], str]", send: "Callable[[str], object]"
) -> None:
    trial = _Trial(job)
    try:
        steps = (
            (trial.load,),
            (exec, compile(job["program"], "<answer>", "exec"), trial.solution),
            (trial.check_modules,),
            (trial.test, [(compile(s, "<tests>", "exec"), h) for s, h in job.pop("tests")]),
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


class _TopLevel:
    """The tests' top level. What they define, such as a node class, the answer may use too."""

    def __init__(self, names: "dict[str, Any]", solution: "dict[str, Any]") -> None:
        self._names, self._solution = names, solution
        self.keys = names.keys

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> object:
        return self._names[name]

    def __delitem__(self, name: str) -> None:
        del self._names[name]

    def __setitem__(self, name: str, value: object) -> None:
        self._names[name] = value
        if name not in _BUILTINS:
            self._solution.setdefault(name, value)


class _Trial:
    def __init__(self, job: "dict[str, Any]") -> None:
        self._job = job
        self._originals: list[tuple[Any, dict[str, Any]]] = []
        self._last: list[object] = []
        self._classes: list[type] = []
        sys.modules["solution"] = module = type(sys)("solution")
        self.solution = vars(module)
        self.solution.update(__builtins__=builtins, __file__="solution.py")
        # Python's own come from `site`, which is slow to load.
        vars(builtins).update(exit=sys.exit, quit=sys.exit, help=print)

    def load(self) -> None:
        for name in self._job["modules"]:
            __import__(name)
        self._modules = {name: sys.modules[name] for name in self._job["modules"]}
        owners: list[Any] = list(self._modules.values())
        if self._job["framework"]:
            exec(self._job["framework_source"], globals())
            parts = globals()["load_framework"](self._job["framework"])
            self._modules |= {part.__name__: part for part in parts}
            owners += parts
            owners += {v for part in parts for v in vars(part).values() if _is_class_of(v, part)}
        self._originals = [(owner, _functions(owner)) for owner in owners]
        for source in self._job["support"]:
            try:  # noqa: SIM105
                exec(compile(source, "<answer>", "exec"), self.solution)
            except Exception:
                pass

    def test(self, sections: "list[tuple[Any, tuple[str, ...]]]") -> None:
        given = self._answers_names()
        candidates = dict.fromkeys(self._job["candidate_names"], given.get("candidate"))
        modules = self._run_sections(sections, given)
        if self._job["framework"]:
            ran = globals()[f"run_{self._job['framework']}"](modules, candidates)
        else:
            ran = len([test() for module in modules for test in test_functions(module, candidates)])
        if not (ran or self._job["checks_itself"]):
            raise Tampering("no test ran: all were skipped, or none was found")

    def _answers_names(self) -> "dict[str, Any]":
        """The answer's names that the tests may see: all but those that would hide a builtin."""
        function = self._job["function"]
        given = {k: v for k, v in self.solution.items() if k not in _BUILTINS or k == function}
        if function in given:
            given["candidate"] = given[function]
        elif function in _BUILTINS:
            raise NameError(f"name '{function}' is not defined")
        return given

    def _run_sections(
        self, sections: "list[tuple[Any, tuple[str, ...]]]", given: "dict[str, Any]"
    ) -> "list[ModuleType]":
        """A module for each section, which holds no test or hook but that section's own."""
        own = {"__seen__": self._seen, "__finish__": finish, "__build_class__": self._build_class}
        answers, modules, hidden = dict(self.solution), [], []
        for code, helpers in sections:
            names = vars(module := type(sys)("__main__"))
            names.update({k: v for k, v in given.items() if k not in own})
            names.update(__name__="__main__", __builtins__=_BUILTINS | own)
            if self._job["framework"]:
                sys.modules["__main__"] = module
            first_class = len(self._classes)
            exec(code, names, _TopLevel(names, self.solution))  # type: ignore[arg-type]
            if self._job["framework"]:
                globals()["adopt_test_cases"](module, self._classes[first_class:])
            foreign = [k for k, v in answers.items() if names.get(k) is v and k != "__file__"]
            earlier = [k for k, v in given.items() if names.get(k) is v and _is_test(k, v)]
            hidden.append({*foreign, *earlier, *helpers} - {"__builtins__"})
            modules.append(module)
            given = names
        for names, others in zip(map(vars, modules), hidden, strict=True):
            # As builtins they can still be used, but no framework collects them.
            names["__builtins__"].update({k: v for k, v in given.items() if k not in names})
            names["__builtins__"].update({k: names.pop(k) for k in others if k in names})
            names["__builtins__"].update(own)
        return modules

    def _build_class(self, *arguments: object, **options: object) -> object:
        if isinstance(made := _BUILTINS["__build_class__"](*arguments, **options), type):
            self._classes.append(made)
        return made

    def check_modules(self) -> None:
        for name, module in self._modules.items():
            if sys.modules.get(name) is not module:
                raise Tampering(f"the code replaced the module {name}, which the tests use")
        for owner, functions in self._originals:
            # What is added to a class can hide what it inherits.
            for name in functions | (_functions(owner) if isinstance(owner, type) else {}):
                if vars(owner).get(name) is not functions.get(name):
                    raise Tampering(f"the code replaced {owner.__name__}.{name}")

    def _is_the_tests_own(self, kind: type) -> bool:
        """Whether the class comes from the tests, which may also match with `mock.ANY`."""
        mock = sys.modules.get("unittest.mock")
        if mock and self._job["trusts_mocks"]:
            mocks = (type(mock.ANY), type(mock.call), mock.NonCallableMock)
            if kind in mocks or issubclass(kind, mock.NonCallableMock):
                return True
        return any(kind is made for made in self._classes)

    def _seen(self, result: object) -> object:
        self._last = [result]
        waiting = [result]
        for _, value in zip(range(_MAX_VALUES_CHECKED), waiting, strict=False):
            if type(value) in _PLAIN or self._is_the_tests_own(type(value)):
                continue
            if type(value) not in (dict, *_CONTAINERS) and _matches_anything(value):
                raise Tampering(f"the code returned a {type(value).__name__} that equals anything")
            if isinstance(value, (dict, *_CONTAINERS)):
                items = value.values() if isinstance(value, dict) else value
                waiting += islice(items, max(0, _MAX_VALUES_CHECKED - len(waiting)))
        return result

    def explain(self, error: BaseException) -> str:
        """The line of the tests (0 for none), and on the next line what happened."""
        line = [0, *(line for file, line in places(error) if file == "<tests>")][-1]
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


def places(error: BaseException) -> list[tuple[str, int]]:
    """The file and line of each call that led to the error."""
    found, trace = [], error.__traceback__
    while trace:
        found.append((trace.tb_frame.f_code.co_filename, trace.tb_lineno))
        trace = trace.tb_next
    return found


def _functions(owner: object) -> "dict[str, Any]":
    members = vars(owner).items()
    return {k: v for k, v in members if callable(v) or isinstance(v, classmethod | property)}


def _is_class_of(value: object, module: "ModuleType") -> bool:
    return isinstance(value, type) and value.__module__ == module.__name__


def _is_test(name: str, value: object) -> bool:
    if isinstance(value, type):
        return name.startswith("Test") or hasattr(value, "defaultTestResult")
    return name.startswith("test") and (hasattr(value, "__code__") or hasattr(value, "func"))


def _lacking_part(error: BaseException) -> str | None:
    """The part of the standard library that failed because of the sandbox, if one did."""
    files = [file for file, _ in places(error)]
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


def test_functions(
    module: "ModuleType", candidates: "dict[str, object]"
) -> "Iterator[Callable[[], None]]":
    """The module's `test*` functions, ready to be called."""

    def ready(test: "Any") -> "Callable[[], None]":
        code = getattr(getattr(test, "__wrapped__", test), "__code__", None)
        required = code.co_argcount - len(test.__defaults__ or ()) if code else 0
        names = code.co_varnames[:required] if code else ()
        return lambda: finish(test(*(candidates[name] for name in names if name in candidates)))

    for name, value in list(vars(module).items()):
        if _is_test(name, value) and not isinstance(value, type):
            yield ready(value)


def finish(result: "Any") -> None:
    """Run the body of an async test."""
    if hasattr(result, "__await__"):
        import asyncio

        asyncio.run(result)
