"""Exact fractions, with no model."""

from agent.core.events import note
from agent.machines.retry.methods.expressions import approximately, compute, expression_in, to_text
from agent.machines.retry.methods.method import Finding, Method
from agent.machines.retry.state import Answer


class ByArithmetic(Method):
    def solve(self) -> list[Answer]:
        value = compute(expression_in(self.task) or [])
        if "/" in (text := to_text(value)):
            self.context.emit(note(f"no decimal is exact; it is about {approximately(value)}"))
        return [Answer(text=text, program=None)]

    def verify(self) -> Finding:
        return self.first_to_pass(self.state["answers"], "computed")
