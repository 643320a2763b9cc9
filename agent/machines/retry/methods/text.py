"""An answer in words. If it is about the user's data, its numbers can be checked."""

import re

from agent.core.errors import UsageError
from agent.core.protocols import Request
from agent.core.replies import without_thinking
from agent.machines.retry.methods.method import Finding, Method
from agent.machines.retry.state import Answer, RetryContext
from agent.machines.retry.unreliable import ToolError
from agent.machines.shared.sampling import CUT_OFF

_LONGEST = 12_000  # characters that a prompt shows of the data
_LONGEST_TABLE = 2_000
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")


class ByText(Method):
    def solve(self) -> list[Answer]:
        context, values = self.context, {"task": self.task, "error": self.state["error"]}
        is_compared = bool(context.checks) or context.require == "agreement"
        request = Request(
            context.prompts.render("retry/execute_task_text", **values, data=self.shown_data()),
            samples=context.samples if is_compared else 1,
            temperature=context.model.profile.temperature
            if is_compared or self.attempt > 1
            else 0.0,
            attempt=self.attempt,
            max_tokens=600,
        )
        replies = context.model.complete(request)
        texts = [without_thinking(reply.text) for reply in replies if not reply.truncated]
        if not any(texts):
            raise ToolError("the model's answer was empty" if texts else CUT_OFF)
        return [Answer(text=text, program=None) for text in texts if text]

    def without_checks(self, answers: list[Answer]) -> Finding:
        if not (given := self.shown_data()):
            return super().without_checks(answers)
        invented = [invented_number(each["text"], given + self.task) for each in answers]
        if all(invented):
            return Finding(answers[0], error=f"{invented[0]} is not in the data")
        return super().without_checks([answers[invented.index(None)]])

    def shown_data(self) -> str | None:
        return material(self.context) if self.context.source or self.context.database else None


def material(context: RetryContext) -> str:
    """All of a text; or facts about each column of the tables, and the rows of small ones."""
    if not (database := context.database):
        if context.all_data or len(context.data or "") > _LONGEST:
            raise UsageError(
                f"a summary needs all the text, and it has over {_LONGEST:,} characters; "
                "pass a part of it"
            )
        return context.data or ""
    from agent.data.tables.profile import profile

    small = {each.name: database.as_text(each, _LONGEST_TABLE) for each in database.tables[:3]}
    [(_, text)] = context.prompts.render("retry/tables", tables=profile(database), rows=small)
    return text


def invented_number(answer: str, given: str) -> str | None:
    """One that is not in what the model was given, even when rounded."""
    known = [float(each.replace(",", "")) for each in _NUMBER.findall(given)]
    known += map(float, re.findall(r"\d+(?:\.\d+)?", given))  # a comma may separate cells
    for number in _NUMBER.findall(re.sub(r"(?m)^\s*\d+[.)] ", "", answer)):
        value, places = float(number.replace(",", "")), len(number.partition(".")[2])
        if not any(abs(each - value) <= 0.5 / 10**places for each in known):
            return str(number)
    return None
