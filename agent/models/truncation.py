"""Signs that a server cut a prompt short without a word, as Ollama does past its context size."""

from collections.abc import Sequence

import regex

from agent.core.protocols import Message

_LEAST_CONTEXT = 500  # tokens; a lower count is a cached prompt's, or a proxy's placeholder
# Tokenizers split text into such pieces first, and join next to nothing across them.
_PIECE = regex.compile(
    r"[^\s\pL\pN]?(?:\p{Han}{1,3}|[\p{Hiragana}\p{Katakana}]{1,5}|[\pL\pM]{1,12})"
    r"|\pN{1,3}|[^\s\pL\pN]+"
)


def fewest_tokens(*texts: str) -> int:
    """What no model's tokenizer goes below."""
    return int(0.8 * sum(len(_PIECE.findall(text)) for text in texts))


def is_too_few(read: int, messages: Sequence[Message]) -> bool:
    return _LEAST_CONTEXT <= read < fewest_tokens(*(text for _, text in messages))


def is_a_context_size(read: int, messages: Sequence[Message]) -> bool:
    """Ollama keeps all of its context or half, give or take a few tokens. It may be chance."""
    size = sum(len(text.encode(errors="replace")) for _, text in messages)
    return _LEAST_CONTEXT <= read < size and (read + 1) % 1024 <= 16
