"""Calls a script's functions in the sandbox, as the user's test does."""

import json
from contextlib import suppress
from importlib.resources import files

from agent.core.checks import SCRIPT, Invocation
from agent.core.protocols import Sandbox, SandboxJob
from agent.machines.generate.probes.on_values import vary_calls

_ENTRY = "_calls.py"
_SECONDS = 4.0


def _harness() -> dict[str, str]:
    return {_ENTRY: files(__package__).joinpath("call_harness.py").read_text("utf-8")}


def call_results(sandbox: Sandbox, source: str, calls: list[str]) -> list[str | None]:
    """What each call returned, or None if it failed."""
    results: list[str | None] = [None] * len(calls)
    if calls:
        job = SandboxJob({SCRIPT: source, **_harness()}, [], json.dumps(calls), _ENTRY, _SECONDS)
        for place, line in enumerate(sandbox.run(job).stdout.split("\n")[: len(calls)]):
            with suppress(ValueError):
                if isinstance(value := json.loads(line), str):
                    results[place] = value
    return results


def calls_for_comparison(test: str | None) -> dict[str, Invocation]:
    """Calls near the test's own, each as a run that prints the result or crashes."""
    return {f"`{call}`": run_of_call(call) for call in (vary_calls(test) if test else [])}


def run_of_call(call: str) -> Invocation:
    return Invocation(args=[call], stdin="", files=_harness(), entry=_ENTRY)
