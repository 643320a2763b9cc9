"""The Model that graphs talk to. It connects on first use, so arithmetic needs none."""

import json
import threading
import zlib
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Protocol, TypeVar

from agent.core.budget import Budget
from agent.core.events import Emit, event
from agent.core.masks import Masks
from agent.core.profiles import PROFILES
from agent.core.protocols import Enough, Journal, Reply, Request
from agent.core.settings import Settings
from agent.core.text import sha256_of
from agent.core.tracing import Tracing
from agent.models.choice import Choice

T = TypeVar("T")


class Exchange(Protocol):
    label: str

    def send(
        self, request: Request, seed: int | None, enough: Enough | None = None
    ) -> list[Reply]: ...

    def touch(self) -> None: ...


class ChatClient:
    def __init__(
        self,
        choice: Choice,
        settings: Settings,
        budget: Budget,
        emit: Emit,
        tracing: Tracing,
        ask_key: Callable[[str], str] | None = None,
        role: str = "model",
    ) -> None:
        self._role = role
        self._profile_name = settings.profile or choice.default_profile
        self.profile = PROFILES[self._profile_name]
        self.label: str | None = None  # set once the model is used
        self.language: str | None = None  # of a character's talk
        self.journal: Journal | None = None
        self.masks = Masks()
        self._choice, self._is_named = choice, choice.name is not None
        self._seed = settings.seed
        self._engine = settings.engine
        self._budget = budget
        self._emit = emit
        self._tracing = tracing
        self._ask_key = ask_key
        self._exchange: Exchange | None = None

    def ensure_ready(self) -> None:
        if self._exchange is None:
            self._connect()

    @property
    def refused(self) -> set[str]:
        """What the server has turned out not to take, such as "schema" or "seed"."""
        return getattr(self._exchange, "refused", set())

    def keep_loaded(self) -> None:
        """Counts as a use of the embedded engine, and starts it if it has gone."""
        (self._exchange or self._connect()).touch()

    def complete(self, request: Request, enough: Enough | None = None) -> list[Reply]:
        """The one way to a model, so this is where secrets are left out."""
        if not self.masks:
            return self._complete(request, enough)

        def restored(replies: list[Reply]) -> list[Reply]:
            is_json = request.schema is not None
            return [replace(r, text=self.masks.restored(r.text, is_json)) for r in replies]

        constant, own = request.messages[: request.constant], request.messages[request.constant :]
        messages = [*constant, *((role, self.masks.for_the_model(text)) for role, text in own)]
        is_enough = enough and (lambda replies: enough(restored(replies)))
        return restored(self._complete(replace(request, messages=messages), is_enough))

    def _complete(self, request: Request, enough: Enough | None) -> list[Reply]:
        exchange = self._exchange or self._connect()
        if self._choice.kind == "embedded":
            # The engine reads the prompt once for all samples. Other servers often ignore `n`.
            replies = self._send(exchange, request, 0, enough)
        else:
            pending = [
                _in_background(partial(self._send, exchange, request, index))
                for index in range(request.samples)
            ]
            replies = [reply for future in pending for reply in self._wait(future)]
        self._emit(event("usage", **asdict(self._budget.usage)))
        return replies

    def _send(
        self, exchange: Exchange, request: Request, index: int, enough: Enough | None = None
    ) -> list[Reply]:
        sent = request if self._choice.kind == "embedded" else replace(request, samples=1)
        digest = replay_key(self._role, index, sent)
        if self.journal and (recalled := self.journal.recall(digest)):
            return recalled
        with self._tracing():
            replies = exchange.send(request, self._seed_for(request, index), enough)
        if all(reply.truncated for reply in replies):
            self._budget.tokens_left()  # if the budget cut them short, say that
        if self.journal:
            self.journal.remember(digest, replies)
        return replies

    def _connect(self) -> Exchange:
        if self.language and not self._is_named:
            from agent.models.languages import model_for

            with self._budget.paused():
                self._choice = replace(self._choice, name=model_for(self.language, self._emit))
        if self.label is None:
            self.label = self._choice.label if self._choice.name else _default_label()
            self._emit(
                event("model", model=self.label, profile=self._profile_name, role=self._role)
            )
        self._exchange = self._open_exchange()
        self.label = self._exchange.label
        return self._exchange

    def _open_exchange(self) -> Exchange:
        """Imported here, as LangChain's clients take seconds that the engine doesn't need."""
        choice, budget = self._choice, self._budget
        if choice.kind == "embedded":
            from agent.models.embedded import EmbeddedExchange

            return EmbeddedExchange(choice.name, self._engine, budget, self._emit, self._is_named)

        from agent.models.connect import connect
        from agent.models.exchange import HostedExchange

        return HostedExchange(
            connect(choice, budget, self._ask_key), choice.kind, budget, self._emit
        )

    def _seed_for(self, request: Request, index: int) -> int | None:
        if self._seed is None:
            return None
        return zlib.crc32(f"{self._seed}/{request.attempt}/{index}".encode()) >> 1

    def _wait(self, future: Future[T]) -> T:
        """A client's own timeout restarts with each byte, so the deadline is kept here."""
        while True:
            try:
                future.exception(timeout=min(0.2, self._budget.seconds_left()))
            except TimeoutError:
                continue
            return future.result()


def replay_key(role: str, sample: int | None, request: Request) -> str:
    """What a stored reply is found by. One that is not found is asked for again."""
    return sha256_of(json.dumps([role, sample, vars(request) | {"watch": None}]))[:32]


def _default_label() -> str:
    from agent.models.downloads import stored_default

    entry = stored_default()
    return f"local:{entry.name if entry else 'default'}"


def _in_background(work: Callable[[], Any]) -> Future[Any]:
    """A pool would join its threads at exit, and so wait for a server that never answers."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
