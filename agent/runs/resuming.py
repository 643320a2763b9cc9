"""Starts a recorded run again, where it stopped."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager

from agent.core.errors import UsageError
from agent.core.keys import with_keys
from agent.core.outcome import UNFINISHED, Outcome
from agent.runs.equipping import Wishes
from agent.runs.given_checks import as_list, checks_of_request
from agent.runs.history import full_id, recent_runs
from agent.runs.machines import run_generate, run_retry
from agent.runs.record import Earlier, Record
from agent.runs.runner import Run
from agent.runs.selecting import run_select
from agent.runs.store import the_store
from agent.runs.task_data import data_of_request
from agent.runs.workflow import WorkflowAgent, run_workflow


def run_to_resume(start: str | None, with_more_attempts: bool) -> str:
    if start:
        return full_id(start)
    statuses = (*UNFINISHED, "max_attempts") if with_more_attempts else UNFINISHED
    for run in recent_runs(1000, statuses):
        if run["machine"] != "npc":
            return str(run["run_id"])
    raise UsageError("no run is unfinished; name one from `agentsm runs list`, or add --max")


def check_resumable(record: Record, max_attempts: int | None) -> Earlier:
    earlier, name = record.earlier, f"run {record.run_id}"
    if earlier is None:
        raise UsageError(f"{name} has been pruned; start it again")
    if earlier.status == "success":
        return earlier
    made = earlier.outcome.attempts
    if earlier.status == "max_attempts" and (max_attempts or 0) <= made:
        raise UsageError(f"{name} used all its attempts; give it more, as with --max {made + 5}")
    if earlier.status in ("rejected", "failed"):
        raise UsageError(
            f"{name} cannot succeed as it is ({earlier.outcome.error}); start a new one"
        )
    if earlier.machine not in ("generate", "retry", "select", "run") or earlier.request.get("tool"):
        raise UsageError(f"{name} cannot be resumed from the command line; start it again")
    return earlier


def prepare_place(earlier: Earlier, ask_consent: Callable[[str], None]) -> None:
    """What a run may touch is the user's own choice only if nobody else can write to the store."""
    request = earlier.request
    powers = ("run", "check", "file", "data_file", "inputs", "packages", "network")
    asked = ", ".join(f"{name} = {request[name]!r}" for name in powers if request.get(name))
    if asked and the_store().is_shared:
        ask_consent(f"the shared database says that this run has {asked}")
    if folder := request.get("folder"):
        try:
            os.chdir(folder)
        except OSError as error:
            raise UsageError(f"the run was in {folder}: {error.strerror}; restore it") from None


def resume(
    run: Run,
    earlier: Earlier,
    agent: WorkflowAgent | None,
    max_attempts: int | None,
    around_call: Callable[[], AbstractContextManager[object]],
) -> Outcome:
    """`agent` is what the file of a `run` defines."""
    request = earlier.request
    steps = max_attempts or earlier.outcome.max_attempts or None
    if earlier.machine == "generate":
        wishes = Wishes(**{name: request[name] for name in vars(Wishes()) if name in request})
        change = request.get("start"), request.get("keep_behaviour", False)
        checks = checks_of_request(request)
        return run_generate(run, request["input"], checks, None, wishes, *change)
    if earlier.machine == "retry":
        options = {name: request[name] for name in ("judge", "fail_rate")} | {
            "command": request["run"] and with_keys(request["run"]),
            "checks": [*map(with_keys, as_list(request["check"]))],
            "data": data_of_request(request),
        }
        return run_retry(run, request["input"], **options)
    if agent is None:
        texts = request["want"], request["not"]
        return run_select(run, request["input"], *texts, agent=request["agent"], max_steps=steps)
    run.warn(f"{request['file']} is loaded anew, so its variables have their first values")
    return run_workflow(run, agent, request["file"], request["input"], steps, around_call)
