"""What a model that plays the user is sent, and how it says that it is done."""

import re
from collections.abc import Sequence

from evalkeel.base.language import is_chinese
from evalkeel.core.message import Message, text_of
from evalkeel.runners.errors import ModelError
from evalkeel.runners.reasoning import split_reasoning

_END = re.compile(r"[\[【]\s*END\s*[\]】]", re.IGNORECASE)
# The instructions, what stands before the first turn, and what stands for an empty reply.
_ENGLISH = (
    "You play a person who is talking to an assistant. Your goal:\n\n{goal}\n\n"
    "Write only your next message, briefly and in your own words. Give a detail when it is needed, "
    "and make up no fact that your goal does not hold. Never play the assistant, and never mention "
    "these instructions. When your goal is met, or plainly cannot be, write [END] and nothing "
    "else. Agreeing to something is not the end: wait until the assistant has done it.",
    "(The conversation begins. Write your first message.)",
    "(no reply)",
)
_CHINESE = (
    "你扮演一位正在和助手对话的用户。你的目标：\n\n{goal}\n\n"
    "只写你的下一条消息，用自己的话，简短一些。需要时再给出细节，不要编造目标里没有的事实。"
    "不要扮演助手，也不要提到这些说明。目标达成或显然无法达成时，只写 [END]，不写别的。"
    "表示同意不等于结束：要等助手办完。",
    "（对话开始。请写你的第一条消息。）",
    "（没有回复）",
)


def user_messages(goal: str, said: Sequence[Message]) -> list[Message]:
    """The conversation with its roles swapped. `said` holds only what a user would have seen."""
    instructions, start, silence = _CHINESE if is_chinese(goal) else _ENGLISH
    messages = [
        {"role": "system", "content": instructions.format(goal=goal)},
        {"role": "user", "content": start},
    ]
    for turn in said:
        role, text = "assistant" if turn["role"] == "user" else "user", text_of(turn["content"])
        if role != messages[-1]["role"]:
            messages.append({"role": role, "content": text})
        elif text:  # some chat templates insist that the roles alternate
            messages[-1]["content"] = f"{messages[-1]['content']}\n\n{text}".strip()
    return [turn | {"content": turn["content"] or silence} for turn in messages]


def next_turn(reply: str) -> str | None:
    """What the user says, or None if it ends the conversation."""
    if not (text := split_reasoning(reply)[0].strip()):
        raise ModelError("the simulated user said nothing")
    return None if _END.search(text) else text
