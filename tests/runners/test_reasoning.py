import random

import pytest

from evalkeel.evaluators.rules.short_answer import ShortAnswer
from evalkeel.runners.reasoning import split_reasoning
from tests.support.files import read_rows, write_jsonl

FINAL = "<|end|><|start|>assistant<|channel|>final<|message|>"
# What opens the reasoning, what stands between it and the answer, and what follows the answer.
TOKENS = [
    ("<think>", "</think>", ""),
    ("<Thinking>", "</thinking>", ""),
    ("<seed:think>", "</seed:think>", ""),
    ("<mm:think>", "</mm:think>", ""),
    ("[THINK]", "[/THINK]", ""),
    ("◁think▷", "◁/think▷", ""),
    ("<|channel>thought\n", "<channel|>", "<turn|>"),
    ("<unused94>thought\n", "<unused95>", ""),
    ("<|inner_prefix|>", "<|inner_suffix|>", ""),
    ("<|begin_of_thought|>", "<|end_of_thought|>\n<|begin_of_solution|>\n", "<|end_of_solution|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|><|open|>response<|sep|>", ""),
    ("<|channel|>analysis<|message|>", FINAL, "<|return|>"),
    ("<|start|>assistant<|channel|>analysis<|message|>", FINAL, ""),
    ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>", ""),
]
SOLAR = ("<|think|>", "<|end|><|begin|>assistant<|content|>", "<|end|>")
WORDS = [
    ("analysis", "assistantfinal", ""),
    ("Here is my thought process:\n", "\nHere is my response:\n", ""),
    ("Here are my reasoning steps:\n", "\n[BEGIN FINAL RESPONSE]\n", "\n[END FINAL RESPONSE]"),
]


@pytest.mark.parametrize(("opening", "closing", "ending"), [*TOKENS, SOLAR, *WORDS])
@pytest.mark.parametrize(
    ("thought", "answer"), [("Oslo, I guess.", "Lima"), ("也许是北京", "上海")]
)
def test_a_whole_block_is_set_apart(opening, closing, ending, thought, answer):
    assert split_reasoning(opening + thought + closing + answer + ending) == (answer, thought)
    assert split_reasoning(thought + closing + answer + ending, f"Q\n{opening}") == (
        answer,
        thought,
    )


@pytest.mark.parametrize(("opening", "closing", "ending"), TOKENS)
def test_one_mark_is_enough(opening, closing, ending):
    assert split_reasoning(f"{opening}Oslo, or") == ("", "Oslo, or")
    assert split_reasoning(f"Oslo?{closing}Lima{ending}") == ("Lima", "Oslo?")


@pytest.mark.parametrize("opening", [marks[0] for marks in (*TOKENS, SOLAR, WORDS[2])])
def test_reasoning_that_the_prompt_opened_is_no_answer(opening):
    assert split_reasoning("Oslo, or", f"Q\n{opening}\n") == ("", "Oslo, or")


@pytest.mark.parametrize("end", ["<think>\n\n</think>\n\n", "What is <think>\nassistant:"])
def test_a_prompt_that_leaves_nothing_open(end):
    assert split_reasoning("Oslo", end) == ("Oslo", None)


@pytest.mark.parametrize(
    "text",
    [
        "Magistral writes `[THINK]` first and `[/THINK]` last.",
        "The </think> tag ends the block.",
        "Thoughts go between <think> and </think>, and then comes the answer.",
        "Qwen writes <think>...</think> first.",
        "模型用<think>和</think>包住思考过程。",
        "思考以“◁/think▷”结束。",
        "[think](https://example.com) is a link",
        "Oslo<|end|>",
        "Here's my thought process: 6 times 7 is 42.",
        "Thanks for waiting. Here is my response: no.",
        "analysis of variance, for x < 3",
    ],
)
def test_talk_about_a_mark_is_kept(text):
    assert split_reasoning(text) == (text, None)


@pytest.mark.parametrize(
    "text",
    [
        "<think>They ask of the </think> tag. Oslo?</think>Lima",
        "They ask of the <think> tag. Oslo?\n</think>\nLima",
        "<think>[THINK]Oslo[/THINK] Oslo</think>Lima",
        "<think> Oslo is a </think>Lima",
        "<|channel|>analysis<|message|>Oslo<|end|><|start|>assistant<|channel|>commentary"
        f"<|message|>Oslo{FINAL}Lima",
        "<|channel|>final<|message|>Lima",
    ],
)
def test_only_the_answer_is_left(text):
    assert split_reasoning(text)[0] == "Lima"


def test_no_mix_of_marks_adds_or_repeats_text():
    rng = random.Random(0)
    marks = [mark for form in (*TOKENS, SOLAR, *WORDS) for mark in form] + ["\n", " the ", "`"]
    for _ in range(500):
        text = "".join(f"{rng.choice(marks)}{rng.choice(['', f'#{n}#'])}" for n in range(8))
        answer, reasoning = split_reasoning(text)
        for n in range(8):
            assert (answer + (reasoning or "")).count(f"#{n}#") == text.count(f"#{n}#")


def test_reasoning_is_not_scored(cli):
    replies = [f"{a}It is Oslo.{b}Lima.{c}" for a, b, c in (*TOKENS, SOLAR, *WORDS)]
    rows = [{"prompt": "Which city?", "reference": "Oslo", "response": reply} for reply in replies]
    write_jsonl("answers.jsonl", [{"id": n, **row} for n, row in enumerate(rows)])
    stored = read_rows(cli("score", "answers.jsonl", "--json").json["run_id"])
    seen = {(row["prediction"], row["reasoning"], row["score"]) for row in stored}
    assert seen == {("Lima.", "It is Oslo.", 0)}
    assert {ShortAnswer().score(reply, "Lima") for reply in replies} == {1}
