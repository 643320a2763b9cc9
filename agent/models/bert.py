"""Runs a small BERT in NumPy, since PyTorch would add seconds to every command."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from tokenizers import Tokenizer

_LAYERS = _HEADS = 12


class Bert:
    def __init__(self, weights: Path, tokenizer: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(tokenizer)).compile()
        stored: Any = safe_open(weights, "np")
        words = "embeddings.word_embeddings.weight"
        self._words = stored.get_slice(words)  # most of the file, and read a row at a time
        self._weights = {name: stored.get_tensor(name) for name in {*stored.keys()} - {words}}

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        encoded = self._tokenizer.encode_batch([t.encode(errors="replace").decode() for t in texts])
        mask = np.array([each.attention_mask for each in encoded], np.float32)
        x = np.array([[self._words[n : n + 1][0] for n in each.ids] for each in encoded])
        x += self._weights["embeddings.position_embeddings.weight"][: x.shape[1]]
        x += self._weights["embeddings.token_type_embeddings.weight"][0]
        x = self._normalise(x, "embeddings")
        for layer in range(_LAYERS):
            x = self._layer(x, mask, f"encoder.layer.{layer}")
        pooled = (x * mask[..., None]).sum(1)
        vectors: NDArray[np.float32] = pooled / np.linalg.norm(pooled, axis=1, keepdims=True)
        return vectors

    def _layer(self, x: Any, mask: Any, name: str) -> Any:
        query, key, value = (
            self._dense(x, f"{name}.attention.self.{part}")
            .reshape(*mask.shape, _HEADS, -1)
            .swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = (
            query @ key.swapaxes(2, 3) / query.shape[-1] ** 0.5 - 1e9 * (1 - mask)[:, None, None]
        )
        attention = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = (attention / attention.sum(-1, keepdims=True) @ value).swapaxes(1, 2)
        x = x + self._dense(mixed.reshape(x.shape), f"{name}.attention.output.dense")
        x = self._normalise(x, f"{name}.attention.output")
        wide = self._dense(x, f"{name}.intermediate.dense")
        wide *= 0.5 + 0.5 * np.tanh(0.7978846 * wide * (1 + 0.044715 * wide * wide))  # GELU
        return self._normalise(x + self._dense(wide, f"{name}.output.dense"), f"{name}.output")

    def _dense(self, x: Any, name: str) -> Any:
        rows = x.reshape(-1, x.shape[-1]) @ self._weights[f"{name}.weight"].T
        return rows.reshape(*x.shape[:-1], -1) + self._weights[f"{name}.bias"]

    def _normalise(self, x: Any, name: str) -> Any:
        x = (x - x.mean(-1, keepdims=True)) / (x.var(-1, keepdims=True) + 1e-12) ** 0.5
        scale, shift = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return x * scale + shift
