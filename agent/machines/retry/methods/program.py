"""A Python program in the sandbox, with any data on its stdin."""

import math
import re
from dataclasses import replace
from typing import Any

from agent.checks.running import failure
from agent.core.checks import SCRIPT
from agent.core.errors import UsageError
from agent.core.events import note
from agent.core.protocols import SandboxJob
from agent.machines.retry.methods.method import ADD_INPUT, Finding, Method
from agent.machines.retry.state import Answer, RetryContext, vote_of
from agent.machines.retry.unreliable import ToolError
from agent.machines.shared.choosing import have_agreed
from agent.machines.shared.sampling import Candidate, sample_candidates

_NOTHING = re.compile(r"-?0(\.0*)?|None|null|nan|\[\]|\{\}|\(\)|set\(\)")
_NO_DATA = "the program reads stdin, but the task has no --input"
# Runs the program again, with a `print` that refuses a function's missing return value.
_STRICT = """\
import builtins, runpy
def show(*values, real=print, **options):
    assert values != (None,)
    real(*values, **options)
builtins.print = show
runpy.run_path("script.py", run_name="__main__")
"""


class ByProgram(Method):
    def solve(self) -> list[Answer]:
        context = self.context

        def enough(candidates: list[Candidate]) -> bool:
            answers = self.state["unconfirmed"] + self._answers(candidates)[0]
            return not context.checks and have_agreed([*map(vote_of, answers)], context)

        context.sandbox.ensure_ready()
        # A small model copies what it is shown, and its samples must stay independent.
        hides_error = context.model.profile.is_small and not context.checks
        values = {"task": self.task, "data": self.shown_data(), "is_large": self.is_partial()}
        values["error"] = None if hides_error else self.state["error"]
        candidates = sample_candidates(
            context,
            "retry/execute_task_program",
            values,
            batch=self.attempt,
            max_tokens=400,
            enough=enough,
        )
        answers, faults = self._answers(candidates)
        if context.has_unread_stdin and 2 * faults.count(_NO_DATA) >= len(candidates):
            raise UsageError(f"the program reads data, and {ADD_INPUT}")
        if not answers:
            raise ToolError(faults[0])
        return answers

    def without_checks(self, answers: list[Answer]) -> Finding:
        return self.by_votes()

    def is_partial(self) -> bool:
        return self.context.all_data is not None

    def completed(self, answer: Answer) -> Answer:
        """Programs compete on the start of large data, so what they printed is no result yet."""
        if (data := self.context.all_data) is None:
            return answer
        job = SandboxJob({SCRIPT: str(answer["program"])}, stdin=data, seconds=math.inf)
        return {**answer, "text": _run(job, self.context)}

    def is_empty(self, answer: Answer) -> bool:
        return self.context.data is not None and bool(_NOTHING.fullmatch(answer["text"]))

    def details(self, answer: Answer) -> dict[str, Any]:
        if self.context.data is not None:
            self.context.emit(note(f"program:\n{str(answer['program']).rstrip()}"))
        return {"program": answer["program"]}

    def _answers(self, candidates: list[Candidate]) -> tuple[list[Answer], list[str]]:
        """What the candidates printed, and why the others gave nothing."""
        answers, faults = [], [fault for each in candidates if (fault := each.get("fault"))]
        data = self.context.data
        stdin = "\n" if data is None else data  # a read of nothing would not show
        for candidate in (each for each in candidates if not each.get("fault")):
            source, mended = candidate["source"], candidate.get("mended", [])
            try:
                text = _run(SandboxJob({SCRIPT: source}, stdin=stdin), self.context)
                answers.append(Answer(text=text, program=source, mended=mended))
            except ToolError as error:
                faults.insert(0, str(error))
        return answers, faults


def _run(job: SandboxJob, context: RetryContext) -> str:
    execution = context.runs.run(job)
    if context.data is None and execution.read_stdin:
        raise ToolError(_NO_DATA)
    if fault := failure(execution):
        raise ToolError(f"the program {fault}")
    if context.data and not execution.read_stdin:
        raise ToolError("the program did not read the data from stdin")
    printed = execution.stdout.rstrip()
    strict = replace(job, files={**job.files, "_strict.py": _STRICT}, entry="_strict.py")
    # The start of large data may hold nothing that the task looks for.
    is_silent = not printed and (context.all_data is None or callable(job.stdin))
    if is_silent or (printed == "None" and context.runs.run(strict).exit_code):
        raise ToolError("the program printed no answer")
    return printed
