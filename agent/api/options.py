"""The keywords that every function of the API takes."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from agent.core.events import Event
from agent.core.outcome import Evidence
from agent.core.profiles import ProfileName
from agent.core.settings import Settings

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

F = TypeVar("F", bound=Callable[..., object])


class RunOptions(TypedDict, total=False):
    """The names of Settings, spelled out for type checkers, and two more."""

    model: str | BaseChatModel | None
    base_url: str | None
    judge_model: str | None
    profile: ProfileName | None
    require: Evidence | None
    max_attempts: int | None
    timeout: float | None
    max_tokens: int | None
    seed: int | None
    prompts: str | Path | None
    log: bool | None
    no_sandbox: bool
    on_event: Callable[[Event], object] | None


def showing_options(function: F) -> F:
    """So that `help` and `inspect` list each keyword."""
    signature, keyword = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
    defaults = dict.fromkeys(RunOptions.__annotations__) | {"no_sandbox": False}
    options = [inspect.Parameter(name, keyword, default=each) for name, each in defaults.items()]
    own = list(signature.parameters.values())[:-1]
    vars(function)["__signature__"] = signature.replace(parameters=own + options)
    return function


def settings_of(model: object = None, max_attempts: int | None = None, **others: Any) -> Settings:
    name, instance = (model, None) if isinstance(model, str) else (None, model)
    return Settings(model=name, model_object=instance, max=max_attempts, **others)
