import json
from importlib.util import find_spec
from pathlib import Path

import pytest

from evalkeel.base.errors import InputError
from evalkeel.evaluators.embedding.evaluator import Embedding
from tests.support.needs import missing

pytestmark = pytest.mark.slow

FILLER = "The committee met on Monday and read the minutes. " * 70


@pytest.fixture(autouse=True)
def _library():
    if not find_spec("sentence_transformers"):
        missing("the embeddings extra")


def test_the_default_model_knows_both_languages():
    score = Embedding().score
    assert score("猫在沙发上睡觉。", "The cat is asleep on the sofa.") > Embedding.pass_mark
    assert score("猫在沙发上睡觉。", "央行昨天上调了利率。") < 0.3


@pytest.mark.parametrize("options", [{}, {"model": "cross-encoder/ms-marco-MiniLM-L6-v2"}])
def test_the_end_of_a_long_answer_counts(options):
    score, reference = Embedding(**options).score, "Volcanoes throw out lava and ash."
    with_ending = score(FILLER + "A volcano throws out ash and lava. " * 70, reference)
    assert with_ending > score(FILLER * 2, reference) + 0.2


def test_a_models_own_code_is_not_run():
    Path("model").mkdir()
    Path("model/own.py").write_text("open('ran', 'w').close()\nclass Layer: ...")
    module = {"idx": 0, "name": "0", "path": "", "type": "own.Layer"}
    Path("model/modules.json").write_text(json.dumps([module]))
    with pytest.raises(InputError, match="code of its own"):
        Embedding(model=str(Path("model").resolve())).score("a", "b")
    assert not Path("ran").exists()
