"""Turns a recorded run back into a request and its local options, for `agentsm resume`."""

import math
import os
from dataclasses import replace
from pathlib import Path

from agent.core.budget import Budget
from agent.core.errors import UsageError
from agent.core.keys import without_keys
from agent.core.local_options import LocalOptions
from agent.core.machine import MachineInput
from agent.core.outcome import UNFINISHED, Outcome
from agent.core.validation import validated
from agent.machines.registry import load_machine
from agent.machines.retry.options import RetryOptions
from agent.machines.shared.arguments import as_list
from agent.machines.workflow.options import WorkflowOptions
from agent.store import get_store
from agent.store.history import full_id, recent_runs
from agent.store.record import PreviousRun

# What a stored request may note of the local options that its run began with.
_NOTED = (
    *("run", "check", "script_check", "file", "data_file", "data_files"),
    *("inputs", "packages", "network"),
)


def run_to_resume(start: str | None, with_more_attempts: bool) -> str:
    if start:
        return full_id(start)
    statuses = [*UNFINISHED, "waiting", "queued"]
    if with_more_attempts:
        statuses.append("max_attempts")
    for run in recent_runs(1000, statuses):
        if load_machine(run["machine"]).resumable:
            return str(run["run_id"])
    raise UsageError("no run is unfinished; name one from `agentsm runs list`, or add --max")


def stored_request(previous: PreviousRun, max_attempts: int | None) -> MachineInput:
    machine, outcome = load_machine(previous.machine), previous.outcome
    name, made = f"run {outcome.run_id}", outcome.attempts
    if previous.status == "max_attempts" and (max_attempts or 0) <= made:
        raise UsageError(f"{name} used all its attempts; give it more, as with --max {made + 5}")
    if previous.status in ("rejected", "failed"):
        raise UsageError(f"{name} cannot succeed as it is ({outcome.error}); start a new one")
    if previous.request.get("lacks_input"):
        raise UsageError(f"the history does not keep the data of {name}; start it again")
    if previous.request.get("is_stepped"):
        raise UsageError(f"{name} belongs to a program; go on there, with build(run_id=…)")
    if not machine.resumable or previous.request.get("tool"):
        raise UsageError(f"{name} cannot be resumed from the command line; start it again")
    keys = {each.alias or key for key, each in machine.Input.model_fields.items()}
    fields = {key: value for key, value in previous.request.items() if key in keys}
    request: MachineInput = validated(machine.Input, fields, name)
    request.max_attempts = max_attempts or outcome.max_attempts or None
    return request


def checked_again(previous: PreviousRun, local: LocalOptions, seconds: float | None) -> Outcome:
    """An accepted run's outcome. A --check of retry is a command, which may have changed since."""
    outcome = previous.real_outcome()
    if not previous.request.get("check"):
        return outcome
    from agent.machines.retry.methods.commands import failed_check

    # Its data has gone from the request, and a file may have changed.
    request = previous.restored().request
    kept = {name: request.get(name) for name in ("check", "folder")}
    local = with_consent(replace(previous, request=kept), local)
    local = local.having(RetryOptions, data=[*map(Path, as_list(request.get("data_file")))])
    if fault := failed_check(
        str(outcome.result), local.of(RetryOptions), Budget(seconds or math.inf)
    ):
        error = f"its result has now {fault}; start a new run"
        return Outcome(
            status="failed", error=error, candidate=outcome.result, run_id=outcome.run_id
        )
    return outcome


def with_consent(previous: PreviousRun, local: LocalOptions) -> LocalOptions:
    """What a row notes is the user's own choice only if nobody else can write to the store."""
    stored = previous.request
    if local.of(WorkflowOptions).file:  # the user has named it, so nothing is taken from the row
        return local
    noted = ", ".join(f"{name} = {stored[name]!r}" for name in _NOTED if stored.get(name))
    if noted and get_store().is_shared:
        local.ask_consent(f"the shared database says that this run has {without_keys(noted)}")
    if folder := stored.get("folder"):
        try:
            os.chdir(folder)
        except OSError as error:
            raise UsageError(f"the run was in {folder}: {error.strerror}; restore it") from None
    return load_machine(previous.machine).restore(stored, local)
