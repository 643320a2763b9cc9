"""The ways of answering that are compared. The two baselines run nothing."""

import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent.core.context import Context
from agent.core.errors import BudgetError, ModelError
from agent.core.machine import Job
from agent.core.outcome import Outcome
from agent.core.protocols import Message, Request
from agent.core.replies import extract_code, without_thinking
from agent.machines.registry import load_machine
from agent.runtime.prompts import Templates
from agent.runtime.runner import Runner
from benchmarks.results import DOUBTS
from benchmarks.tasks import Question

_PROMPTS = Templates(own=Path(__file__).with_name("prompts"))


@dataclass(frozen=True)
class Answer:
    status: str
    text: str | None = None  # only if accepted
    evidence: str | None = None
    attempts: int = 1
    error: str | None = None
    doubts: tuple[str, ...] = ()


def one_shot(run: Runner, question: Question) -> Answer:
    return Answer("success", _propose(run.context(Context), question, None, 0))


def opinion_loop(run: Runner, question: Question, first: str) -> Answer:
    """Its first proposal would be the same request as one shot's, so that reply is reused."""
    context, rewritten = run.context(Context), None
    for attempt in range(1, run.settings.max + 1):
        text = first if attempt == 1 else _propose(context, question, rewritten, attempt)
        values: dict[str, Any] = {"question": question, "answer": text}
        verdict = _ask(context, _PROMPTS.render("opinion", **values), 0, max_tokens=4)
        if verdict.lower().lstrip("*\"'` ").startswith("true"):
            return Answer("success", text, attempts=attempt)
        if attempt < run.settings.max:
            rewritten = _ask(context, _PROMPTS.render("rewrite", **values), attempt, max_tokens=160)
    return Answer("max_attempts", attempts=run.settings.max)


def _propose(context: Context, question: Question, rewritten: str | None, attempt: int) -> str:
    messages = _PROMPTS.render("propose", question=question, rewritten=rewritten)
    reply = _ask(context, messages, attempt, max_tokens=900)
    return reply if question.suite == "problems" else extract_code(reply) or ""


def _ask(context: Context, messages: list[Message], attempt: int, max_tokens: int) -> str:
    """Greedy at first, which is a model's best single guess."""
    temperature = context.model.profile.temperature if attempt else 0.0
    request = Request(messages, 1, temperature, attempt=attempt, max_tokens=max_tokens)
    return without_thinking(context.model.complete(request)[0].text)


def job_for(method: str, question: Question) -> Job:
    """What agentsm is given. The baselines perform none of it."""
    machine = load_machine("retry" if question.suite == "problems" else "generate")
    fields = {"input": question.text}
    if method == "agentsm" and question.suite != "problems":
        fields |= {"examples": question.examples, "test": question.test}
    return Job(machine, machine.Input.model_validate(fields))


def _answer(outcome: Outcome) -> Answer:
    if outcome.status in ("model_error", "no_sandbox") and "readable JSON" not in str(
        outcome.error
    ):
        raise ModelError(outcome.error)  # says nothing of the method, so it is not scored
    doubts = tuple(key for key in DOUBTS if outcome.details.get(key))
    return Answer(
        outcome.status, outcome.result, outcome.evidence, outcome.attempts, outcome.error, doubts
    )


def answer(method: str, run: Runner, question: Question, first: str = "") -> Answer:
    try:
        if method == "one-shot":
            return one_shot(run, question)
        if method == "opinion-loop":
            return opinion_loop(run, question, first)
        return _answer(run.perform())
    except BudgetError as error:
        return Answer(error.status, error=str(error))


def warm_up(run: Runner) -> None:
    """Loads the model and LangGraph, so that the first task is not charged for them."""
    importlib.import_module("langgraph.graph")
    _ask(run.context(Context), [("user", "Say OK.")], 0, max_tokens=1)
