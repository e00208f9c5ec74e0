"""Images that Pillow draws."""

import base64
from pathlib import Path

from PIL import Image


def draw(path, colour="red", size=(8, 6), **options):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path, **options)
    return path


def encoded(path):
    return base64.b64encode(Path(path).read_bytes()).decode()


def data_url(path):
    return f"data:image/png;base64,{encoded(path)}"


def image_part(url, **more):
    return {"type": "image_url", "image_url": {"url": url, **more}}


def text_part(text):
    return {"type": "text", "text": text}
