"""A user's own classes, with only the methods that the contracts ask for."""

import asyncio
import json
from pathlib import Path

import numpy as np
import pytest

from evalkeel import (
    Completion,
    EvalDataset,
    EvalPipeline,
    Evaluator,
    InputError,
    ModelRunner,
    Usage,
    Verdict,
    rescore,
)
from evalkeel.evaluators.rules.exact import Exact
from evalkeel.runners.providers.openai import OpenAIRunner
from tests.support.files import echo_suite, read_meta, read_rows


class Sums(EvalDataset):
    def __init__(self):
        self.size = 4

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return {"prompt": f"{index}+1", "reference": str(index + 1), "category": "math"}


class Adder(ModelRunner):
    def __init__(self, offset=0):
        self.offset = offset

    def run(self, prompt, **kwargs):
        return str(sum(map(int, prompt.split("+"))) + self.offset)


class Same(Evaluator):
    def __init__(self):
        self.seen = []

    def score(self, pred, ref, **kwargs):
        self.seen.append(kwargs["prompt"])
        return float(pred == ref)


def test_three_small_classes_make_a_run():
    evaluator = Same()
    report = EvalPipeline(Sums(), Adder(), evaluator, output_dir="out").run("r")
    assert (report["accuracy"], report["failed_samples"], report["model"]) == (1, 0, "Adder")
    assert sorted(evaluator.seen) == ["0+1", "1+1", "2+1", "3+1"]
    assert json.loads(json.dumps(report)) == report
    assert len(read_rows("r", "out")) == 4


def test_what_the_contracts_offer_in_return():
    assert Adder().batch_run(["1+1", "2+2"]) == ["2", "4"]
    assert Same().aggregate([1, 0, 0.5]) == 0.5


def test_the_async_methods_give_the_blocking_ones():
    class Echo(ModelRunner):
        async def complete(self, request):
            return Completion(request.text, usage=Usage(3, 4))

    class Explains(Evaluator):
        async def evaluate(self, case, answer):
            return Verdict(float(answer.text == str(case.reference)), detail={"why": "equal"})

    assert (Echo().run("a"), Echo().batch_run(["b", "c"])) == ("a", ["b", "c"])
    assert Explains().score("1", 1) == 1
    assert EvalPipeline(echo_suite(2), Echo(), Explains()).run("r")["tokens"]["output"] == 8
    assert read_rows("r")[0]["detail"] == {"why": "equal"}


def test_run_and_arun_work_inside_a_loop():
    async def notebook():
        pipeline = EvalPipeline(Sums(), Adder())
        return pipeline.run()["accuracy"], (await pipeline.arun())["accuracy"]

    assert asyncio.run(notebook()) == (1, 1)


def test_an_overridden_batch_run_gets_batches():
    class Batched(Adder):
        sizes = []

        def batch_run(self, prompts):
            self.sizes.append(len(prompts))
            return [self.run(prompt) for prompt in prompts]

    assert EvalPipeline(Sums(), Batched()).run()["accuracy"] == 1
    assert Batched.sizes == [4]


@pytest.mark.parametrize("bad", [float("nan"), float("inf"), -0.1, 1.5, None, "1", [1]])
def test_a_bad_score_is_an_error_and_never_clamped(bad):
    class Odd(Evaluator):
        def score(self, pred, ref, **kwargs):
            return bad

    report = EvalPipeline(Sums(), Adder(), Odd()).run("r")
    assert (report["accuracy"], report["errors"]["evaluator_error"]) == (None, 4)
    assert read_rows("r")[0]["prediction"] == "1"


@pytest.mark.parametrize("good", [True, 1, np.float32(1), np.bool_(True)])
def test_any_number_type_is_a_score(good):
    class Typed(Evaluator):
        def score(self, pred, ref, **kwargs):
            return good

    assert EvalPipeline(Sums(), Adder(), Typed()).run()["mean_score"] == 1


def test_a_users_pass_mark_and_aggregate_are_used():
    class Half(Evaluator):
        pass_mark = 0.7

        def score(self, pred, ref, **kwargs):
            return 0.6

        def aggregate(self, scores):
            return {"lowest": min(scores)}

    report = EvalPipeline(Sums(), Adder(), Half()).run()
    assert (report["accuracy"], report["aggregate"]) == (0, {"lowest": 0.6})
    assert EvalPipeline(Sums(), Adder(), Half(), pass_mark=0.6).run()["accuracy"] == 1


def test_a_class_with_no_method_is_refused():
    with pytest.raises(InputError, match="run"):
        EvalPipeline(Sums(), ModelRunner()).run()
    with pytest.raises(InputError, match="score"):
        EvalPipeline(Sums(), Adder(), Evaluator()).run()


def test_objects_resume_from_python_and_the_command_says_so(cli):
    class Flaky(Adder):
        down = True

        def run(self, prompt, **kwargs):
            if self.down and prompt == "2+1":
                raise RuntimeError("down")
            return super().run(prompt)

    runner = Flaky()
    pipeline = EvalPipeline(Sums(), runner, Same())
    assert pipeline.run("r")["failed_samples"] == 1
    assert "from Python" in cli("resume", "r").err
    runner.down = False
    assert pipeline.resume("r")["coverage"] == 1
    assert rescore("r", Same())["accuracy"] == 1


def test_objects_with_other_settings_have_other_hashes():
    for offset in (0, 1):
        EvalPipeline(Sums(), Adder(offset), cache=True).run(f"r{offset}")
    assert read_meta("r0")["model_info"]["hash"] != read_meta("r1")["model_info"]["hash"]
    assert read_rows("r1")[0]["prediction"] == "2"


def test_a_case_overrides_the_run_which_overrides_the_suite():
    cases = [
        {"id": "default", "prompt": "1+1", "reference": "2.0"},
        {"id": "own", "prompt": "2+2", "reference": "4.0", "evaluator_config": {"method": "f1"}},
    ]
    Path("s.json").write_text(json.dumps({"evaluator_config": {"method": "exact"}, "cases": cases}))
    for evaluator, expected in (("auto", "exact"), ("numeric", "numeric")):
        EvalPipeline("s.json", Adder(), evaluator).run(evaluator)
        assert [row["evaluator"] for row in read_rows(evaluator)] == [expected, "f1"]


def test_all_faults_are_listed_before_any_call(server):
    cases = [
        {"id": "a", "prompt": "1", "reference": 1, "evaluator_config": {"method": "numerc"}},
        {"id": "b", "prompt": "2", "reference": 2, "evaluator_config": {"tolerence": 1}},
        {"id": "c", "prompt": "3"},
        {"id": "d", "prompt": "4", "evaluator_config": {"method": "python:os:system"}},
    ]
    with pytest.raises(InputError) as refused:
        EvalPipeline(cases, "openai:m", base_url=server.url).run()
    assert len(refused.value.faults) == 4
    assert "Did you mean 'numeric'" in refused.value.faults[0]
    assert "Did you mean 'tolerance'" in refused.value.faults[1]
    assert (server.calls, Path("eval_results").exists()) == ([], False)


def test_own_attributes_may_have_the_names_of_optional_hooks():
    class Mine(Adder):
        notes, timeout = "mine", (3, 30)

        def complete(self, prompt):
            return super().run(prompt)

        def run(self, prompt, **kwargs):
            return self.complete(prompt)

    class Checks(Evaluator):
        def check(self, pred, ref):
            return pred == ref

        def score(self, pred, ref):
            return self.check(pred, ref)

    assert EvalPipeline(Sums(), Mine(), Checks()).run()["accuracy"] == 1


def test_async_run_and_score_and_a_plain_function_work():
    class Later(Adder):
        async def run(self, prompt):
            return super().run(prompt)

    class Awaited(Evaluator):
        async def score(self, pred, ref, **kwargs):
            return pred == ref

    for model in (Later(), lambda prompt: Adder().run(prompt)):
        assert EvalPipeline(Sums(), model, Awaited()).run()["accuracy"] == 1
    for model, evaluator in ((Adder, None), (object(), None), (Adder(), 7)):
        with pytest.raises(InputError):
            EvalPipeline(Sums(), model, evaluator).run()


def test_what_a_subclass_of_a_built_in_overrides_is_never_ignored(server):
    class Opposite(Exact):
        def score(self, pred, ref, **kwargs):
            return 1 - super().score(pred, ref, **kwargs)

    class Prefixed(OpenAIRunner):
        def run(self, prompt, **kwargs):
            return super().run(f"Please: {prompt}")

    assert EvalPipeline(Sums(), Adder(), Opposite()).run()["accuracy"] == 0
    with pytest.raises(InputError, match="complete"):
        EvalPipeline(Sums(), Prefixed("m", server.url)).run()


def test_an_object_never_gets_anothers_cached_answers():
    class Configured(ModelRunner):
        def __init__(self, config):
            self._config = config

        def run(self, prompt, **kwargs):
            return self._config["answer"]

    class Opaque(Configured):
        def __init__(self, answer):
            super().__init__({"answer": answer})

    models = (Configured({"answer": "0"}), Configured({"answer": "9"}), Opaque("0"), Opaque("9"))
    reports = [EvalPipeline(echo_suite(1), model, cache=True).run() for model in models]
    assert [report["accuracy"] for report in reports] == [1, 0, 1, 0]
