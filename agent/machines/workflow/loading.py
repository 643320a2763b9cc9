"""Loads the WorkflowAgent that a user's Python file defines. The file is trusted."""

import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from agent.core.errors import UsageError
from agent.core.local_options import LocalOptions
from agent.core.text import one_line
from agent.data.files import read_bytes
from agent.machines.workflow.agent import Agent, workflow_of
from agent.machines.workflow.options import WorkflowOptions
from agent.machines.workflow.workflow import Workflow, before_step

_MODULE = "agentsm_machine"  # never the file's own name, which may be `agent`


class _FirstStep(BaseException):
    """Not an Exception, so that the file's own handlers let it pass."""


def load_workflow(local: LocalOptions) -> Workflow:
    """Its `file` is FILE or FILE:VARIABLE. A file that steps an agent is stopped just there."""
    reference = str(local.of(WorkflowOptions).file)
    file, variable = split_reference(reference)
    with local.around_user_code():
        names, stepped = _execute(Path(file))
    if variable:
        names = {variable: names.get(variable)}
    elif stepped:
        return stepped
    agents = {each: name for name, each in names.items() if isinstance(each, Agent)}
    builders = {each: name for name, each in names.items() if hasattr(type(each), "add_end_state")}
    found = agents or builders
    if not found:
        raise UsageError(
            f"{reference} gives no machine; assign a WorkflowAgentBuilder to a top-level variable"
        )
    if len(found) > 1:
        choices = " or ".join(f"{file}:{name}" for name in found.values())
        raise UsageError(f"{file} defines several machines; name one, as {choices}")
    [only] = found
    return workflow_of(only if isinstance(only, Agent) else only.build())


def split_reference(reference: str) -> tuple[str, str]:
    file, colon, variable = reference.rpartition(":")
    return (file, variable) if colon and variable.isidentifier() else (reference, "")


def _execute(path: Path) -> tuple[dict[str, Any], Workflow | None]:
    def stop(workflow: Workflow) -> None:
        raise _FirstStep(workflow)

    source = read_bytes(path)
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    module.__file__ = str(path.resolve())
    # Last, so that a neighbour called select.py or random.py cannot replace what agentsm imports.
    sys.path.append(str(path.resolve().parent))
    token = before_step.set(stop)
    try:
        exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
    except _FirstStep as first:
        return vars(module), first.args[0]
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f" line {each.lineno}" for each in frames if each.filename == module.__file__]
        cause = one_line(f"{type(error).__name__}: {error}")
        raise UsageError(f"cannot load {path}{''.join(lines[-1:])}: {cause}") from error
    finally:
        before_step.reset(token)
    return vars(module), None
