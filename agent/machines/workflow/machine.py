"""The machine of `agentsm run`: it takes the workflow in a user's file to its end, as one run."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from agent.core.errors import UsageError
from agent.core.local_options import LocalOptions
from agent.core.machine import Machine, MachineInput, Run, RunSpec, Update
from agent.core.outcome import Outcome
from agent.core.settings import Settings
from agent.machines.workflow.drawing import draw
from agent.machines.workflow.gate import Gate
from agent.machines.workflow.loading import load_workflow
from agent.machines.workflow.options import WorkflowOptions
from agent.machines.workflow.workflow import Workflow, due_transition


class WorkflowRequest(MachineInput):
    input: str | None = None  # the goal


class RunWorkflow(Machine[WorkflowRequest]):
    name = "run"
    Input = WorkflowRequest
    is_tool = False

    def defaults(self, given: Settings, local: LocalOptions) -> Settings:
        # The file's timeout is for one step, and its URL is for its own model.
        workflow = local.of(WorkflowOptions).served or local.once(load_workflow)
        built = replace(workflow.setup.settings, timeout=None)
        return replace(built, base_url=None) if given.model else built

    def restore(self, stored: Mapping[str, Any], local: LocalOptions) -> LocalOptions:
        return local.having(WorkflowOptions, file=stored.get("file"))

    def draw(self, local: LocalOptions) -> str:
        return draw(local.once(load_workflow).gate)

    def run(self, request: WorkflowRequest, local: LocalOptions, run: Run) -> Outcome:
        from agent.machines.workflow.graph import build_graph

        served, file = local.of(WorkflowOptions).served, local.of(WorkflowOptions).file
        workflow = served.for_a_case() if served else local.once(load_workflow)
        check_unused(workflow, str(file))
        if request.input:
            workflow.add_message({"role": "user", "content": request.input})
        again = {"make_call": f"a function of {file} was stopped, and would run again"}
        stored = {"file": file, "folder": str(Path.cwd())}
        is_guarded = partial(_asks_by_itself, workflow.gate)
        spec = RunSpec(
            f"{file} {request.input or ''}",
            "checkpoints",
            stored,
            again,
            is_guarded=is_guarded,
            checkpoints_suffice=True,
        )
        start = workflow.graph_input()
        start["max_attempts"] = request.max_attempts or start["max_attempts"]
        if run.settings.log:
            workflow.record_as(run.id)
        inbox = run.inbox()
        is_a_case = bool(inbox and inbox.is_a_case)
        if is_a_case and (begun := run.once_calls().begun()):  # a stored state overrules it
            start["pruned_calls"] = begun

        def updates() -> Iterator[Update]:
            given = None
            if answer := local.of(WorkflowOptions).answer:
                workflow.restore(stored := run.stored_state(build_graph) or start)
                yield {"attempts": stored["attempts"], "details": workflow.details()}
                given = workflow.settle(answer, run.inbox())
            with workflow.context(run, local, given) as context:
                for update in run.updates(build_graph, start, context, lambda _: None):
                    if "one_step" in update:  # the whole stored state of a resumed run
                        workflow.restore(update)
                    else:
                        workflow.apply(update)
                    yield update | {"details": workflow.details()}
                    if is_a_case:  # another process would do the unrecorded steps again
                        run.ensure_recorded()
            if workflow.waits:
                if not run.settings.log:
                    raise UsageError(
                        "the machine waits for a person; run it on a terminal, or without --no-log"
                    )
                run.ensure_recorded()
                yield workflow.status()

        with workflow.locked():
            return run.supervise(spec, start | {"details": workflow.details()}, updates())


def check_unused(workflow: Workflow, file: str) -> None:
    if workflow.setup.run_id:
        raise UsageError(f"the agent of {file} has a run_id; drop it, or run the file with python")
    if workflow.has_ended:
        raise UsageError(f"the agent is already in its end state {workflow.progress['state']}")


def _asks_by_itself(gate: Gate, state: Update) -> bool:
    """Whether the call that is due cannot run a second time without a person's word."""
    transition = due_transition(gate, state)
    return bool(transition and transition.guards.once)
