"""Images on their way to a model."""

import asyncio

from msgspec.structs import replace

from evalkeel.base.errors import InputError
from evalkeel.core.completion import Completion, Request
from evalkeel.core.message import with_image_urls
from evalkeel.runners.errors import Failure, ModelError
from evalkeel.suite.images import inlined


async def with_image_data(request: Request) -> Request:
    """The request as a runner gets it. Only calls in flight hold their images in memory."""
    try:
        return replace(request, messages=await asyncio.to_thread(inlined, request.messages))
    except InputError as error:
        raise ModelError(str(error), Failure.FATAL) from None


def with_image_names(answer: Completion, names: dict[str, str]) -> Completion:
    """An application's transcript may repeat the images that it got, and rows hold only names."""
    transcript = with_image_urls(answer.transcript, lambda url: names.get(url, url))
    return replace(answer, transcript=tuple(transcript))
