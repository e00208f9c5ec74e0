"""Batches through `generate`, which knows every architecture."""

import inspect
from collections import deque
from typing import Any

import torch
from transformers import BatchFeature, GenerationConfig

from evalkeel.runners.local.hf.drafts import Draft, extend_all

# A batch's prompts are read in one pass, whose memory and time must stay bounded.
_PROMPT_TOKENS_PER_SLOT = 128
_SHORTEST_SHARE = 0.5


class PaddedBatch:
    """Prompts of like length run to the end together. The drafts choose their own tokens."""

    def __init__(self, model: Any, max_new_tokens: int) -> None:
        self.drafts: list[Draft] = []
        self._model = model
        saved = model.generation_config
        model.generation_config = GenerationConfig(
            max_new_tokens=max_new_tokens,
            decoder_start_token_id=saved.decoder_start_token_id,
            bos_token_id=saved.bos_token_id,
            pad_token_id=0,
        )
        self._has_encoder = model.config.is_encoder_decoder
        # Padding shifts the positions, or enters the state, of a model that takes no positions.
        takes_positions = "position_ids" in inspect.signature(model.forward).parameters
        self._shortest_share = _SHORTEST_SHARE if self._has_encoder or takes_positions else 1

    def step(self, queue: deque[Draft], size: int) -> None:
        if not queue:
            return
        if queue[0].has_images:  # each architecture lays out a batch's images in its own way
            self.drafts.append(draft := queue.popleft())
            draft.start()
            self._generate(draft.image_inputs())
            return
        width = len(queue[0].prompt)
        size = min(size, max(1, size * _PROMPT_TOKENS_PER_SLOT // width))
        while queue and len(self.drafts) < size:
            is_alike = width * self._shortest_share <= len(queue[0].prompt) <= width
            if queue[0].has_images or not is_alike:
                break
            self.drafts.append(queue.popleft())
        tokens = torch.zeros(len(self.drafts), width, dtype=torch.long)
        mask = torch.zeros_like(tokens)
        for row, draft in enumerate(self.drafts):
            draft.start()
            length = len(draft.prompt)
            place = slice(length) if self._has_encoder else slice(width - length, width)
            tokens[row, place], mask[row, place] = torch.tensor(draft.prompt), 1
        self._generate({"input_ids": tokens, "attention_mask": mask})

    def _generate(self, inputs: dict[str, Any]) -> None:
        self._model.generate(
            **BatchFeature(inputs).to(self._model.device, dtype=self._model.dtype),
            logits_processor=[self._choose],
            stopping_criteria=[self._finished],
        )
        self.clear()

    def clear(self) -> list[Draft]:
        drafts, self.drafts = self.drafts, []
        return drafts

    def _choose(self, tokens: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        extend_all(self.drafts, logits)
        chosen = tokens.new_tensor([[draft.tokens[-1]] for draft in self.drafts])
        return torch.zeros_like(logits).scatter(1, chosen, 1.0)

    def _finished(self, tokens: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        return torch.tensor([not draft.job.wanted for draft in self.drafts], device=tokens.device)
