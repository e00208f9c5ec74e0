"""Images from a suite to each kind of model, to judges, and into the record."""

import asyncio
import json
import shutil
import subprocess
import sys
from pathlib import Path

import anthropic
import ollama
import openai
import pytest
from pydantic import TypeAdapter

from evalkeel import EvalPipeline, ModelRunner
from evalkeel.base.errors import InputError
from evalkeel.record.directory import RunRecord
from evalkeel.record.images import shown_images
from tests.support.pictures import data_url, draw, encoded, image_part, text_part
from tests.support.server import chat_reply, error_reply

ASKED = "Which colour?"
RED, BLUE = "suite/red.png", "suite/blue.png"
RUN = Path("eval_results/r")
VERDICT = '{"reason": "It is.", "score": 5}'


@pytest.fixture(autouse=True)
def suite(project, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    draw(RED), draw(BLUE, "blue")
    return write("red")


def write(*colours):
    rows = (
        {"id": str(n), "prompt": ASKED, "images": [f"{colour}.png"], "reference": colour}
        for n, colour in enumerate(colours)
    )
    Path("suite/s.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "suite/s.jsonl"


def run(model, **options):
    return EvalPipeline("suite/s.jsonl", model, **options).run("r")


def command(*words):
    """In a process of its own, which has seen no image yet."""
    done = subprocess.run(
        [sys.executable, "-m", "evalkeel", *words], capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr


def assert_fits(kind, parts):
    """The SDK's own type takes each part, and finds no key in it that it does not know."""
    assert [TypeAdapter(kind).validate_python(part) for part in parts] == parts


def test_openai_chat(server):
    server.reply = lambda call: "red"
    assert run("openai:m", base_url=server.url)["accuracy"] == 1
    assert server.calls[0].prompt == [image_part(data_url(RED)), text_part(ASKED)]
    assert_fits(openai.types.chat.ChatCompletionContentPartParam, server.calls[0].prompt)


def test_openai_responses(server):
    server.reply = lambda call: {"status": "completed", "output": []}
    run("openai:m", base_url=server.url, options={"api": "responses"})
    parts = server.calls[0].body["input"][0]["content"]
    assert (parts[0]["image_url"], parts[1]["text"]) == (data_url(RED), ASKED)
    assert_fits(openai.types.responses.ResponseInputContentParam, parts)


def test_anthropic(server):
    server.reply = lambda call: {"content": [text_part("red")]}
    run("anthropic:m", base_url=server.origin)
    image, text = server.calls[0].prompt
    assert (image["source"]["data"], text) == (encoded(RED), text_part(ASKED))
    assert_fits(anthropic.types.ImageBlockParam, [image])


def ollama_that_can(*capabilities):
    answer = {"message": {"role": "assistant", "content": "red"}, "done": True}
    return lambda call: {
        "/api/chat": answer,
        "/api/show": {"capabilities": capabilities, "model_info": {}},
        "/v1/chat/completions": chat_reply("red") | {"system_fingerprint": "fp_ollama"},
    }.get(call.path, {})


def test_ollama(server):
    server.reply = ollama_that_can("completion", "vision")
    with ollama.Client(server.origin) as client:
        client.show("m")
        client.chat("m", [{"role": "user", "content": ASKED, "images": [Path(RED)]}])
    run("ollama:m", base_url=server.origin)
    their_show, their_chat, show, chat = server.calls[:4]
    assert (show.path, show.body) == (their_show.path, their_show.body)
    assert chat.body["messages"] == their_chat.body["messages"]


def test_a_text_model_on_ollama_is_refused(server, cli, suite):
    server.reply = ollama_that_can("completion")
    with pytest.raises(InputError, match="no 'vision'"):
        run("ollama:m", base_url=server.origin)
    assert [call.path for call in server.calls] == ["/api/show"]
    through_v1 = cli("run", suite, "--model", "openai:m", "--base-url", server.url)
    assert through_v1.status and "no 'vision'" in through_v1.err


def test_an_http_body_needs_a_place_for_them(server):
    def app(**body):
        return {"model": "http:app", "options": {"url": server.url, "body": body}}

    server.reply = lambda call: "red"
    with pytest.raises(InputError, match="in its body"):
        run(app(q="{{prompt}}", past="{{history}}"))
    run(app(q="{{prompt}}", pictures="{{images}}"))
    assert [call.body for call in server.calls] == [{"q": ASKED, "pictures": [data_url(RED)]}]


def colour_of(images):
    return {data_url(RED): "red", data_url(BLUE): "blue"}[images[0]]


class Sees(ModelRunner):
    def run(self, prompt, images=()):
        return colour_of(images)


class Blind(ModelRunner):
    def run(self, prompt, **kwargs):
        pytest.fail("it was asked")


class Completes(ModelRunner):
    async def complete(self, request):
        return colour_of(request.images)


class CompletesAndSays(Completes):
    takes_images = True


@pytest.mark.parametrize(
    "model",
    [
        lambda prompt, images: colour_of(images),
        lambda messages: colour_of([messages[0]["content"][0]["image_url"]["url"]]),
        Sees(),
        CompletesAndSays(),
    ],
)
def test_code_that_declares_them(model):
    write("red", "blue")
    assert run(model)["accuracy"] == 1


@pytest.mark.parametrize("model", [lambda prompt, **kwargs: "red", Blind(), Completes()])
def test_code_that_does_not_is_refused(model):
    with pytest.raises(InputError, match=r"line 1 .* it has images, and .* takes none"):
        run(model)
    assert not RUN.exists()


def test_a_judge_sees_them_or_is_refused(server):
    with pytest.raises(InputError, match="images: false"):
        run(Sees(), evaluator="llm_judge", judge=Blind())
    with pytest.raises(InputError, match="name the evaluator 'short_answer'"):
        run(Sees(), judge=Blind())
    server.reply = lambda call: VERDICT
    judge = {"model": "openai:j", "base_url": server.url}
    assert run(Sees(), evaluator="llm_judge", judge=judge)["accuracy"] == 1
    image, text = server.calls[0].prompt
    assert image == image_part(data_url(RED)) and f"{ASKED}\n(The images" in text["text"]
    EvalPipeline(
        "suite/s.jsonl", Sees(), {"method": "llm_judge", "images": False}, judge=judge
    ).run()
    assert isinstance(server.calls[1].prompt, str)


def test_a_conversation_gives_them_once_to_a_session_and_to_a_turns_judge(server):
    turns = [ASKED, {"user": "Sure?", "reference": "red", "evaluator": "llm_judge"}]
    Path("suite/s.jsonl").write_text(json.dumps({"turns": turns, "images": ["red.png"]}))
    body = {"q": "{{prompt}}", "pictures": "{{images}}", "chat": "{{session}}"}
    server.reply = lambda call: "red" if "q" in call.body else VERDICT
    app = {"model": "http:app", "options": {"url": server.url, "body": body}}
    assert run(app, judge={"model": "openai:j", "base_url": server.url})["accuracy"] == 1
    first, second, judged = server.calls
    assert (first.body["pictures"], second.body["pictures"]) == ([data_url(RED)], [])
    assert judged.prompt[:-1] == [image_part(data_url(RED))]


def test_a_judge_of_preference_sees_them(server, cli, suite):
    run(Sees())
    EvalPipeline(suite, lambda prompt, images: "crimson").run("other")
    server.reply = lambda call: "?"
    cli(
        "compare",
        "r",
        "other",
        "--prefer",
        "exact",
        "--judge",
        "openai:j",
        "--base-url",
        server.url,
    )
    assert server.calls and all(c.prompt[0] == image_part(data_url(RED)) for c in server.calls)


def test_each_is_stored_once_and_no_record_holds_its_data(suite):
    def echo(messages):
        return {"answer": "red", "transcript": [*messages, {"role": "assistant", "content": "red"}]}

    write("red", "red", "blue")
    run(echo)
    files = [path for path in RUN.rglob("*") if path.is_file()]
    assert sum(path.read_bytes() == Path(RED).read_bytes() for path in files) == 1
    assert not any(b"base64" in path.read_bytes() for path in files)
    record = RunRecord(RUN)
    (sent,) = record.messages(next(record.rows()), record.suite()[0])
    assert shown_images(RUN, sent) == [data_url(RED)]
    outside = {"content": [image_part(f"../../{RED}"), image_part("https://pictures.test/a")]}
    assert shown_images(RUN, outside) == [None, None]


def test_the_cache_tells_an_edited_image(server, suite):
    server.reply = lambda call: "red"
    for colour, calls in (("red", 1), ("red", 1), ("green", 2)):
        draw(RED, colour)
        EvalPipeline(suite, "openai:m", base_url=server.url, cache=True).run()
        assert len(server.calls) == calls


def test_a_run_needs_no_suite_and_an_edited_image_is_found(server):
    red, server.reply = data_url(RED), lambda call: error_reply(400)
    run("openai:m", base_url=server.url)
    shutil.rmtree("suite")
    (stored,) = (RUN / "images").iterdir()
    whole = stored.read_bytes()
    draw(stored, "green")
    for words in (("verify", "r"), ("resume", "r"), ("rescore", "r")):
        status, said = command(*words)
        assert status and "was edited" in said
    assert len(server.calls) == 1
    stored.write_bytes(whole)
    server.reply = lambda call: VERDICT
    judged = ("--evaluator", "llm_judge", "--judge", "openai:j", "--base-url", server.url)
    for words in (("resume", "r"), ("rescore", "r", *judged), ("verify", "latest")):
        assert command(*words)[0] == 0
    assert [call.prompt[0] for call in server.calls] == [image_part(red)] * 3


def test_a_budget_holds_the_worst_case_of_an_image(server):
    async def slowly(call):
        await asyncio.sleep(0.05)
        return "red"

    write(*["red"] * 4)
    server.reply = slowly
    model = {"model": "openai:m", "price": {"input": 1, "output": 1}, "options": {"max_tokens": 5}}
    assert run(model, base_url=server.url, budget=0.04)["accuracy"] == 1
    assert server.most_in_flight == 1


@pytest.mark.slow
def test_on_a_cluster_they_travel_with_the_request(server, suite):
    Path("app.py").write_text("def answer(prompt): return 'red'")
    status, said = command("run", suite, "--model", "python:app:answer", "--cluster", "local:1")
    assert status and "takes none" in said
    server.reply = lambda call: "red"
    assert run("openai:m", base_url=server.url, cluster="local:1")["accuracy"] == 1
    assert server.calls[0].prompt[0] == image_part(data_url(RED))


@pytest.mark.slow
def test_a_real_vision_model():
    pytest.importorskip("transformers")
    draw(RED, size=(64, 64)), draw(BLUE, "blue", (64, 64))
    write("red", "blue")
    with Path("suite/s.jsonl").open("a") as file:
        file.write('\n{"prompt": "What is the capital of France?", "reference": "Paris"}')
    options = {"max_tokens": 12, "image_kwargs": {"do_image_splitting": False}}
    assert run("hf:HuggingFaceTB/SmolVLM-256M-Instruct", options=options)["accuracy"] == 1


@pytest.mark.slow
def test_a_local_text_model_is_refused(tmp_path):
    pytest.importorskip("transformers")
    from tests.runners.tiny_models import save_model

    save_model(tmp_path / "tiny")
    with pytest.raises(InputError, match="It reads only text"):
        run(f"hf:{tmp_path / 'tiny'}")
