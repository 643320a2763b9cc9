"""Stores every sample by model, prompt and seed, so that a change to the checks needs no model."""

import json
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from agent.core.budget import Budget
from agent.core.context import C
from agent.core.errors import BudgetError
from agent.core.machine import Job
from agent.core.profiles import Profile
from agent.core.protocols import Enough, Model, Reply, Request
from agent.core.settings import Settings
from agent.models.client import replay_key
from agent.runtime.runner import Runner

UNSAMPLED = "unsampled"


@dataclass(frozen=True)
class SampleStore:
    folder: Path
    model: str
    offline: bool = False  # whether a request that is not stored ends its run


class StoredRun(Runner):
    def __init__(self, settings: Settings, store: SampleStore, job: Job | None = None) -> None:
        super().__init__(settings, job=job)
        self._store = store
        self.is_unsampled = False
        self.recalled_seconds = 0.0  # what the model once took for the samples that were stored

    def context(self, kind: type[C], **particulars: Any) -> C:
        context = super().context(kind, **particulars)
        judge = context.judge_model
        return replace(
            context,
            model=_StoredModel(context.model, self._store.model, self._store, self),
            judge_model=judge and _StoredModel(judge, self.settings.judge_model, self._store, self),
        )


@dataclass(frozen=True)
class _StoredModel:
    model: Model
    name: str | None
    store: SampleStore
    run: StoredRun

    @property
    def profile(self) -> Profile:
        return self.model.profile

    def ensure_ready(self) -> None:
        self.model.ensure_ready()

    def complete(self, request: Request, enough: Enough | None = None) -> list[Reply]:
        seed = self.run.settings.seed
        path = self.store.folder / f"{replay_key(str(self.name), seed, request)}.json"
        if path.exists() and (replies := self._recall(json.loads(path.read_bytes()), enough)):
            return replies
        if self.store.offline:
            self.run.is_unsampled = True
            raise BudgetError("it asks for samples that are not stored")
        replies, entry = _draw(self.model, request, enough, self.run.budget)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps({"model": self.name, "seed": seed, **entry}))
        partial.replace(path)
        return replies

    def _recall(self, entry: dict[str, Any], enough: Enough | None) -> list[Reply] | None:
        """None if samples were cancelled that today's checks would wait for."""
        replies = [Reply(**each) for each in entry["replies"]]
        ends = (n for n in entry["stopping_points"] if enough and enough(replies[:n]))
        count = next(ends, None)
        if count is None and entry["was_enough"] and not self.store.offline:
            return None
        self.run.budget.spend(*entry["tokens"])
        self.run.recalled_seconds += entry["seconds"]
        return replies[:count]


def _draw(
    model: Model, request: Request, enough: Enough | None, budget: Budget
) -> tuple[list[Reply], dict[str, Any]]:
    answers: dict[int, bool] = {}
    checking = 0.0  # a recall runs the checks again, so their time is not stored

    def is_enough(replies: list[Reply]) -> bool:
        nonlocal checking
        began = time.monotonic()
        answers[len(replies)] = bool(enough and enough(replies))
        checking += time.monotonic() - began
        return answers[len(replies)]

    before = budget.usage
    replies = model.complete(request, enough and is_enough)
    after = budget.usage
    return replies, {
        "prompt": request.messages,
        "replies": [{"text": each.text, "truncated": each.truncated} for each in replies],
        "stopping_points": list(answers),
        "was_enough": any(answers.values()),
        "tokens": [
            after.input_tokens - before.input_tokens,
            after.output_tokens - before.output_tokens,
        ],
        "seconds": after.seconds - before.seconds - checking,
    }
