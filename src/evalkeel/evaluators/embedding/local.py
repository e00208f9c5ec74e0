"""sentence-transformers models, each loaded once and run on a thread of its own."""

from functools import cache
from itertools import islice, product
from typing import Any

import numpy as np

from evalkeel.base.errors import InputError, import_extra
from evalkeel.base.redaction import describe_error
from evalkeel.evaluators.base import EvaluatorError
from evalkeel.evaluators.embedding.chunks import Vector, pooled, split_to_fit
from evalkeel.runners.batching import Batcher

# The library sorts these by length before it makes its own batches, which saves padding.
_TEXTS_AT_ONCE = 256
_MAX_PAIRS = 2000


class _Model:
    def __init__(self, kind: str, name: str) -> None:
        self._model = _load(kind, name)
        prompt = self._model.prompts.get(self._model.default_prompt_name) or ""
        self._max_tokens: int = self._model.max_seq_length - self._count_tokens(prompt)

    def _count_tokens(self, text: str) -> int:
        return len(self._model.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def _max_text_tokens(self, *, pair: bool) -> int:
        return self._max_tokens - int(self._model.tokenizer.num_special_tokens_to_add(pair))


class LocalEncoder(_Model):
    def __init__(self, name: str) -> None:
        super().__init__("SentenceTransformer", name)
        self.embed = Batcher[str, Vector](self._embed_all, _TEXTS_AT_ONCE).submit

    def _embed_all(self, texts: list[str]) -> list[Vector]:
        limit = self._max_text_tokens(pair=False)
        split = [split_to_fit(text, self._count_tokens, limit) for text in texts]
        flat = [part for parts in split for part in parts]
        vectors = iter(self._model.encode(flat, show_progress_bar=False))
        return [pooled(list(islice(vectors, len(parts))), parts) for parts in split]


class CrossEncoder(_Model):
    def __init__(self, name: str) -> None:
        super().__init__("CrossEncoder", name)
        if self._model.num_labels != 1:
            raise InputError(
                f"'{name}' gives {self._model.num_labels} labels, not one score. Use a similarity "
                "model, such as cross-encoder/stsb-roberta-base."
            )
        self.compare = Batcher[tuple[str, str], float](self._compare_all, _TEXTS_AT_ONCE).submit

    def _compare_all(self, pairs: list[tuple[str, str]]) -> list[float]:
        from torch import sigmoid

        split = [self._split(*pair) for pair in pairs]
        flat = [pair for ours, theirs in split for pair in product(ours, theirs)]
        scores = iter(self._model.predict(flat, activation_fn=sigmoid, show_progress_bar=False))
        return [_matched(list(islice(scores, len(a) * len(b))), a, b) for a, b in split]

    def _split(self, reference: str, answer: str) -> tuple[list[str], list[str]]:
        room = self._max_text_tokens(pair=True)
        shorter = min(self._count_tokens(reference), self._count_tokens(answer))
        limit = room - min(shorter, (room + 1) // 2)
        ours, theirs = (split_to_fit(t, self._count_tokens, limit) for t in (reference, answer))
        if len(ours) * len(theirs) > _MAX_PAIRS:
            raise EvaluatorError(
                f"these texts make over {_MAX_PAIRS:,} pairs of parts, too many for a "
                "cross-encoder. Use an embedding model."
            )
        return ours, theirs


def _matched(scores: list[float], ours: list[str], theirs: list[str]) -> float:
    """Each part's best match in the other text, averaged by length and over both directions."""
    grid = np.reshape(scores, (len(ours), len(theirs)))
    forth = np.average(grid.max(axis=1), weights=[len(part) for part in ours])
    back = np.average(grid.max(axis=0), weights=[len(part) for part in theirs])
    return float(forth + back) / 2


local_encoder = cache(LocalEncoder)
cross_encoder = cache(CrossEncoder)


def _load(kind: str, name: str) -> Any:
    build = getattr(import_extra("sentence_transformers", "embeddings"), kind)
    import_extra("transformers", "embeddings").logging.disable_progress_bar()
    try:
        try:
            # A model that is on disk needs no network, and does not change between runs.
            return build(name, trust_remote_code=False, local_files_only=True)
        except OSError:
            return build(name, trust_remote_code=False)
    except Exception as error:
        if "trust_remote_code" in str(error):
            raise InputError(
                f"'{name}' brings code of its own, which is never run. Choose another model, or "
                "serve this one as an embeddings endpoint."
            ) from None
        raise InputError(
            f"cannot load '{name}'. Give a model on the Hugging Face Hub (HF_ENDPOINT sets a "
            f"mirror), a folder, or openai:MODEL. {describe_error(error):.300}"
        ) from None
