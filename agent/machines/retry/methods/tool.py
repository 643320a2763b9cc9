"""The user's own command or function."""

import json
import re
from typing import Any

from agent.core.checks import run_checks
from agent.core.errors import AgentError
from agent.core.text import one_line
from agent.machines.retry.methods.expressions import (
    UncomputableError,
    compute,
    expression_in,
    to_text,
)
from agent.machines.retry.methods.method import Finding, Method
from agent.machines.retry.state import Answer
from agent.machines.retry.unreliable import ToolError

_FIRST_BACKOFF_SECONDS = 0.25
_LONGEST_BACKOFF_SECONDS = 30.0


class ByTool(Method):
    def solve(self) -> list[Answer]:
        assert self.context.tool
        if self.attempt > 1:
            doubled = _FIRST_BACKOFF_SECONDS * 2 ** min(self.attempt - 2, 10)
            self.context.budget.sleep(min(doubled, _LONGEST_BACKOFF_SECONDS))
        try:
            text = str(self.context.tool(self.task, self.state["error"]))
        except (AgentError, ToolError):
            raise
        except Exception as raised:
            raise ToolError(f"the tool raised {one_line(repr(raised))}") from raised
        return [Answer(text=text, program=None)]

    def verify(self) -> Finding:
        [answer], schema = self.state["answers"], self.context.schema
        if schema and (faults := run_checks([schema], answer["text"], self.context.runs).faults):
            return self.rejected(Finding(answer, error=faults[0]))
        finding, computed = super().verify(), self._against_arithmetic(answer)
        if finding.error and self.context.checks:
            return finding  # the one failure after which a command is run again
        finding = computed or finding
        return self.rejected(finding) if finding.error else finding

    def details(self, answer: Answer) -> dict[str, Any]:
        return {"data": json.loads(answer["text"])} if self.context.schema else {}

    def rejected(self, finding: Finding) -> Finding:
        if self.context.is_command:  # it worked, so another run would do its work twice
            finding.error = f"{finding.error}; the command exited 0, so it is not run again"
            finding.is_hopeless = True
        return finding

    def without_checks(self, answers: list[Answer]) -> Finding:
        if answers[0]["text"].strip():
            return super().without_checks(answers)
        if self.context.is_command:  # its exit code is the check, and there is nothing to judge
            return Finding(answers[0], "examples")
        return Finding(answers[0], error="the tool returned nothing; if that is fine, use `check`")

    def _against_arithmetic(self, answer: Answer) -> Finding | None:
        """A number that answers arithmetic needs no judge."""
        asked, text = expression_in(self.task), answer["text"].strip()
        if not asked or not re.fullmatch(r"-?[0-9]+([./][0-9]+)?", text):
            return None
        try:
            if compute(expression_in(text) or []) == (exact := compute(asked)):
                return Finding(answer, "computed")
        except UncomputableError as error:
            return Finding(answer, error=str(error))
        return Finding(answer, error=f"{one_line(text, 80)} is not {one_line(to_text(exact), 80)}")
