"""The machine of `agentsm run`: it takes the workflow in a user's file to its end, as one run."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from agent.core.errors import UsageError
from agent.core.events import warning
from agent.core.local_options import LocalOptions
from agent.core.machine import Machine, MachineInput, Run, RunSpec, Update
from agent.core.outcome import Outcome
from agent.core.settings import Settings
from agent.machines.workflow.drawing import draw
from agent.machines.workflow.loading import load_workflow
from agent.machines.workflow.state import WorkflowContext


class WorkflowRequest(MachineInput):
    input: str | None = None  # the goal


class RunWorkflow(Machine[WorkflowRequest]):
    name = "run"
    Input = WorkflowRequest
    is_tool = False

    def defaults(self, given: Settings, local: LocalOptions) -> Settings:
        # The file's timeout is for one step, and its URL is for its own model.
        built = replace(local.once(load_workflow)._settings, timeout=None)
        return replace(built, base_url=None) if given.model else built

    def draw(self, local: LocalOptions) -> str:
        return draw(local.once(load_workflow)._gate)

    def run(self, request: WorkflowRequest, local: LocalOptions, run: Run) -> Outcome:
        from agent.machines.workflow.graph import build_graph

        workflow, file = local.once(load_workflow), local.file
        if workflow._gate.is_end(workflow.current_state):
            raise UsageError(f"the agent is already in its end state {workflow.current_state}")
        if request.input:
            workflow.add_message({"role": "user", "content": request.input})
        again = {"make_call": f"a function of {file} was stopped, and would run again"}
        stored = {"file": file, "folder": str(Path.cwd())}
        spec = RunSpec(f"{file} {request.input or ''}", "checkpoints", stored, again)
        start = workflow._start()
        start["max_attempts"] = request.max_attempts or start["max_attempts"]

        def updates(context: WorkflowContext) -> Iterator[Update]:
            for update in run.updates(build_graph, start, context):
                if "one_step" in update:  # the whole stored state of a resumed run
                    anew = f"{file} is loaded anew, so its variables have their first values"
                    run.emit(warning(anew))
                    workflow.messages.clear()
                    if (state := update["state"]) not in workflow._gate.states:
                        raise UsageError(f"{file} no longer has the state {state}; restore it")
                workflow._follow(update)
                yield update | {"details": {"state": workflow.current_state}}

        with workflow._busy(), workflow._context(run, local.around_user_code) as context:
            details = {"details": {"state": workflow.current_state}}
            return run.supervise(spec, start | details, updates(context))
