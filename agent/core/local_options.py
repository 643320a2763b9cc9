"""What may come only from the person at this computer. A machine's own are in its options.py."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from agent.core.settings import option

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class LocalOptions:
    """A command or a Python call fills it. No route, batch line or queued job can."""

    no_sandbox: bool = option(None, "Run model-written code unconfined, with your rights.", False)
    ask: Callable[[Any], object] | None = None  # answers a graph's interrupt
    ask_key: Callable[[str], str] | None = None
    ask_consent: Callable[[str], None] = lambda _: None  # raises to refuse
    around_user_code: Callable[[], AbstractContextManager[object]] = nullcontext
    _own: Mapping[type, Any] = field(default_factory=dict)
    _loaded: dict[Any, Any] = field(default_factory=dict)

    def of(self, kind: type[T]) -> T:
        """One machine's options."""
        own: T = self._own.get(kind) or kind()
        return own

    def having(self, kind: type[Any], **values: Any) -> "LocalOptions":
        return replace(self, _own={**self._own, kind: replace(self.of(kind), **values)})

    def once(self, load: Callable[["LocalOptions"], T]) -> T:
        """Files are read once, however many runs use these options or a copy of them."""
        if load not in self._loaded:
            self._loaded[load] = load(self)
        loaded: T = self._loaded[load]
        return loaded
