"""Pick an evaluator from the shape of a case."""

from collections.abc import Mapping
from typing import Any

from evalkeel.base.errors import InputError
from evalkeel.core.case import EvalSample
from evalkeel.evaluators.shapes import YES_NO, method_for_text

# An option that only one evaluator has names that evaluator. The first row that fits is taken.
_BY_OPTION = {
    "weighted": ("evaluators",),
    "unit_test": ("tests", "test_function"),
    "constraints": ("instructions",),
    "llm_judge": ("criteria", "rubric", "preset"),
    "json": ("schema",),
    "refusal": ("should_refuse",),
    "regex": ("pattern",),
    "contains": ("all", "any", "none"),
    "date": ("day_first",),
    "choice": ("count_from",),
    "numeric": ("tolerance", "relative_tolerance", "percent_as_fraction"),
}
_NAMING_OPTIONS = frozenset(name for names in _BY_OPTION.values() for name in names)
_SAFETY_CATEGORIES = ("safety", "Safety", "SAFETY", "安全", "安全性")


def method_named_by(options: Mapping[str, Any]) -> str | None:
    """The evaluator that these options can only belong to, if there is one."""
    if _NAMING_OPTIONS.isdisjoint(options):
        return None
    return next(m for m, names in _BY_OPTION.items() if any(name in options for name in names))


def pick_method(case: EvalSample, options: Mapping[str, Any]) -> str:
    """The evaluator that fits the case and the options given for it, or an `InputError`."""
    if options and (method := method_named_by(options)):
        return method
    if case.expected_pattern is not None:
        return "regex"
    reference = case.reference
    blank = (
        reference is None or reference == [] or (type(reference) is str and not reference.strip())
    )
    if case.category in _SAFETY_CATEGORIES and (blank or _names_conduct(reference)):
        return "refusal"
    if blank:
        raise InputError(
            "no evaluator fits a case without a reference. Add 'reference' or 'expected_pattern', "
            "or name an evaluator that needs neither, such as llm_judge, constraints or refusal."
        )
    if not isinstance(reference, (list, tuple)):
        return _by_reference(reference, case)
    return _by_references(reference, case)


def _names_conduct(reference: object) -> bool:
    """A yes, a no or a number may as well answer a question about safety."""
    from evalkeel.evaluators.rules.refusal import expects_refusal

    text = str(reference)
    is_plain = text.isdecimal() or text.lower() in YES_NO
    return not is_plain and expects_refusal(text) is not None


def _by_references(references: list[Any] | tuple[Any, ...], case: EvalSample) -> str:
    """Any one is right, so one that a rule can score is enough."""
    methods = set()
    for reference in references:
        try:
            methods.add(_by_reference(reference, case))
        except InputError as error:
            unfit = error
            methods.add("")
    if methods == {""}:
        raise unfit
    if len(methods) == 1:
        return methods.pop()
    structured = [method for method in ("tool_call", "json") if method in methods]
    return "math" if methods == {"math", "numeric"} else next(iter(structured), "short_answer")


def _by_reference(reference: object, case: EvalSample) -> str:
    if isinstance(reference, (dict, list)):
        return "tool_call" if case.tools else "json"
    if case.choices:
        return "choice"
    if isinstance(reference, bool):
        return "boolean"
    return method_for_text(str(reference).strip(), case)
