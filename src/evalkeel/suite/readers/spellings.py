"""Which field of a case each key or column stands for."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from string import ascii_uppercase
from typing import NamedTuple

from evalkeel.base.errors import InputError
from evalkeel.base.validation import suggest
from evalkeel.suite.readers.loose import ANSWERING, ASKING, ROLES

# Where a row has several spellings of one field, the first wins and the rest are metadata.
SPELLINGS = {
    field: (field, *others.split())
    for field, others in {
        "id": "case_id 编号 用例编号 用例id 题号 序号",
        "prompt": "question 问题 题目 题干 提问 提示词 测试问题 用户问题 用户输入",
        "messages": "对话",
        "turns": "多轮对话",
        "user": "模拟用户",
        "system": "system_prompt system_message 系统提示词 系统提示",
        "images": "",
        "reference": "expected_output reference_answer expected_answer correct_answer expected "
        "ground_truth references answer answers 参考答案 标准答案 正确答案 期望输出 预期输出 "
        "期望答案 预期答案 期望结果 预期结果 答案",
        "expected_pattern": "",
        "choices": "options 选项",
        "context": "contexts 上下文",
        "relevant": "相关文档",
        "tools": "",
        "category": "类别 分类 题型",
        "difficulty": "难度",
        "tags": "标签",
        "group": "分组",
        "evaluator_config": "evaluator 评分方法 评估方法",
        "metrics": "",
        "must_pass": "必须通过",
        "metadata": "",
        "response": "prediction model_output 模型回答 模型输出 模型回复",
        "retrieved": "检索结果",
        "transcript": "",
        "state": "",
    }.items()
}
RECORDED = (
    "model",
    "trial",
    "label",
    "latency_s",
    "input_tokens",
    "output_tokens",
    "cost",
    "finish_reason",
)
"""What a recorded row may say of its answer. They are metadata, and are not unknown."""
INDEX = "index"
"""The name given to a table's first column when it has none, as when pandas wrote it."""

_NESTING = ("metadata", "evaluator_config")
_ORDINARY_WORDS = (
    "content",
    "contest",
    "preference",
    "inference",
    "evaluation",
    "tool",
    "message",
    "metric",
)
# `status`, `relevance` and `retriever` are no typos of these.
_NEAR_OTHER_WORDS = (
    "relevant",
    "retrieved",
    "transcript",
    "state",
    "system",
    "images",
    "turns",
    "user",
)
_DECORATION = re.compile(r"[\s_\-*:\u200b\ufeff]+|(?<=.)\([^()]*\)\W*$")
_PROMPTFOO = re.compile(r"__(expected\d*|prefix|suffix)")
_OPTION = re.compile(r"(?:选项|option|choice)?([a-z])(?:选项)?")


def _folded(key: str) -> str:
    """`Expected Output`, `expectedOutput` and `问题（必填）` as their plain spellings."""
    return _DECORATION.sub("", unicodedata.normalize("NFKC", key[:200])).casefold()


_FIELDS = {
    _folded(spelling): (field, rank)
    for field, spellings in SPELLINGS.items()
    for rank, spelling in enumerate(spellings)
}
_RECORDED = {_folded(name): name for name in (*RECORDED, INDEX)} | {"模型": "model"}


def field_of(key: str) -> str | None:
    return _FIELDS.get(_folded(key), (None,))[0]


def _role_of(key: str) -> str | None:
    """A numbered column, such as `image_2`, has the role of the plain one."""
    return ROLES.get(_folded(key).rstrip("0123456789"))


def holds_images(key: str, columns: Mapping[str, str]) -> bool:
    """Whether a column is the case's images, by its name or by `--map`."""
    if mapped := mapped_keys([key], check_columns(columns)):
        return "images" in mapped
    return _role_of(key) == "image"


def meant_field(key: str) -> str | None:
    """The field that a column stands for, or would if the row had no better one."""
    role = _role_of(key)
    return "prompt" if role in ASKING else "reference" if role in ANSWERING else field_of(key)


class Layout(NamedTuple):
    """Where the keys of a row go. Rows with the same keys share one."""

    fields: dict[str, str]
    """The key of each field."""
    nested: list[tuple[str, str, str]]
    """The field, the name inside it, and the key."""
    options: list[str]
    """The keys of options A, B, C and so on."""
    unknown: list[str]
    faults: list[str]
    loose: dict[str, str]
    """The role of each key whose place depends on the row's values."""
    assertions: list[str]
    """The keys that are promptfoo's."""


def check_columns(columns: Mapping[str, str]) -> dict[str, str]:
    """`--map`, with each field under its own name."""
    checked = {}
    for name, column in columns.items():
        if not (
            field_of(name) or name in RECORDED or _nested(name) or name in set(ascii_uppercase)
        ):
            remedy = suggest(name, (*SPELLINGS, *RECORDED))
            raise InputError(f"--map takes FIELD=COLUMN, and '{name}' is not a field. {remedy}")
        checked[field_of(name) or name] = column
    return checked


def mapped_keys(keys: Collection[str], columns: Mapping[str, str]) -> dict[str, str]:
    """The key that each of `--map`'s fields finds among `keys`."""
    known = {_folded(key): key for key in keys} if columns else {}
    found = {
        name: column if column in keys else known.get(_folded(column))
        for name, column in columns.items()
    }
    return {name: key for name, key in found.items() if key is not None}


def lay_out(
    keys: Collection[str], columns: Mapping[str, str], variables: Collection[str]
) -> Layout:
    """`variables` are the names that a template reads. Such a column is left to it."""
    mapped = mapped_keys(keys, columns)
    own = [(key, key) for key in keys if key not in mapped.values()]
    # A mapped column comes first, so that it wins over one that has the field's own name.
    names = sorted([*mapped.items(), *own], key=lambda pair: _rank(pair[0]))
    layout = Layout({}, [], _option_keys(names), [], [], {}, [])
    for name, key in names:
        field = field_of(name)
        role = None if key in mapped.values() or key in variables else _role_of(key)
        if key not in mapped.values() and (key in variables or "metadata" in variables):
            is_own = field == "system" or (field == "images" and key in variables)
            field = None if is_own else field
            role = role if role in ANSWERING else None
        elif field == "prompt" and field in layout.fields and field not in mapped:
            role = "doubtful"
        if _PROMPTFOO.fullmatch(key) and key not in mapped.values():
            layout.assertions.append(key)
        if field and field not in layout.fields:
            layout.fields[field] = key
        elif nested := _nested(name):
            layout.nested.append((*nested, key))
        elif recorded := _RECORDED.get(_folded(name)):
            if recorded not in mapped or mapped[recorded] == key:
                layout.nested.append(("metadata", recorded, key))
                layout.loose.update({recorded: role} if role else {})
        elif key not in layout.options:
            layout.nested.append(("metadata", key, key))
            layout.unknown.append(key)
            layout.loose.update({key: role} if role else {})
    layout.faults.extend(_slips(layout, mapped))
    return layout


def _rank(name: str) -> int:
    return _FIELDS.get(_folded(name), ("", 0))[1]


def _nested(name: str) -> tuple[str, str] | None:
    outer, _, inner = name.partition(".")
    field = field_of(outer)
    return (field, inner) if inner and field in _NESTING else None


def _option_keys(names: list[tuple[str, str]]) -> list[str]:
    if any(field_of(name) == "choices" for name, _ in names):
        return []
    # Lower-case `a` and `b` alone are more likely a template's variables than options.
    lettered = {
        found[1].upper(): key
        for name, key in reversed(names)
        if (found := _OPTION.fullmatch(_folded(name)))
    }
    keys = []
    for letter in ascii_uppercase:
        if letter not in lettered:
            break
        keys.append(lettered[letter])
    asks = any(meant_field(name) in ("prompt", "messages") for name, _ in names)
    return keys if asks and len(keys) >= (4 if "a" in keys else 2) else []


def _slips(layout: Layout, mapped: Collection[str]) -> Iterable[str]:
    lacking = [
        spelling
        for field, spellings in SPELLINGS.items()
        for spelling in spellings
        if field not in layout.fields and spelling in (field, "expected_output", "evaluator")
        if field not in _NEAR_OTHER_WORDS
    ]
    for key in layout.unknown:
        if _role_of(key) or key in layout.assertions:
            continue
        if (field := field_of(key)) is None:
            if meant := resembled(key, lacking):
                yield (
                    f"unknown key '{key}'. Did you mean '{meant}'? "
                    f"If it is your own, name it 'metadata.{key}'."
                )
        elif field not in mapped and _same_name(key, layout.fields.get(field, "")):
            yield f"'{layout.fields[field]}' and '{key}' are the same field. Remove one."


def _same_name(key: str, other: str) -> bool:
    return _folded(key) in (_folded(other), "expectedoutput")


def resembled(key: str, names: Iterable[str]) -> str | None:
    """The known name that `key` is a typo of. `category_id` and `subcategory` are not typos."""
    from difflib import SequenceMatcher

    word = _folded(key)
    if word in _ORDINARY_WORDS:
        return None
    likeness = {}
    for name in names:
        known = _folded(name)
        if len(known) > 2 and not (known in word and len(word) > len(known) + 1):
            shuffled = sorted(word) == sorted(known)
            likeness[name] = 1.0 if shuffled else SequenceMatcher(None, word, known).ratio()
    best = max(likeness, key=likeness.__getitem__, default=None)
    return best if best and likeness[best] >= 0.8 else None
