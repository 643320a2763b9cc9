"""Finds the change to undo, and undoes as much of it as is still as it was left."""

# ruff: noqa: PTH109, PTH113

import os
from datetime import datetime

from agent.core.errors import UsageError
from agent.core.events import Emit, note
from agent.core.machine import Update
from agent.core.text import one_line
from agent.data.changes.journal import carry_out
from agent.data.changes.records import Change
from agent.data.changes.reversing import Reversal
from agent.data.trees.scanning import quoted, short
from agent.machines.apply import committing
from agent.machines.apply.describing import plan_of
from agent.machines.apply.options import ApplyOptions


def change_to_undo(changes: list[Change], start: str | None) -> Change:
    """With no id, it goes further back once a change is wholly undone, and never redoes one."""
    if start:
        found = [each for each in changes if each.id.startswith(start)]
        if len(found) > 1:
            raise UsageError(f"several changes' ids start with {start!r}; give more of it")
        cause = f"run {one_line(start, 40)!r} changed no file, or was pruned"
    else:
        undone = {each.undoes for each in changes if each.undoes_all}
        found = [each for each in changes if not each.goes_back and each.id not in undone]
        cause = "there is no change to undo"
    if not found:
        raise UsageError(f"{cause}; see `agentsm runs list`")
    return found[-1]


def undo(
    change: Change, target: Change, changes: list[Change], options: ApplyOptions, emit: Emit
) -> Update:
    undos = [each for each in changes if each.undoes == target.id]
    if whole := next((each for each in undos if each.undoes_all), None):
        raise UsageError(f"{target.id} was undone already, by {whole.id}; undo that to redo it")
    cwd, forward = os.getcwd(), target.read().steps
    reversal = Reversal(forward, done := {n for each in undos for n in each.undone_steps})
    when = f"{datetime.fromtimestamp(target.time):%Y-%m-%d %H:%M}"
    emit(note(f"undoing {target.id} of {when}: {one_line(target.title, 200)}"))
    left = [
        {
            "path": short(reversal.place_of(forward[n]), cwd),
            "reason": reason,
            "kept": forward[n].kept if os.path.isfile(forward[n].kept) else None,
        }
        for n, reason in sorted(reversal.left.items())
    ]
    steps = [*reversal.steps.values()]
    change.undone_steps, change.undoes_all = [*reversal.steps], not left
    plan = plan_of(steps, cwd) | {"undoes": target.id, "left_alone": left}
    if not (ending := committing.without_consent(plan, options)):
        with committing.locked(emit):
            committing.settle(emit)
            again = Reversal(forward, done).steps
            if changed := [s for n, s in reversal.steps.items() if again.get(n) != s]:
                return committing.changed_meanwhile(
                    [s.old_path or s.new_path for s in changed], cwd
                )
            ending = committing.carried_out(change, steps, plan, emit)
    elif not (steps or left):  # the user has undone it, so the next `undo` may go further back
        with committing.locked(emit):
            carry_out(change, [])
    if left and ending["status"] == "success":
        names = committing.first_of([f"{quoted(str(e['path']))} ({e['reason']})" for e in left])
        fix = "move it away" if left[0]["kept"] else "mend that"
        fix += " and undo again, or name an earlier change's id"
        ending |= committing.failed(f"left alone: {names}; {fix}")
    return ending
