"""The answer's code passes the case's tests."""

import ast
import re
import sys
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import msgspec

from evalkeel.base.errors import InputError
from evalkeel.base.validation import Share
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion, Flag
from evalkeel.core.score import Verdict
from evalkeel.evaluators.base import Evaluator, EvaluatorError
from evalkeel.evaluators.sandbox.examples import without_examples
from evalkeel.evaluators.sandbox.execution import (
    Outcome,
    SandboxName,
    execute_in_turn,
    open_sandbox,
)
from evalkeel.evaluators.sandbox.extraction import Code, extract_code
from evalkeel.evaluators.sandbox.harness import LACKS_FEATURE, LACKS_MODULE
from evalkeel.evaluators.sandbox.packages import DISTRIBUTIONS, imported_by, is_real
from evalkeel.evaluators.sandbox.sandbox import Job, SandboxError, source_of
from evalkeel.evaluators.sandbox.script import write_script
from evalkeel.evaluators.sandbox.syntax import parse
from evalkeel.runners.pool import ModelPool

_LONGEST_ANSWER = 200_000
_OUTPUT_KEPT = 2000
# A frame leads to the tests' own variables. Its attributes cannot be guarded while the code runs.
_FRAME_SOURCE = re.compile(r"_getframe|currentframe|(?:tb|gi|cr)_frame|inspect|traceback|signal")
_FRAME_ACCESS = re.compile(r"""[."']f_(?:back|globals|locals|builtins|code)\b""")
_MOCKS = re.compile(r"(?:unittest\.)?mock|ANY|\w*Mock")


@dataclass(kw_only=True, eq=False)
class UnitTest(Evaluator):
    test_function: str | None = None
    """The function or class that the answer must define."""
    tests: str | tuple[str, ...] = ""
    starter: str = ""
    """Code that the answer continues or relies on."""
    timeout: Annotated[float, msgspec.Meta(ge=0.1, le=3600)] = 10.0
    """Seconds of CPU time, and apart from that seconds of sleep."""
    memory_mb: Annotated[int, msgspec.Meta(ge=64, le=65536)] = 512
    sandbox: SandboxName = "auto"
    pass_mark: Share = 1.0
    revision: ClassVar[int] = 2

    def __post_init__(self) -> None:
        if self.test_function is not None and not self.test_function.isidentifier():
            raise InputError(
                f"'{self.test_function}' is not a Python name. Give 'test_function' the name alone."
            )
        self._script = write_script(self.tests, self.test_function)

    def prepare(self, models: ModelPool) -> None:
        self._sandbox = open_sandbox(self.sandbox)
        self._framework = self._choose_framework()
        for module in (name.partition(".")[0] for name in self._script.modules):
            if not (module in sys.stdlib_module_names or self._sandbox.lends(module)):
                raise InputError(f"the tests import '{module}'. {self._how_to_get(module)}")

    def _choose_framework(self) -> str | None:
        """The test framework to use. None is quickest, and is enough for asserts and functions."""
        script = self._script
        if (script.needs_pytest or script.has_plain_classes) and self._sandbox.lends("pytest"):
            return "pytest"
        if script.needs_pytest:
            raise InputError(
                f"the tests {script.needs_pytest}, so they need pytest. "
                f"{self._how_to_get('pytest')} Or write them for unittest."
            )
        uses_unittest = any(name.partition(".")[0] == "unittest" for name in script.modules)
        return "unittest" if uses_unittest or script.has_plain_classes else None

    def _how_to_get(self, module: str) -> str:
        if self._sandbox.name == "wasm":
            return "The wasm sandbox has only most of the standard library; bubblewrap has more."
        if module in DISTRIBUTIONS:
            return f"Install it beside evalkeel: pip install {DISTRIBUTIONS[module]}"
        return f"The sandbox has Python's standard library and: {', '.join(DISTRIBUTIONS)}."

    async def evaluate(self, case: EvalSample, answer: Completion) -> Verdict:
        if len(answer.text) > _LONGEST_ANSWER:
            return _not_run(f"the answer is longer than {_LONGEST_ANSWER:,} characters")
        code = extract_code(answer.text, self.test_function, self.starter)
        if code is None:
            wanted = self.test_function or "a function or class"
            return _not_run(f"the answer has no code that defines {wanted}", Flag.NO_ANSWER)
        if _FRAME_ACCESS.search(code.everything) and _FRAME_SOURCE.search(code.everything):
            return _not_run("the code reaches into the frames of its caller, the tests")
        try:
            outcome = await execute_in_turn(self._sandbox, self._job(code))
        except SandboxError as error:
            raise EvaluatorError(f"the sandbox ({self._sandbox.name}) failed: {error}") from None
        detail = self._detail(code, outcome)
        if lack := self._lack(outcome.failure or ""):
            raise EvaluatorError(lack, detail)
        return Verdict(float(outcome.failure is None), code.text, detail)

    def _lack(self, failure: str) -> str | None:
        """What the code needs and the sandbox lacks. That is not the code's fault."""
        if failure.startswith(LACKS_MODULE):
            module = failure.removeprefix(LACKS_MODULE)
            return f"{failure}. {self._how_to_get(module)}" if is_real(module) else None
        return failure if failure.startswith(LACKS_FEATURE) else None

    def _job(self, code: Code) -> Job:
        script, program = self._script, code.program
        # Completion benchmarks fail any program that raises, and their scores are compared.
        if not self.starter:
            wanted = script.inputs | {self.test_function or ""}
            program = without_examples(program, wanted, code.support)
        pieces = [*code.support, program]
        imports = imported_by("\n".join(pieces))
        imports |= {name.partition(".")[0] for name in (*script.modules, self._framework) if name}
        return Job(
            program=program,
            tests=tuple((source, helpers) for source, helpers in script.sections),
            support=code.support,
            modules=script.modules,
            function=self.test_function,
            timeout=self.timeout,
            memory_bytes=self.memory_mb << 20,
            imports=tuple(sorted(imports)),
            framework=self._framework,
            framework_source=source_of("frameworks") if self._framework else "",
            checks_itself=script.checks_itself,
            candidate_names=script.candidate_names,
            trusts_mocks=bool(self._framework) and not any(map(_names_mocks, pieces)),
        )

    def _detail(self, code: Code, outcome: Outcome) -> dict[str, Any]:
        lines = self._script.lines
        detail = {
            "rule": code.rule,
            "reason": outcome.failure or "the tests passed",
            "failed_test": lines[outcome.line - 1].strip()
            if 0 < outcome.line <= len(lines)
            else "",
            "output": outcome.output[:_OUTPUT_KEPT],
            "sandbox": self._sandbox.name,
        }
        return {key: value for key, value in detail.items() if value}


def _names_mocks(source: str) -> bool:
    try:
        fields = (value for node in ast.walk(parse(source)) for _, value in ast.iter_fields(node))
        return any(isinstance(value, str) and _MOCKS.fullmatch(value) for value in fields)
    except SyntaxError:
        return True


def _not_run(reason: str, *flags: str) -> Verdict:
    return Verdict(0.0, detail={"reason": reason}, flags=flags)
