"""`images/` in a run's folder: each image of its cases, once, named by its SHA-256."""

from collections.abc import Iterator
from pathlib import Path

from evalkeel.core.message import Message, images_in
from evalkeel.suite.images import data_url, stored_image
from evalkeel.suite.suite import EvalSuite


def shown_images(folder: Path, message: Message) -> list[str | None]:
    """What the Case page and the HTML report put in `<img src>` for one message's images.

    `folder` is `RunRecord.path`, and `message` one of `RunRecord.messages(row, case)`. Each image
    is a data: URL of a PNG, JPEG, WebP or GIF, or None if the run does not hold it unedited.
    Nothing is fetched, and nothing outside the run's `images/` is read.
    """
    stored = ((name, stored_image(folder, name)) for name in images_in([message]))
    return [data_url(name, data) if data else None for name, data in stored]


def image_problems(folder: Path, suite: EvalSuite) -> Iterator[str]:
    """The digest covers the cases, which name each image by its hash. This checks the files."""
    for name in suite.image_names():
        if not stored_image(folder, name):
            yield f"{name} {'was edited' if (folder / name).exists() else 'is missing'}."
