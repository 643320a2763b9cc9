"""Turns texts into vectors that are near for near meanings, across languages."""

import threading
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from agent.core.budget import Budget
from agent.core.errors import ModelError
from agent.core.events import Emit, warning

if TYPE_CHECKING:
    from agent.models.bert import Bert

REPO = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_FILES = ["model.safetensors", "tokenizer.json"]
_LOADING = threading.Lock()


@cache
def is_installed() -> bool:
    return find_spec("tokenizers") is not None


class LocalEmbedder:
    """Downloads and loads the model on first use, with the run's clock stopped."""

    def __init__(self, budget: Budget, emit: Emit) -> None:
        self._budget, self._emit = budget, emit
        self._has_failed = False

    @classmethod
    def if_installed(cls, budget: Budget, emit: Emit) -> "LocalEmbedder | None":
        return cls(budget, emit) if is_installed() else None

    def embed(self, texts: Sequence[str]) -> list[bytes]:
        from agent.models.downloads import fetch_files

        if self._has_failed:
            return []
        with self._budget.paused():
            try:
                with _LOADING:
                    bert = _load(*fetch_files(REPO, _FILES, self._emit))
            except (ModelError, OSError) as error:
                self._has_failed = True
                cause = str(error).partition(";")[0]
                self._emit(warning(f"searching by words alone: {cause}"))
                return []
            vectors = bert.embed(texts)
        scaled = vectors * (127 / abs(vectors).max(1, keepdims=True))
        return [each.tobytes() for each in scaled.round().astype("int8")]


@cache
def _load(weights: Path, tokenizer: Path) -> "Bert":
    from agent.models.bert import Bert

    return Bert(weights, tokenizer)
