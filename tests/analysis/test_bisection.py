"""The search and the diff behind `bisect`, with no model."""

import asyncio
from random import Random

import pytest

from evalkeel import EvalSample, Prompt
from evalkeel.analysis.bisection.edits import Edits
from evalkeel.analysis.bisection.search import Search
from evalkeel.settings.models import ModelSpec
from evalkeel.suite.prompt import Example

NOTHING = frozenset()


def search(passes, cases=20, changes=20, **options):
    async def ask(undone, ids, times):
        return [(case, passes(int(case), undone)) for case in ids for _ in range(times)]

    found = Search(changes, list(map(str, range(cases))), ask, wording=range(changes), **options)
    asyncio.run(found.run())
    return found


@pytest.mark.parametrize("guilty", range(20))
def test_one_guilty_change_is_found_wherever_it_stands(guilty):
    found = search(lambda case, undone: guilty in undone)
    assert {n: len(each.cases) for n, each in found.culprits.items()} == {guilty: 20}
    assert len(found.culprits[guilty].held_out) == 19
    assert found.answers < 150


def test_changes_that_break_only_together_are_all_named():
    found = search(lambda case, undone: bool({2, 11, 17} & undone)).culprits
    assert {n: each.partners for n, each in found.items()} == {
        2: {11, 17},
        11: {2, 17},
        17: {2, 11},
    }


def test_changes_that_each_break_the_same_cases_must_be_undone_together():
    found = search(lambda case, undone: {4, 15} <= undone).culprits
    assert {n: (c.undo_with, c.mended_alone) for n, c in found.items()} == {
        4: ({15}, set()),
        15: ({4}, set()),
    }


def test_separate_causes_get_their_own_cases_and_share_those_that_need_both():
    needs = [{3, 12}] * 2 + [{3}] * 12 + [{12}] * 5 + [{7}]
    found = search(lambda case, undone: needs[case] <= undone).culprits
    assert {n: len(each.cases) for n, each in found.items()} == {3: 14, 12: 7, 7: 1}
    assert not any(each.partners for each in found.values())


def test_a_case_that_any_edit_breaks_blames_no_change():
    found = search(lambda case, undone: 3 in undone if case > 1 else len(undone) == 4, 9, 4)
    assert {n: len(each.cases) for n, each in found.culprits.items()} == {3: 7}


def test_a_cause_is_found_among_three_times_as_many_flaky_cases():
    for seed in range(30):
        coin = Random(seed)
        found = search(lambda n, undone, c=coin: c.random() < 0.5 if n % 4 else 9 in undone, 80)
        assert set(found.culprits) == {9}
        assert found.answers < 400


@pytest.mark.parametrize("repeatable", [False, True])
def test_noise_is_seldom_given_a_cause(repeatable):
    def noise(seed):
        coin = Random(seed)
        if not repeatable:
            return lambda case, undone: coin.random() < 0.5
        # Each broken case fails again and is mended again, yet no one change matters.
        return lambda case, undone: (
            len(undone) == 20
            or (bool(undone) and Random(f"{seed} {case} {sorted(undone)}").random() < 0.5)
        )

    assert sum(bool(search(noise(seed)).culprits) for seed in range(100)) <= 5


def test_a_change_that_only_makes_cases_flaky_is_found():
    def flaky(seed):
        coin = Random(seed)
        return lambda case, undone: 1 in undone or coin.random() < 0.55

    assert sum(set(search(flaky(seed), 24, 6).culprits) == {1} for seed in range(40)) >= 32


def test_the_limit_of_answers_is_never_passed():
    for limit in range(40, 140, 7):
        found = search(lambda case, undone: case % 5 in undone, 60, max_answers=limit)
        assert found.answers <= limit
        assert set(found.culprits) <= set(range(5))


def system_edits(base, new):
    edits = Edits()
    mixed = edits.prompt(Prompt(system=base), Prompt(system=new))
    return edits.listed, lambda *undone: mixed(frozenset(undone)).system


def test_a_sentence_is_put_back_where_it_stood():
    base, new = (
        "Be brief. Answer in yuan. Be kind.\n1. Greet.",
        "Be brief. Be kind.\n1. Greet.\nGo.",
    )
    listed, mixed = system_edits(base, new)
    assert [(e.action, e.text) for e in listed] == [
        ("removed", "Answer in yuan."),
        ("added", "Go."),
    ]
    assert mixed(0) == "Be brief. Answer in yuan. Be kind.\n1. Greet.\nGo."


def test_chinese_is_split_into_sentences():
    listed, mixed = system_edits("你是客服。请用人民币回答！保持礼貌。", "你是客服。请保持礼貌。")
    assert [edit.text for edit in listed] == ["请用人民币回答！", "保持礼貌。 → 请保持礼貌。"]
    assert mixed(0) == "你是客服。请用人民币回答！请保持礼貌。"


def test_a_move_and_a_change_of_spacing_are_one_change_each():
    assert [e.action for e in system_edits("A.\nB.\nC.", "B.\nC.\nA.")[0]] == ["moved"]
    assert [e.action for e in system_edits("A.\nB.\nC.", "A. B. C.\n")[0]] == ["spacing"]


def test_undoing_all_or_nothing_gives_the_two_prompts_exactly():
    random = Random(0)
    words = ["Be kind.", "Be very kind.", "用人民币。", "e.g. this", "2. Go!", "{{ a }}", "“好。”"]
    words += [
        "{% if a %}",
        "{% endif %}",
        "。",
        " ",
        " ",
        "\n",
        "\n",
        "\n\n",
        "\r\n",
        "\t",
        "\u3000",
    ]

    def text():
        return "".join(random.choices(words, k=random.randrange(9))) or None

    def prompt():
        examples = (Example(prompt=text() or "", answer=random.choice("ab")) for _ in range(3))
        return Prompt(system=text(), template=text(), examples=(*examples,)[: random.randrange(4)])

    for _ in range(1500):
        base, new, edits = prompt(), prompt(), Edits()
        mixed, numbers = edits.prompt(base, new), range(len(edits.listed))
        assert (mixed(frozenset(numbers)), mixed(NOTHING)) == (base, new)
        mixed(frozenset(n for n in numbers if random.random() < 0.5))


def test_every_mix_of_a_template_with_a_new_condition_can_be_rendered():
    edits = Edits()
    new = Prompt(template="{% if category %}\nBe brief.\n{% endif %}\n{{ prompt }}")
    mixed = edits.prompt(Prompt(), new)
    assert len(edits.listed) == 2
    for undone in ({0}, {1}):
        assert mixed(frozenset(undone)).render(EvalSample(prompt="Hi"))[0]["content"].endswith("Hi")


def test_a_key_stays_with_its_own_service():
    base = ModelSpec(model="openai:a", options={"api_key_env": "A_KEY", "temperature": 0})
    new = ModelSpec(model="openai:b", base_url="http://b.test", options={"api_key_env": "B_KEY"})
    edits = Edits()
    mixed = edits.model(base, new)
    assert [edit.kind for edit in edits.listed] == ["model", "setting"]
    for undone in ({0}, {1}, {0, 1}, set()):
        spec = mixed(frozenset(undone))
        assert spec.options["api_key_env"] == ("B_KEY" if spec.base_url else "A_KEY")
        assert ("temperature" in spec.options) == (1 in undone)
