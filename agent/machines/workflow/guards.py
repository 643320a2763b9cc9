"""The decorators that keep a transition from running unasked, or twice."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, ParamSpec, TypeVar, overload

from agent.core.errors import UsageError

P = ParamSpec("P")
R = TypeVar("R")
Predicate = Callable[..., object]


@dataclass(frozen=True)
class Guards:
    approval: tuple[Predicate, ...] = ()  # it is needed if any of these says so
    once: bool = False
    key: Predicate | None = None  # with it, `once` holds across runs
    function: object = None  # the undecorated one

    def __bool__(self) -> bool:
        return self.once or bool(self.approval)


class BypassError(UsageError):
    """It ends the run, where another exception of a transition goes back to the model."""


@dataclass
class Permit:
    """What the gate has allowed: one call of one function."""

    function: object  # the undecorated one
    is_used: bool = False


# That of the transition that is running. Outside of one, a guarded function is a plain function.
permit: ContextVar[Permit | None] = ContextVar("permit", default=None)


def guards_of(function: object) -> Guards:
    found: Guards = getattr(function, "_agentsm_guards", Guards(function=function))
    return found


@overload
def once(function: Callable[P, R], /) -> Callable[P, R]: ...
@overload
def once(*, key: Callable[..., object] = ...) -> Callable[[Callable[P, R]], Callable[P, R]]: ...
def once(function: Any = None, /, *, key: Predicate | None = None) -> Any:
    """The call is recorded before it starts, and only a person can have it run again.

    `key` takes any of the transition's parameters by name, and returns what the call is for, such
    as an order's number. Of all runs, only one then makes the call for that value.

    A parameter called `idempotency_key` gets a key that stays the same for a repeat.
    """
    if _is_a_lambda(function):
        function, key = None, function
    if not (key is None or callable(key)):
        raise UsageError(f"the key of @once is {key!r}; pass a function, as in key=lambda case: …")

    def decorate(transition: Callable[P, R]) -> Callable[P, R]:
        guards = guards_of(transition)
        return _guarded(transition, replace(guards, once=True, key=key or guards.key))

    return decorate if function is None else decorate(function)


@overload
def needs_approval(function: Callable[P, R], /) -> Callable[P, R]: ...
@overload
def needs_approval(
    *, when: Callable[..., object] = ...
) -> Callable[[Callable[P, R]], Callable[P, R]]: ...
def needs_approval(function: Any = None, /, *, when: Predicate = lambda: True) -> Any:
    """Pauses before the call, until a person approves it.

    `when` takes any of the transition's parameters by name, and says whether to pause.
    """
    if _is_a_lambda(function):
        function, when = None, function
    if function is None:
        return lambda transition: needs_approval(transition, when=when)  # type: ignore[call-overload]
    guards = guards_of(function)
    return _guarded(function, replace(guards, approval=(*guards.approval, when)))


def _is_a_lambda(function: object) -> bool:
    """Then it is the decorator's argument, since no transition is one."""
    return getattr(function, "__name__", "") == "<lambda>"


def _guarded(function: Callable[P, R], guards: Guards) -> Callable[P, R]:
    adds_once = guards.once and not guards_of(function).once

    @functools.wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
        given = permit.get() or Permit(guards.function)
        if given.function is not guards.function or (adds_once and given.is_used):
            raise BypassError(
                f"{guarded.__name__} was called by another function, which would skip its guard; "
                "make it a transition, with @once and @needs_approval above other decorators"
            )
        given.is_used |= adds_once
        return function(*args, **kwargs)

    vars(guarded)["_agentsm_guards"] = guards
    return guarded
