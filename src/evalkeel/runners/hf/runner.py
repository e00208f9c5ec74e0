"""`hf:`: what is settled before a run. The weights load at the first call."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from evalkeel.base.errors import InputError, import_extra
from evalkeel.base.redaction import describe_error
from evalkeel.base.validation import Count, convert
from evalkeel.runners.base import ModelRunner
from evalkeel.runners.batching import Worker
from evalkeel.runners.hf.chat import Chat
from evalkeel.runners.hf.generation import Generation
from evalkeel.runners.hf.hub import find_model
from evalkeel.runners.types import Completion, Request

# Prompts are sorted by length, so several batches' worth should be in view.
_BATCHES_IN_VIEW = 4
_GENERATING_HEADS = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")


class HFRunner(ModelRunner):
    """`model` is a name on the hub or a folder. `options` are the fields of `Generation`."""

    timeout = None

    def __init__(
        self,
        model: str,
        *,
        revision: str | None = None,
        device: str | None = None,
        dtype: Literal["float32", "bfloat16", "float16"] | None = None,
        batch_size: Count = 64,
        **options: Any,
    ) -> None:
        self.model = model
        self.revision = revision
        self.device = device
        self.dtype = dtype
        self.batch_size = batch_size
        self.concurrency = _BATCHES_IN_VIEW * batch_size
        self.generation = convert(options, Generation, "options")

    def prepare(self) -> None:
        _ = self._worker

    def describe(self) -> dict[str, Any]:
        engine = self._engine
        return {"device": engine.device, "dtype": engine.dtype, **engine.chat.describe()}

    def notes(self) -> list[str]:
        return [*self._engine.chat.notes(), *self._engine.notes]

    async def complete(self, request: Request) -> Completion:
        return await self._worker.submit(request)

    @cached_property
    def _worker(self) -> Worker[Request, Completion]:
        return Worker(self._engine.serve)

    @cached_property
    def _engine(self) -> Any:
        import_extra("torch", "local")
        import_extra("transformers", "local").logging.set_verbosity_error()
        device = _usable_device(self.device)
        folder, version = find_model(self.model, self.revision)
        config, tokenizer = _open(folder, self.model)
        context = getattr(config.get_text_config(), "max_position_embeddings", None)
        if config.is_encoder_decoder:
            context = context or tokenizer.model_max_length
        try:
            chat = Chat(tokenizer, self.generation, version, context, not config.is_encoder_decoder)
        except InputError as error:
            raise error.at(f"model '{self.model}'") from None
        saved = str(config.dtype or "float32").removeprefix("torch.")
        dtype = self.dtype or ("float32" if device == "cpu" else saved)

        from evalkeel.runners.hf.engine import Engine

        return Engine(folder, config, chat, device, dtype, self.batch_size)


def _usable_device(name: str | None) -> str:
    import torch

    if name is None:
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.zeros(1, device=name).item()
    except Exception as error:
        reason = describe_error(error).splitlines()[0][:200]
        raise InputError(f"cannot use the device '{name}' ({reason}). Try 'cpu'.") from None
    return name


def _open(folder: Path, name: str) -> tuple[Any, Any]:
    from transformers import AutoConfig, AutoTokenizer

    if not (folder / "config.json").is_file():
        raise InputError(f"{name} has no config.json. Name a folder that save_pretrained wrote.")
    try:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(folder, config=config, trust_remote_code=False)
    except Exception as error:
        reason = describe_error(error).splitlines()[0]
        if "trust_remote_code" in str(error):
            reason = "it needs code of its own, which is never run. Serve it, or use python:."
        raise InputError(f"cannot open the model '{name}': {reason}") from None
    for head in config.architectures or ():
        if not head.endswith(_GENERATING_HEADS):
            raise InputError(f"'{name}' is a {head}, which writes no text. Name a language model.")
    return config, tokenizer
