"""What the runner hands to a graph. It is never checkpointed."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from agent.core.budget import Budget
from agent.core.checks import Check
from agent.core.events import Emit
from agent.core.masks import Masks
from agent.core.outcome import Evidence
from agent.core.protocols import (
    Embedder,
    Execution,
    Model,
    Prompts,
    Request,
    Sandbox,
    SandboxJob,
    SandboxResources,
)
from agent.core.replies import without_thinking

_MAX_CHARACTERS = 64 << 20


class RememberingSandbox:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._executions: dict[bytes, Execution] = {}
        self._room = _MAX_CHARACTERS

    def ensure_ready(self) -> None:
        self._sandbox.ensure_ready()

    def run(self, job: SandboxJob) -> Execution:
        key = hashlib.sha256(ascii(job).encode()).digest()
        if key in self._executions:
            return self._executions[key]
        execution = self._sandbox.run(job)
        if (size := len(repr(execution))) <= self._room:
            self._room -= size
            self._executions[key] = execution
        return execution


@dataclass(frozen=True, kw_only=True)
class Context:
    model: Model
    sandbox: Sandbox
    prompts: Prompts
    budget: Budget
    emit: Emit
    require: Evidence | None = None  # None leaves it to the model's profile
    judge_model: Model | None = None  # None: the model judges its own work
    embedder: Embedder | None = None  # None: the extra is not installed
    asks: bool = False  # whether somebody is there to answer an interrupt
    takes_opening: bool = False  # whether the model goes on from a reply's given start
    resources: SandboxResources = field(default_factory=SandboxResources)
    masks: Masks = field(default_factory=Masks)
    # The user's commands and test folders. They are not in the state, so no input can name one.
    checks: Sequence[Check] = ()

    @cached_property
    def runs(self) -> Sandbox:
        return RememberingSandbox(self.sandbox)

    @property
    def wants_agreement(self) -> bool:
        if self.require is None:
            return self.model.profile.is_small
        return self.require == "agreement"

    @property
    def samples(self) -> int:
        compared = 3 if self.asks else 2 if self.require == "agreement" else 1
        return max(self.model.profile.samples, compared)

    def ask(self, prompt: str, attempt: int = 0, /, **values: Any) -> str:
        """The model's reply to a template, or "" if it was cut off. Later attempts vary."""
        temperature = self.model.profile.temperature if attempt > 1 else 0.0
        request = Request(self.prompts.render(prompt, **values), 1, temperature, attempt=attempt)
        reply = self.model.complete(request)[0]
        return "" if reply.truncated else without_thinking(reply.text)

    def ensure_judge_ready(self) -> None:
        """Call it first, so that minutes of work don't end in a missing key."""
        if self.judge_model:
            self.judge_model.ensure_ready()


C = TypeVar("C", bound=Context)
