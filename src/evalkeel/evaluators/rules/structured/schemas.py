"""Validates values against users' JSON Schemas, which can neither fetch anything nor hang."""

from functools import lru_cache
from itertools import islice
from typing import Any

import jsonschema_rs
import msgspec

from evalkeel.base.errors import InputError
from evalkeel.evaluators.base import EvaluatorError
from evalkeel.evaluators.rules.regexes import compile_pattern, search

_FAULTS_KEPT = 5
_MESSAGE_LENGTH = 200


class Schema:
    def __init__(self, schema: Any) -> None:
        self._stalls: list[EvaluatorError] = []
        try:
            try:
                self._validator = _validator(schema, {})
            except ValueError:
                # The linear-time engine has no look-around or back-references.
                self._validator = _validator(schema, {"pattern": self._timed_keyword()})
        except ValueError as error:
            raise InputError(
                f"the JSON Schema is not valid: {str(error).splitlines()[0]:.300}. "
                "Mend it, and keep what a $ref names under its $defs: nothing is fetched."
            ) from None

    def faults(self, value: Any) -> list[str]:
        """The first few ways in which the value breaks the schema."""
        self._stalls.clear()
        valid = self._validator.is_valid(value)
        if self._stalls:
            raise self._stalls[0]
        errors = () if valid else islice(self._validator.iter_errors(value), _FAULTS_KEPT)
        return [_describe(error) for error in errors]

    def _timed_keyword(self) -> type:
        stalls = self._stalls

        class TimedPattern:
            def __init__(self, parent: object, source: str, path: object) -> None:
                self._pattern = compile_pattern(source)

            def validate(self, value: object) -> None:
                # The validator would take an exception for a mismatch, so it is kept for later.
                try:
                    if isinstance(value, str) and not stalls and not search(self._pattern, value):
                        raise ValueError(f"{value!r:.60} does not match {self._pattern.pattern!r}")
                except EvaluatorError as error:
                    stalls.append(error)

        return TimedPattern


def schema_for(schema: Any) -> Schema:
    """A validator, shared by all the cases that give this schema."""
    return _cached(msgspec.json.encode(schema))


@lru_cache(maxsize=1024)
def _cached(encoded: bytes) -> Schema:
    return Schema(msgspec.json.decode(encoded))


def _validator(schema: Any, keywords: dict[str, Any]) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(
        schema,
        validate_formats=True,
        offline=True,
        pattern_options=jsonschema_rs.RegexOptions(),
        keywords=keywords,
    )


def _describe(error: jsonschema_rs.ValidationError) -> str:
    message = error.message
    if len(message) > _MESSAGE_LENGTH:  # It starts by quoting the value.
        message = "…" + message[-_MESSAGE_LENGTH:]
    place = ".".join(map(str, error.instance_path))
    return f"{place}: {message}" if place else message
