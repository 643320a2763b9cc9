"""The apply and undo machines. They change real files, so only a command can start one."""

import shlex
from collections.abc import Callable, Iterator

from agent.core.context import Context
from agent.core.errors import UsageError
from agent.core.events import note
from agent.core.local_options import LocalOptions
from agent.core.machine import Machine, MachineInput, Run, RunSpec, Update
from agent.core.outcome import Outcome
from agent.core.protocols import SandboxResources
from agent.core.settings import Settings
from agent.core.text import decode
from agent.data.changes.records import Change, all_changes
from agent.data.files import read_bytes
from agent.data.trees.scanning import name_of, quoted
from agent.machines.apply import committing, planning
from agent.machines.apply.naming import scope_of
from agent.machines.apply.options import ApplyOptions
from agent.machines.apply.rehearsing import cleared_meanwhile, private_view, rehearse
from agent.machines.apply.undoing import change_to_undo, undo
from agent.machines.shared.scripts.header import unmet_dependencies
from agent.machines.shared.scripts.options import ScriptOptions

_SECONDS = 3600


class _OnRealFiles(Machine[MachineInput]):
    Input = MachineInput
    resumable = is_tool = False

    def defaults(self, given: Settings, local: LocalOptions) -> Settings:
        # No model is asked, so none of the user's model settings may be in the way.
        return Settings(model="local:", timeout=_SECONDS)


class Apply(_OnRealFiles):
    name = "apply"

    def run(self, request: MachineInput, local: LocalOptions, run: Run) -> Outcome:
        options, extra = local.of(ApplyOptions), local.of(ScriptOptions)
        if not (options.script and options.script.is_file()):
            raise UsageError(f"{quoted(str(options.script))} is no file; name a Python script")
        source = decode(read_bytes(options.script)).removeprefix("\ufeff")
        if unmet := unmet_dependencies(source, extra.packages):
            flags = " ".join(f"--with {name}" for name in unmet)
            raise UsageError(f"the script's header names a package; pass {flags}")
        if extra.packages:
            from agent.machines.shared.scripts.packages import obtain_packages

            run.equip(SandboxResources(packages=obtain_packages(extra.packages, run.emit)))
        change = Change(run.id, shlex.join([str(options.script), *options.arguments]), "apply")
        inputs, context = [*map(str, extra.inputs)], run.context(Context)
        return _recorded(run, change.title, lambda: _apply(change, options, inputs, context))


class Undo(_OnRealFiles):
    name = "undo"

    def run(self, request: MachineInput, local: LocalOptions, run: Run) -> Outcome:
        options = local.of(ApplyOptions)
        if options.change_id == "":
            raise UsageError("the id is empty; give one, or leave it out for the last change")
        with committing.explained(), committing.locked(run.emit):
            unfinished = committing.settle(run.emit)
            changes = [each for each in all_changes() if each.stage == "finished"]
        # Whoever says "undo" after a crash means the change that crashed, and no earlier one.
        for cut in (each for each in unfinished if each.id.startswith(options.change_id or "")):
            if cut.stage:
                return _recorded(
                    run, cut.title, lambda: committing.failed("it is still unfinished")
                )
            if cut.made_by == "apply":
                return _recorded(run, cut.title, lambda: {"status": "success"})
        target = change_to_undo(changes, options.change_id)
        change = Change(run.id, target.title, "undo")
        change.undoes, change.goes_back = target.id, not target.goes_back
        return _recorded(
            run, change.title, lambda: undo(change, target, changes, options, run.emit)
        )


def _recorded(run: Run, title: str, work: Callable[[], Update]) -> Outcome:
    def updates() -> Iterator[Update]:
        with committing.explained():
            yield work()

    start = {"attempts": 0, "max_attempts": 0, "result": None}
    return run.supervise(RunSpec(title), start, updates())


def _apply(change: Change, options: ApplyOptions, inputs: list[str], context: Context) -> Update:
    with committing.locked(emit := context.emit):
        holds = {each.hold_name for each in committing.settle(emit) if each.stage}
    scope, takes_cwd = scope_of(str(options.script), options.arguments, inputs)
    if takes_cwd:
        emit(note("no argument names a file, so the script gets the current folder"))
    before = scope.scan()
    if holds and not holds.isdisjoint(map(name_of, before)):
        raise UsageError("an earlier change to these files is unfinished; see the warning above")
    with private_view(scope, before) as view:
        steps, plan = rehearse(scope, view, options, context)
        with cleared_meanwhile(view, steps):
            if ending := committing.without_consent(plan, options):
                return ending
            with committing.locked(emit):
                committing.settle(emit)
                if changed := planning.changed_since(before, scope, steps):
                    return committing.changed_meanwhile(changed, scope.cwd)
                return committing.carried_out(change, steps, plan, emit)
