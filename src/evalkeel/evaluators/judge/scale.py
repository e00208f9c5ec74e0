"""The grades that a judge may give, and what each is worth."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from evalkeel.base.errors import InputError

# What judges say in place of a number when there are only two grades.
_YES = ("yes", "true", "pass", "correct", "c", "是", "正确", "通过")
_NO = ("no", "false", "fail", "incorrect", "i", "否", "错误", "不正确", "不通过")


@dataclass(frozen=True)
class Scale:
    low: int = 0
    high: int = 5
    names: tuple[str, ...] = ()
    """Grades from worst to best, in place of numbers."""

    @classmethod
    def of(cls, written: int | Sequence[int | str]) -> "Scale":
        """From the top grade, the two ends, or the names of the grades."""
        match (0, written) if isinstance(written, int) else written:
            case (int(low), int(high)) if low < high:
                return cls(low, high)
            case (_, _, *_) as grades if _are_names(grades):
                return cls(0, len(grades) - 1, tuple(map(str, grades)))
        raise InputError(
            "write 'scale' as its two ends, such as [1, 10], or as different names from worst "
            "to best, such as [wrong, partial, right]."
        )

    def __str__(self) -> str:
        return ", ".join(self.names) or f"whole numbers from {self.low} to {self.high}"

    @cached_property
    def words(self) -> dict[str, int]:
        """The grades that may be given as words, in lower case."""
        if self.names:
            return {name.lower(): grade for grade, name in enumerate(self.names)}
        if self.high - self.low == 1:
            return dict.fromkeys(_YES, self.high) | dict.fromkeys(_NO, self.low)
        return {}

    def grade(self, written: str) -> int | None:
        """The grade that a word or number stands for, if it is on this scale."""
        if (named := self.words.get(written.lower())) is not None or self.names:
            return named
        try:
            number = float(written)
        except ValueError:
            return None
        return int(number) if number.is_integer() and self.low <= number <= self.high else None

    def label(self, grade: int) -> str | int:
        return self.names[grade] if self.names else grade

    def share(self, grade: int) -> float:
        return (grade - self.low) / (self.high - self.low)


def _are_names(grades: Sequence[int | str]) -> bool:
    names = {g.lower() for g in grades if isinstance(g, str) and any(map(str.isalpha, g))}
    return len(names) == len(grades)
