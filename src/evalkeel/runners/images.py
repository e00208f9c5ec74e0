"""Images on their way to a model: what they cost, and their data."""

import asyncio

from msgspec.structs import replace

from evalkeel.base.errors import InputError
from evalkeel.core.completion import Request
from evalkeel.runners.errors import Failure, ModelError
from evalkeel.suite.images import inlined

TYPICAL_IMAGE_TOKENS = 1000
# Services scale an image down before they count it. gpt-4o-mini counts the most: 2,833 tokens,
# and 5,667 for each of up to eight tiles.
MOST_IMAGE_TOKENS = 50_000


async def with_image_data(request: Request) -> Request:
    """The request as a runner gets it. Only calls in flight hold their images in memory."""
    try:
        return replace(request, messages=await asyncio.to_thread(inlined, request.messages))
    except InputError as error:
        raise ModelError(str(error), Failure.FATAL) from None
