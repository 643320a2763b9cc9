"""One request to the embedded engine. Samples stream side by side, so losers can be cancelled."""

import os
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from math import exp
from typing import Any

import httpx2

from agent.core.budget import Budget
from agent.core.errors import ModelError
from agent.core.events import Emit
from agent.core.protocols import Enough, Reply, Request
from agent.core.text import without_control_tokens
from agent.models.downloads import obtain
from agent.models.engine import use_engine
from agent.models.engine_builds import builds_to_try
from agent.models.engine_client import EngineClient
from agent.models.hanging_up import hanging_up
from agent.models.languages import stop_others
from agent.models.prompt_cache import CONVERSATION_SLOT, forget_loaded_prompt, load_prompt

_RETRIES = 3
_SHORTEST_CANCELLED = 60  # tokens; a shorter sample is never cancelled for its length
# The engine's slots share one context, which many requests at once would overflow.
_ONE_REQUEST_AT_A_TIME = threading.Lock()


class EmbeddedExchange:
    def __init__(
        self,
        name: str | None,
        engine: str | None,
        budget: Budget,
        emit: Emit,
        is_named: bool = True,
    ) -> None:
        self._is_named = is_named
        self._builds = builds_to_try(engine)
        with budget.paused():
            self._model = obtain(name, emit)
        self.label = f"local:{self._model.name}"
        self._budget = budget
        self._emit = emit

    def send(self, request: Request, seed: int | None, enough: Enough | None = None) -> list[Reply]:
        for failures in range(_RETRIES + 1):
            try:
                with self._client() as client:
                    return self._sample(client, request, seed, enough)
            except (httpx2.TransportError, ConnectionError):
                self._budget.sleep(0.5 * 2**failures)
        raise ModelError("the embedded engine keeps stopping; free some memory, and try again")

    def touch(self) -> None:
        with self._client():
            pass

    @contextmanager
    def _client(self) -> Iterator[EngineClient]:
        """The engine is looked up for each request, so that a killed one is started again."""
        with self._budget.holding(_ONE_REQUEST_AT_A_TIME):
            if not self._is_named:
                stop_others(self._model.path)
            with (
                use_engine(self._model, self._builds, self._budget, self._emit) as engine,
                hanging_up(self._budget),
            ):
                yield EngineClient(engine, self._budget)

    def _body(self, client: EngineClient, request: Request, seed: int | None) -> dict[str, Any]:
        left = self._budget.tokens_left()
        share = max(1, left // request.samples) if left else request.max_tokens
        chat = [
            (role, without_control_tokens(text))
            for role, text in request.messages
            if role != "opening"
        ]
        prompt = client.render(chat)
        slot = None
        if request.constant:
            slot = 0
            alone = client.render([*chat[: request.constant], ("user", "")])
            load_prompt(client, os.path.commonprefix([alone, prompt]))  # noqa: RUF071
        elif request.is_conversation:
            slot = CONVERSATION_SLOT
        else:
            forget_loaded_prompt(client)
        body = {
            "prompt": prompt + without_control_tokens(request.opening),
            "id_slot": slot,
            "n_probs": 1 if request.weighs else None,
            "n_cmpl": request.samples,
            "n_predict": min(request.max_tokens, share),
            "temperature": request.temperature,
            "seed": seed,
            "stop": [request.stop] if request.stop and request.opening else None,
            "grammar": request.grammar,
            "json_schema": request.schema,
        }
        return {name: value for name, value in body.items() if value is not None}

    def _sample(
        self, client: EngineClient, request: Request, seed: int | None, enough: Enough | None
    ) -> list[Reply]:
        """The replies, in the order that they end.

        With `enough`, the rest are cancelled once half have ended and one is twice as long as any.
        """
        body = self._body(client, request, seed)
        texts, generated = [request.opening] * request.samples, [0] * request.samples
        longest, prompt_tokens = _SHORTEST_CANCELLED // 2, 0
        replies: list[Reply] = []
        chances: list[tuple[str, float]] = []
        try:
            with closing(client.stream(**body)) as chunks:
                for chunk in chunks:
                    index, prompt_tokens = chunk["index"], chunk["tokens_evaluated"]
                    texts[index] += chunk["content"]
                    generated[index] = chunk["tokens_predicted"]
                    if request.weighs and chunk["content"]:
                        tokens = chunk.get("completion_probabilities", ())
                        chances.append((chunk["content"], exp(sum(t["logprob"] for t in tokens))))
                    if chunk["stop"]:
                        is_cut = chunk["stop_type"] == "limit"
                        replies.append(Reply(texts[index], is_cut, chances=tuple(chances)))
                        longest = max(longest, generated[index])
                        if len(replies) == request.samples or (enough and enough(replies)):
                            return replies
                    elif request.watch and request.watch(texts[index]):
                        return [Reply(texts[index])]
                    is_long = generated[index] > 2 * longest
                    if enough and is_long and 2 * len(replies) >= request.samples:
                        return replies
        finally:
            self._budget.spend(prompt_tokens, sum(generated))
        raise ConnectionError("the stream ended early")
