"""One script with all that its checks showed, and its runs where nobody knows the right output."""

import hashlib
from dataclasses import dataclass

from agent.checks.running import behaviour, command_line, crash, failure, run_invocation
from agent.core.checks import Invocation, Verdict
from agent.core.protocols import Sandbox

NEEDS = {"network": "the network", "screen": "a full-screen terminal or a window"}


@dataclass
class Trial(Verdict):
    source: str

    def digest(self) -> str:
        behaviours = [behaviour(execution) for _, execution in self.runs]
        return hashlib.sha256(ascii(behaviours).encode()).hexdigest()


def try_out(sandbox: Sandbox, source: str, invocations: list[Invocation], repeat: int = 0) -> Trial:
    """A run may print anything or nothing, and refuse some inputs. It may not crash."""
    trial = Trial(source)
    for invocation in invocations:
        execution = run_invocation(sandbox, source, invocation, repeat=repeat)
        fault, refused = crash(execution), execution.refused
        if refused and not fault:  # it may have caught the refusal, and printed "offline"
            fault = f"ran without {NEEDS[refused]}, which shows nothing"
        trial.add(Verdict.of(fault and f"`{command_line(invocation)}` {fault}", refused))
        trial.runs.append((invocation, execution))
        if execution.stopped:
            return trial  # each further run would wait as long
    if trial.runs and all(execution.exit_code for _, execution in trial.runs):
        invocation, execution = trial.runs[0]
        trial.faults = trial.faults or [f"`{command_line(invocation)}` {failure(execution)}"]
        trial.passed = 0
    return trial
