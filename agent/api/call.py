"""Takes one call of a function of the API to the runner."""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from agent.api.awaiting import Caller
from agent.api.options import RunOptions, settings_of
from agent.core.local_options import LocalOptions
from agent.core.outcome import Outcome

T = TypeVar("T")


class Call:
    def __init__(self, options: RunOptions) -> None:
        if unknown := options.keys() - RunOptions.__annotations__:
            raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
        self._options, self._caller = options, Caller.claim()

    def tool(self, tool: Callable[[str], object] | None) -> Callable[[str], object] | None:
        """As the graph calls it: the result is there when it returns."""
        return partial(self._caller.call_tool, tool) if tool and self._caller else blocking(tool)

    def perform(self, name: str, fields: object, local: LocalOptions) -> Outcome:
        from agent.core.machine import Job
        from agent.core.validation import validated
        from agent.machines.registry import load_machine
        from agent.runtime.runner import Runner

        options, caller, machine = self._options.copy(), self._caller, load_machine(name)
        listener = options.pop("on_event", None)
        emit = partial(caller.call_listener, listener) if caller else blocking(listener)
        local = replace(local, no_sandbox=options.pop("no_sandbox", False))
        job = Job(machine, validated(machine.Input, fields, "the arguments"))
        runner = Runner(settings_of(**options), local, emit, job)
        with caller.patience.on_cancel(runner.budget.cancel) if caller else nullcontext():
            return runner.perform()


def blocking(function: Callable[[T], object] | None) -> Callable[[T], Any] | None:
    """For a caller with no event loop, whose function may be async all the same."""
    if function is None:
        return None

    def finished(argument: T) -> object:
        from agent.machines.workflow.awaiting import wait_for

        result = function(argument)
        return wait_for(result) if inspect.isawaitable(result) else result

    return finished
