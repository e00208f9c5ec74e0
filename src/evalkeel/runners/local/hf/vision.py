"""The inputs of a model that sees: its processor turns a chat with images into tensors."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from evalkeel.base.errors import InputError, import_extra
from evalkeel.base.redaction import describe_error
from evalkeel.core.message import Message, is_image, text_of
from evalkeel.runners.errors import ModelError
from evalkeel.runners.http.runner import inline_image


def can_see(config: Any) -> bool:
    from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

    is_listed = config.model_type in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    return is_listed and not config.is_encoder_decoder


@dataclass(eq=False)
class Vision:
    name: str
    folder: Path
    options: dict[str, Any]
    """For the processor, such as how far it scales an image down."""

    @property
    def has_own_template(self) -> bool:
        """Older models keep their chat template in a file that only the processor reads."""
        return (self.folder / "chat_template.json").is_file()

    @cached_property
    def fault(self) -> str | None:
        """Why images cannot be prepared, if so."""
        try:
            import_extra("PIL", "local")
            if not getattr(self._processor, "image_processor", None):
                return "It has no image processor."
        except InputError as error:
            return str(error)
        except Exception as error:
            return (
                f"Its processor cannot be opened: {' '.join(describe_error(error).split())[:300]}"
            )
        known = self._processor.image_processor.to_dict()
        if unknown := sorted(self.options.keys() - known.keys()):
            return f"Its image processor has no '{unknown[0]}'. It has: {', '.join(known)}."
        return None if self._processor.chat_template else "It has no chat template to place them."

    @cached_property
    def _processor(self) -> Any:
        from transformers import AutoProcessor

        if Path(self.name).expanduser().is_dir():
            return AutoProcessor.from_pretrained(self.folder, trust_remote_code=False)
        # The processor's files are fetched only now, from the commit of the weights.
        return AutoProcessor.from_pretrained(
            self.name, revision=self.folder.name, trust_remote_code=False
        )

    def inputs(self, messages: Sequence[Message], **template_options: Any) -> dict[str, Any]:
        """`input_ids`, and whatever else the model's `generate` needs, for a batch of one."""
        turns = [message | {"content": _parts(message.get("content"))} for message in messages]
        try:
            inputs = self._processor.apply_chat_template(
                turns,
                add_generation_prompt=True,
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
                processor_kwargs=dict(self.options),
                **template_options,
            )
        except Exception as error:
            raise ModelError(f"the model's processor refused: {describe_error(error)}") from None
        return dict(inputs)


def _parts(content: Any) -> list[dict[str, Any]]:
    return [
        {"type": "image", "image": _decoded(part)}
        if is_image(part)
        else {"type": "text", "text": text_of([part])}
        for part in (content if isinstance(content, list) else [content])
    ]


def _decoded(part: dict[str, Any]) -> Any:
    """Upright, and on white where it is transparent. transformers would fetch a URL."""
    from PIL import Image, ImageOps

    if not (inline := inline_image(part)):
        raise ModelError("a local model takes images only as data: URLs")
    try:
        file = io.BytesIO(base64.b64decode(inline[1]))
        with Image.open(file, formats=("PNG", "JPEG", "WEBP", "GIF")) as opened:
            image = ImageOps.exif_transpose(opened).convert("RGBA")
    except (OSError, ValueError, SyntaxError) as error:
        raise ModelError(f"an image cannot be decoded: {describe_error(error)}") from None
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
