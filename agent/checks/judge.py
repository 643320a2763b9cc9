"""Asks a model for its verdict. It comes after every other check, and can only reject."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from agent.checks.running import transcript
from agent.core.checks import Candidate, Check, Verdict
from agent.core.errors import UnreadableReplyError
from agent.core.outcome import Evidence
from agent.core.protocols import Model, Sandbox
from agent.core.structured_output import Asker, Form, ask_form
from agent.core.text import one_line


class Opinion(Form):
    model_config = Form.model_config | {"title": "Verdict"}  # stored replies go by the schema

    verdict: Literal["success", "failed"]
    reason: str = ""


@dataclass(frozen=True)
class Judge(Check):
    asker: Asker
    model: Model | None  # None: the model judges its own work
    prompt: str
    values: Mapping[str, Any]
    evidence: ClassVar[Evidence] = "judged"

    def run(self, candidate: Candidate, sandbox: Sandbox) -> Verdict:
        values = {
            **dict.fromkeys(("script", "result"), candidate.text),
            "program": candidate.program,
            "transcript": transcript(candidate.runs),
            **self.values,
        }
        try:
            opinion = ask_form(self.asker, Opinion, self.prompt, values, model=self.model)
        except UnreadableReplyError:
            return Verdict.of("the judge's verdict was unreadable")
        reason = f"the judge rejected it: {one_line(opinion.reason) or 'no reason given'}"
        return Verdict.of(None if opinion.verdict == "success" else reason)
