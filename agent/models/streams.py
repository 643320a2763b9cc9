"""Puts the chunks of a streamed reply together."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.messages.ai import UsageMetadata, add_usage

from agent.core.protocols import Message
from agent.models.failures import BrokenReplyError, Failure


def streamed(
    chat: BaseChatModel,
    messages: list[Message],
    options: dict[str, Any],
    watch: Callable[[str], bool],
) -> tuple[AIMessage, bool]:
    """The message, and whether `watch` ended it.

    Adding the chunks up would also add up what a server repeats: its usage, and its ending.
    """
    if "extra_body" in options:  # it asks for the usage instead, so a server can refuse that
        options = options | {"stream_usage": False}
    whole: Any = None
    text, usage, was_stopped = "", None, False
    about: dict[str, Any] = {}
    chunks: Any = chat.stream(messages, **options)
    try:
        with closing(chunks):
            for chunk in chunks:
                text += chunk.text
                usage = _usage_after(usage, chunk.usage_metadata)
                about |= {name: value for name, value in chunk.response_metadata.items() if value}
                rest = chunk.model_copy(update={"content": "", "response_metadata": {}})
                whole = rest if whole is None else whole + rest
                if refusal := refusal_in(chunk):
                    whole.additional_kwargs.setdefault("refusal", refusal)
                if was_stopped := watch(text):
                    break
    except ValueError as error:
        # LangChain's, for a stream with nothing in it. The client's own refusal names its cause.
        if whole is None and Failure(error).status is None and "generation" in str(error).lower():
            raise BrokenReplyError(str(error)) from error
        raise
    parts = {"content": text, "usage_metadata": usage, "response_metadata": about}
    return whole.model_copy(update=parts), was_stopped


def refusal_in(message: AIMessage) -> str | None:
    parts = (each for each in message.content if isinstance(each, dict))
    given = (each.get("refusal") for each in (message.additional_kwargs, *parts))
    return next(filter(None, given), None)


def _usage_after(so_far: UsageMetadata | None, new: UsageMetadata | None) -> UsageMetadata | None:
    """A prompt is read once, so a chunk that counts all of it again gives the total so far."""
    if not (so_far and new):
        return so_far or new
    return new if new["input_tokens"] >= so_far["input_tokens"] else add_usage(so_far, new)
