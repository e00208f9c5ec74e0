"""A case's images: checked once, named by their content, and read again only to be sent.

A checked image is called `images/<its SHA-256>.png` in cases, rows and cache keys. That is also
its path in a run's folder, so the run's `cases.jsonl` is a suite with its images beside it.
"""

import base64
import binascii
import hashlib
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from evalkeel.base import limits
from evalkeel.base.errors import InputError
from evalkeel.base.files import replacing
from evalkeel.base.redaction import map_strings
from evalkeel.core.case import EvalSample
from evalkeel.core.message import Message, with_image_urls

FOLDER = "images"
NAME = re.compile(rf"{FOLDER}/([0-9a-f]{{64}})\.(png|jpeg|webp|gif)")
# A data: URL, or bare base64 that starts as one of the four formats does.
INLINE = re.compile(r"data:[^,]{0,100};base64,|(?=iVBORw0KGgo|/9j/|R0lGOD|UklGR)")
_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}

# Where this process has seen images. A name says what the bytes must be, so any copy will do.
_originals: dict[str, str] = {}
_folders: dict[Path, None] = {}


class ImageReader:
    """Checks the images of one suite. Those of a file must lie in its `folder`."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder and folder.resolve()
        self._files: dict[str, tuple[str, int]] = {}

    def named(self, case: EvalSample) -> EvalSample:
        """The case with each image, as it was written, replaced by its name."""
        if not (written := case.all_images):
            return case
        if len(written) > limits.MAX_IMAGES:
            raise InputError(f"it has over {limits.MAX_IMAGES} images. Split it.")
        names, total = {}, 0
        for image in written:
            names[image], size = self.check(image)
            if (total := total + size) > limits.MAX_IMAGE_BYTES_A_CASE:
                most = limits.MAX_IMAGE_BYTES_A_CASE // limits.MB
                raise InputError(f"its images are over {most} MB together. Scale them down.")

        def without_data(_: str, text: str) -> str:  # a logged request stays in the metadata too
            for image in filter(INLINE.match, names):
                text = text.replace(image, names[image])
            return text

        return replace(
            case,
            images=tuple(map(names.__getitem__, case.images)),
            messages=tuple(with_image_urls(case.messages, names.__getitem__)),
            metadata=map_strings(case.metadata, without_data),
        )

    def check(self, image: str) -> tuple[str, int]:
        """The name and the size of an image that is given as a path or in base64."""
        try:
            if head := INLINE.match(image):
                return _spooled(image[head.end() :])
            if image not in self._files:
                self._files[image] = self._file(image)
            return self._files[image]
        except InputError as error:
            shown = image if len(image) <= 120 else f"{image[:40]}…"
            raise InputError(f"the image '{shown}' {error}") from None

    def _file(self, written: str) -> tuple[str, int]:
        if _URL.match(written):
            raise InputError(
                "is a URL, which is never fetched, and whose content may change. Save the file "
                "beside the suite, and give its path."
            )
        if self._folder is None and NAME.fullmatch(written) and (data := _found(written)):
            return written, len(data)  # a case of a suite that was read before
        base = self._folder or Path.cwd()
        try:
            path = (base / written.replace("\\", "/")).resolve()
            if self._folder and not path.is_relative_to(base):
                raise InputError(f"is outside the suite's folder, {base}. Copy it there.")
            if not path.is_file():
                raise InputError(f"is no file in {base}. Give its path from there.")
            data = _read(path)
        except InputError:  # it is a ValueError too
            raise
        except (OSError, ValueError, RuntimeError) as error:  # a null in the name, a loop of links
            raise InputError(f"cannot be read: {getattr(error, 'strerror', error)}.") from None
        _originals[name := _name_of(data)] = str(path)
        return name, len(data)


def _spooled(encoded: str) -> tuple[str, int]:
    try:
        data = base64.b64decode("".join(encoded.split()), validate=True)
    except (binascii.Error, ValueError):
        raise InputError("is not whole base64. A spreadsheet may have cut it short.") from None
    path = Path(_spool().name, Path(name := _name_of(data)).name)
    if not path.exists():
        path.write_bytes(data)
    _originals[name] = str(path)
    return name, len(data)


@cache
def _spool() -> Any:
    from tempfile import TemporaryDirectory

    return TemporaryDirectory(prefix="evalkeel-images-")


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(min(path.stat().st_size, limits.MAX_IMAGE_BYTES) + 1)


def _name_of(data: bytes) -> str:
    if len(data) > limits.MAX_IMAGE_BYTES:
        most = limits.MAX_IMAGE_BYTES // limits.MB
        raise InputError(f"is over the limit of {most} MB. Scale it down.")
    try:
        kind, width, height = _measure(data)
    except (ValueError, struct.error):
        width = height = 0
    if not width * height:
        raise InputError("is not a whole PNG, JPEG, WebP or GIF file. Save it as one of those.")
    if width * height > limits.MAX_PIXELS:
        raise InputError(
            f"has {width:,} by {height:,} pixels, over the limit of "
            f"{limits.MAX_PIXELS // 10**6} million. Scale it down."
        )
    return f"{FOLDER}/{hashlib.sha256(data).hexdigest()}.{kind}"


def _measure(data: bytes) -> tuple[str, int, int]:
    """The format, width and height of a file that starts and ends as its format demands."""
    if data.startswith(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR") and b"IEND\xaeB`\x82" in data:
        width, height = struct.unpack_from(">II", data, 16)
        return "png", width, height
    if data.startswith((b"GIF87a", b"GIF89a")) and data.rstrip(b"\0\r\n").endswith(b"\0;"):
        width, height = struct.unpack_from("<HH", data, 6)
        return "gif", width, height
    if data.startswith(b"\xff\xd8"):
        at = 2
        while (segment := struct.unpack_from(">BBHxHH", data, at))[0] == 0xFF:
            _, marker, length, height, width = segment
            if marker in _JPEG_FRAMES and data.find(b"\xff\xd9", at) > 0:
                return "jpeg", width, height
            at += 1 if marker == 0xFF else 2 + length
    riff, length, form = struct.unpack_from("<4sI8s", data)
    if riff == b"RIFF" and length + 8 <= len(data):
        if form == b"WEBPVP8 ":
            width, height = struct.unpack_from("<HH", data, 26)
            return "webp", width & 0x3FFF, height & 0x3FFF
        if form == b"WEBPVP8L":
            (bits,) = struct.unpack_from("<I", data, 21)
            return "webp", (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
        if form == b"WEBPVP8X":
            width, height = (int.from_bytes(data[at : at + 3], "little") for at in (24, 27))
            return "webp", width + 1, height + 1
    raise ValueError


def stored_image(folder: Path, name: str) -> bytes | None:
    """The image that `folder` holds under this name, unless it is missing or was edited."""
    return _unedited(folder / name, name)


def _unedited(path: Path, name: str) -> bytes | None:
    with suppress(OSError):
        if (named := NAME.fullmatch(name)) and path.is_file():
            data = _read(path)
            return data if hashlib.sha256(data).hexdigest() == named[1] else None
    return None


def look_in(folder: Path) -> None:
    """From now on, find images in `folder`, where `save_images` put them."""
    if (folder / FOLDER).is_dir():
        _folders.pop(folder := folder.absolute(), None)
        _folders[folder] = None


def _copies(name: str) -> Iterator[Path]:
    if name in _originals:
        yield Path(_originals[name])
    for folder in reversed(list(_folders)):
        yield folder / name


def _found(name: str) -> bytes | None:
    return next(filter(None, (_unedited(path, name) for path in _copies(name))), None)


def read_image(name: str) -> bytes:
    """The file's bytes, for one of the names in a case's `all_images`."""
    if data := _found(name):
        return data
    raise InputError(
        f"the image {_originals.get(name, name)} is missing, or was edited after its suite was "
        "read. Restore it, or start a new run."
    )


def save_images(names: Iterable[str], folder: Path) -> None:
    """Write each of these images under `folder`, once."""
    for name in names:
        if not stored_image(folder, name):
            data = read_image(name)
            with replacing(folder / name) as file:
                file.write(data)
    look_in(folder)


def data_url(name: str, data: bytes) -> str:
    return f"data:image/{name.rpartition('.')[2]};base64,{base64.b64encode(data).decode()}"


def inlined(messages: Iterable[Message]) -> list[Message]:
    """The messages as they are sent: with a data: URL in place of each image's name."""
    return with_image_urls(
        messages, lambda url: data_url(url, read_image(url)) if NAME.fullmatch(url) else url
    )
