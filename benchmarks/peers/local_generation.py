"""Answer the conversations in work.json one way, and write the texts and seconds to result.json.

python local_generation.py WAY [BATCH_SIZE]

Each way loads the model and answers one short prompt before its clock starts.
"""

import json
import sys
from pathlib import Path
from time import perf_counter, process_time


def one_by_one(name, limit):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(name)

    def answer(messages):
        inputs = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        )
        tokens = model.generate(**inputs, max_new_tokens=limit, do_sample=False)[0]
        return tokenizer.decode(tokens[inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    return lambda conversations: [answer(messages) for messages in conversations]


def lm_eval(name, limit, batch_size):
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    model = HFLM(name, device="cpu", dtype="float32", batch_size=int(batch_size))
    options = {"until": [], "max_gen_toks": limit, "do_sample": False}

    def answer(conversations):
        texts = map(model.apply_chat_template, conversations)
        requests = [Instance("generate_until", {}, (text, options), 0) for text in texts]
        return model.generate_until(requests, disable_tqdm=True)

    return answer


def evalkeel(name, limit):
    from evalkeel import EvalPipeline
    from evalkeel.runners.local.hf import HFRunner

    runner = HFRunner(name, device="cpu", max_new_tokens=limit)

    def answer(conversations):
        cases = [
            {"id": str(n), "messages": messages, "reference": "-"}
            for n, messages in enumerate(conversations)
        ]
        run_id = EvalPipeline(cases, runner, "exact").run()["run_id"]
        with Path("eval_results", run_id, "raw_results.jsonl").open(encoding="utf-8") as lines:
            texts = {row["id"]: row["prediction"] for row in map(json.loads, lines)}
        return [texts[case["id"]] for case in cases]

    return answer


if __name__ == "__main__":
    work = json.loads(Path("work.json").read_text())
    ways = {way.__name__: way for way in (one_by_one, lm_eval, evalkeel)}
    answer = ways[sys.argv[1]](work["model"], work["limit"], *sys.argv[2:])
    answer([[{"role": "user", "content": "What is the capital of France?"}]])
    started, cpu_started = perf_counter(), process_time()
    texts = answer(work["conversations"])
    times = {"seconds": perf_counter() - started, "cpu_seconds": process_time() - cpu_started}
    Path("result.json").write_text(json.dumps({"texts": texts, **times}))
