"""LangChain uploads every prompt to LangSmith if the environment says so. --no-log overrules it."""

import os
from contextlib import AbstractContextManager, nullcontext

from agent.core.events import Emit, warning
from agent.core.masks import Masks

_VARIABLES = [f"LANG{a}_TRACING{b}" for a in ("SMITH", "CHAIN") for b in ("", "_V2")]


class Tracing:
    def __init__(self, is_allowed: bool, emit: Emit, masks: Masks) -> None:
        self._is_allowed, self._emit, self._masks = is_allowed, emit, masks
        self._is_announced = False

    def __call__(self) -> AbstractContextManager[object]:
        """Put it around each call into LangChain or LangGraph, in the thread that makes it."""
        name = next((each for each in _VARIABLES if os.getenv(each, "").lower() == "true"), None)
        if name and (self._masks or not self._is_allowed):  # a graph's state holds the secrets
            from langsmith import tracing_context

            return tracing_context(enabled=False)
        if name and not self._is_announced:
            self._is_announced = True
            self._emit(warning(f"{name} is set, so this run goes to LangSmith; --no-log stops it"))
        return nullcontext()
