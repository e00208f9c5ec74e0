import json
import random
from pathlib import Path

import openpyxl
import pytest
from PIL import Image

from evalkeel import EvalSuite, Prompt
from evalkeel.base import limits
from evalkeel.base.errors import InputError
from evalkeel.suite.images import read_image
from tests.support.pictures import data_url, draw, encoded, image_part, text_part


def load(*rows, **options):
    Path("suite").mkdir(exist_ok=True)
    Path("suite/s.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return EvalSuite.from_file("suite/s.jsonl", **options)


def contents(case):
    return [read_image(name) for name in case.all_images]


def test_the_hash_follows_the_content_and_not_the_name():
    red = draw("suite/a.png")
    draw("suite/deep/b.png"), draw("suite/c.png", "blue")
    spellings = ["a.png", "deep/b.png", "deep\\b.png", data_url(red), encoded(red), "c.png", []]
    cases = load(*({"prompt": "?", "images": images} for images in spellings))
    hashes = [case.content_hash() for case in cases]
    assert len(set(hashes[:5])) == 1 and len(set(hashes)) == 3
    assert hashes[-1] == load({"prompt": "?"})[0].content_hash()


@pytest.mark.parametrize(
    "table",
    [
        "问题,图片\n?,a.png|b，1.png",
        "question,image_1,image_2,image_3\n?,a.png,b，1.png,",
        'prompt,images\n?,"a.png, b，1.png"',
        "prompt,image,image_path\n?,\"['a.png', 'b，1.png']\",a.png",
    ],
)
def test_a_sheets_columns(table):
    files = [draw("a.png"), draw("b，1.png", "blue")]
    Path("s.csv").write_text(table)
    (case,) = EvalSuite.from_file("s.csv")
    assert contents(case) == [file.read_bytes() for file in files] and not case.metadata


def test_a_picture_pasted_over_the_column_is_refused_and_a_logo_is_not():
    book = openpyxl.Workbook()
    for row in (["问题", "图片"], ["?", "a.png"]):
        book.active.append(row)
    book.active.add_image(openpyxl.drawing.image.Image(draw("a.png")), "E1")
    book.save("s.xlsx")
    assert len(EvalSuite.from_file("s.xlsx")[0].images) == 1
    book.active.add_image(openpyxl.drawing.image.Image("a.png"), "B3")
    book.save("s.xlsx")
    with pytest.raises(InputError, match="pasted over the column '图片'"):
        EvalSuite.from_file("s.xlsx")


def test_each_vendors_part_is_the_same_case():
    red = draw("suite/a.png")
    parts = [
        image_part("a.png"),
        {"type": "input_image", "image_url": data_url(red), "detail": "auto"},
        {"type": "image", "source": {"type": "base64", "data": encoded(red)}},
        {"type": "image", "path": "a.png"},
    ]
    cases = load(*({"messages": [{"role": "user", "content": [p, "Why?"]}]} for p in parts))
    assert len({case.content_hash() for case in cases}) == 1
    assert (cases[0].question, contents(cases[0])) == ("Why?", [red.read_bytes()])


def test_a_logged_request_keeps_no_base64():
    turn = {"role": "user", "content": [image_part(data_url(draw("a.png")))]}
    (case,) = load({"request": {"messages": [turn]}, "response": "red"})
    assert len(contents(case)) == 1 and "base64" not in repr(case)


def test_images_keep_their_places_among_the_text():
    draw("suite/a.png")
    content = [text_part("Before"), image_part("a.png"), text_part("and after?")]
    (case,) = load({"messages": [{"role": "user", "content": content}], "choices": ["x", "y"]})
    image = image_part(case.all_images[0])
    assert Prompt(template="Look. {{ prompt }}").render(case)[0]["content"] == [
        *map(text_part, ("Look. ", "Before")),
        image,
        *map(text_part, ("and after?", "\nA. x\nB. y")),
    ]
    shouted = Prompt(template="{{ question | upper }}").render(case)
    assert shouted[0]["content"] == [image, text_part("BEFORE\nAND AFTER?")]


FORMS = [
    ("PNG", {}),
    ("GIF", {}),
    ("JPEG", {}),
    ("JPEG", {"progressive": True, "comment": b"\xff\xc0" * 40}),
    ("WEBP", {}),
    ("WEBP", {"lossless": True}),
    ("WEBP", {"xmp": b"<x/>"}),
]


@pytest.mark.parametrize(("form", "options"), FORMS)
def test_format_and_size_agree_with_pillow_and_a_cut_file_is_refused(form, options, monkeypatch):
    dice, path = random.Random(1), Path("suite/picture.bin")
    path.parent.mkdir()
    row = {"prompt": "?", "images": [path.name]}
    for _ in range(5):
        width, height = dice.randint(2, 300), dice.randint(2, 300)
        noise = Image.frombytes("RGB", (width, height), dice.randbytes(3 * width * height))
        noise.save(path, form, **options)
        monkeypatch.setattr(limits, "MAX_PIXELS", width * height - 1)
        with pytest.raises(InputError, match=f"has {width} by {height} pixels"):
            load(row)
        monkeypatch.setattr(limits, "MAX_PIXELS", width * height)
        assert load(row)[0].images[0].endswith(f".{form.lower()}")
        whole = path.read_bytes()
        for end in (0, 9, 25, dice.randrange(len(whole) - 1)):
            path.write_bytes(whole[:end])
            with pytest.raises(InputError, match="not a whole PNG"):
                load(row)


@pytest.mark.parametrize(
    ("image", "fault"),
    [
        ("none.png", "png. is no file"),
        (".", "is no file"),
        ("../out.png", "png. is outside the suite's folder"),
        ("../out.png", "png. is outside the suite's folder"),
        ("link.png", "outside the suite's folder"),
        ("../out.png", "png. is outside the suite's folder"),
        ("loop.png", "cannot be read|is no file"),
        ("a\0.png", "cannot be read"),
        ("s.jsonl", "not a whole PNG"),
        ("huge.png", "over the limit of 20 MB"),
        ("https://pictures.test/a.png", "never fetched"),
        ("data:image/png;base64,AAA", "not whole base64"),
        ("data:image/png;base64,AAAA", "not a whole PNG"),
    ],
)
def test_what_is_refused_at_load(image, fault):
    draw("out.png")
    with draw("suite/huge.png").open("ab") as file:
        file.truncate(limits.MAX_IMAGE_BYTES + 1)
    for link, target in {"link.png": "../out.png", "up": "..", "loop.png": "loop.png"}.items():
        Path("suite", link).symlink_to(target)
    image = image.format(Path.cwd())
    message = {"role": "user", "content": [image_part(image)]}
    for row in (
        {"prompt": "?", "images": [image]},
        {"prompt": "?", "image": image},
        {"messages": [message]},
    ):
        with pytest.raises(InputError, match=f"line 1: .*({fault})"):
            load(row)


def test_an_image_that_could_not_be_sent_from_its_place_is_refused():
    turns = [{"role": "system", "content": [image_part("a.png")]}, {"role": "user", "content": "?"}]
    with pytest.raises(InputError, match="only from the user"):
        load({"messages": turns})
    example = {"prompt": "?", "answer": "red", "images": [str(draw("a.png"))]}
    Path("s.json").write_text(json.dumps({"examples": [example], "cases": [{"prompt": "?"}]}))
    with pytest.raises(InputError, match="example 1: an example holds only text"):
        EvalSuite.from_file("s.json")


def test_a_log_may_name_a_picture_that_is_not_there():
    (case,) = load({"prompt": "?", "response": "red", "image": "gone.png"})
    assert (case.images, case.metadata) == ((), {"image": "gone.png"})


def test_a_suite_is_written_with_its_images():
    suite = EvalSuite([{"prompt": "?", "images": [draw("a.png")]}])
    suite.to_file("elsewhere/s.yaml")
    assert list(EvalSuite.from_file("elsewhere/s.yaml")) == list(suite) == list(EvalSuite(suite))
