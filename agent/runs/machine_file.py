"""Loads the WorkflowAgent that a user's Python file defines. The file is trusted."""

import sys
import traceback
from pathlib import Path
from types import ModuleType

from agent.core.errors import UsageError
from agent.core.text import one_line
from agent.runs.files import read_bytes
from agent.runs.workflow import WorkflowAgent, WorkflowAgentBuilder, before_step

_MODULE = "agentsm_machine"  # never the file's own name, which may be `agent`


class _FirstStep(BaseException):
    """Not an Exception, so that the file's own handlers let it pass."""


def load_agent(reference: str) -> WorkflowAgent:
    """`reference` is FILE or FILE:VARIABLE. A file that steps an agent is stopped just there."""
    file, colon, variable = reference.rpartition(":")
    if not colon or not variable.isidentifier():
        file, variable = reference, ""
    names, stepped = _execute(Path(file))
    if variable:
        names = {variable: names.get(variable)}
    elif stepped:
        return stepped
    for kind in (WorkflowAgent, WorkflowAgentBuilder):
        found = {each: name for name, each in names.items() if isinstance(each, kind)}
        if len(found) > 1:
            choices = " or ".join(f"{file}:{name}" for name in found.values())
            raise UsageError(f"{file} defines several machines; name one, as {choices}")
        for each in found:
            return each.build() if isinstance(each, WorkflowAgentBuilder) else each
    raise UsageError(
        f"{reference} gives no machine; assign a WorkflowAgentBuilder to a top-level variable"
    )


def _execute(path: Path) -> tuple[dict[str, object], WorkflowAgent | None]:
    def stop(agent: WorkflowAgent) -> None:
        raise _FirstStep(agent)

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
