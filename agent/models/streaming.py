"""Streams the embedded engine's samples side by side, so that the losers can be cancelled."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from langchain_openai import ChatOpenAI

from agent.core.budget import Budget
from agent.core.protocols import Enough, Message, Reply

_NEVER_A_STRAGGLER = 60  # tokens


def stream_samples(
    chat: ChatOpenAI,
    messages: Sequence[Message],
    body: dict[str, Any],
    budget: Budget,
    enough: Enough | None,
    watch: Callable[[str], bool] | None,
) -> list[Reply]:
    """The replies, in the order that they end. Closing the stream stops the engine.

    With `enough`, a sample is also cancelled once half have ended and it is twice as long as any.
    """
    samples = body.get("n", 1)
    longest = _NEVER_A_STRAGGLER // 2
    opening = messages[-1][1] if messages[-1][0] == "assistant" else ""
    texts: dict[int, str] = defaultdict(lambda: opening)  # the stream leaves it out
    generated: dict[int, int] = {}
    prompt_tokens = 0
    replies: list[Reply] = []
    # LangChain's own stream drops each chunk's index, and so would mix the samples.
    stream = chat.client.create(
        model=chat.model_name,
        messages=[{"role": role, "content": text} for role, text in messages],
        stream=True,
        extra_body=body | {"timings_per_token": True},
        timeout=budget.seconds_left(),
    )
    try:
        for chunk in stream:
            budget.seconds_left()
            for choice in chunk.choices:
                texts[choice.index] += choice.delta.content or ""
                if timings := getattr(chunk, "timings", None):
                    generated[choice.index] = timings["predicted_n"]
                    if choice.index == 0:
                        prompt_tokens = timings["cache_n"] + timings["prompt_n"]
                if choice.finish_reason:
                    replies.append(Reply(texts[choice.index], choice.finish_reason == "length"))
                    longest = max(longest, generated.get(choice.index, 0))
                    if len(replies) == samples or (enough and enough(replies)):
                        return replies
                elif watch and watch(texts[choice.index]):
                    return [Reply(texts[choice.index])]
                is_long = generated.get(choice.index, 0) > 2 * longest
                if enough and is_long and 2 * len(replies) >= samples:
                    return replies
    finally:
        stream.close()
        budget.spend(prompt_tokens, sum(generated.values()))
    raise ConnectionError("the stream ended early")
