"""What apply and undo share once they have a plan: consent, the lock, and how they end."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from agent.core.errors import UsageError
from agent.core.events import Emit, note, warning
from agent.core.machine import Update
from agent.data.changes.journal import carry_out, recover
from agent.data.changes.records import HOLD, Change, one_at_a_time
from agent.data.changes.steps import Step
from agent.data.trees.scanning import quoted, short
from agent.machines.apply.options import ApplyOptions, Plan

_UNCHANGED = "nothing was changed"


def locked(emit: Emit) -> AbstractContextManager[None]:
    return one_at_a_time(lambda: emit(note("waiting for another apply or undo to finish")))


def settle(emit: Emit, own_id: str = "") -> list[Change]:
    """Hold the lock. Returns the changes that were cut short, and could not be finished."""
    unfinished = []
    for change, result in recover():
        name = f"{change.made_by} {change.id}"
        if isinstance(result, OSError):
            fix = "fix that, or connect its drive, and run `agentsm undo`"
            emit(warning(f"{name} was cut short, and stays so: {_cause(result)}; {fix}"))
        else:
            if change.id != own_id:
                how = "finished" if change.stage else "rolled back"
                emit(warning(f"{name} was cut short, and is now {how}"))
            for remark in result:
                emit(warning(remark))
        unfinished += [] if change.stage == "finished" else [change]
    return unfinished


def without_consent(plan: Plan, options: ApplyOptions) -> Update | None:
    """Shows the plan. Returns how the run ends, unless the plan is to be carried out."""
    faults = plan.get("faults")
    has_consent = options.confirm(plan, bool(plan["changes"]) and not faults)
    if faults:
        return failed(f"{_UNCHANGED}: {first_of(faults)}")
    if not plan["changes"]:
        return {"status": "success", "details": {"totals": plan["totals"]}}
    return None if has_consent else {"status": "not_applied", "error": _UNCHANGED}


def carried_out(change: Change, steps: list[Step], plan: Plan, emit: Emit) -> Update:
    """Hold the lock. The history gets the totals alone, since a diff quotes the user's files."""
    change.time = time.time()
    try:
        faults = carry_out(change, steps)
    except BaseException as error:
        settle(emit, change.id)
        if not isinstance(error, OSError):
            raise
        if change.stage != "finished":
            state = "the change is unfinished" if change.stage else _UNCHANGED
            return failed(f"{state}: {_cause(error)}; fix that, and run it again")
        faults = []
    ending = failed(f"done, but {first_of(faults)}") if faults else {"status": "success"}
    return ending | {"details": {"totals": plan["totals"]}}


def changed_meanwhile(paths: list[str], cwd: str) -> Update:
    names = first_of([quoted(short(path, cwd)) for path in paths])
    return failed(f"{_UNCHANGED}: {names} changed after the plan was made; run it again")


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"{_UNCHANGED}: {_cause(error)}; fix that, and run it again") from error


def _cause(error: OSError) -> str:
    """It names a path of the user's, if there is one, since a hold is gone by now."""
    paths = [str(each) for each in (error.filename2, error.filename) if each]
    path = next((each for each in paths if f"/{HOLD}" not in each), "".join(paths[:1]))
    return (f"{quoted(path.partition(f'/{HOLD}')[0])}: " if path else "") + str(error.strerror)


def first_of(texts: list[str]) -> str:
    return texts[0] + (f", and {len(texts) - 1:,} more" if len(texts) > 1 else "")


def failed(error: str) -> Update:
    return {"status": "failed", "error": error}
