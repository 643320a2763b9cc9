"""The ways of answering that are compared. The two baselines check nothing by running it."""

import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent.bench.scoring import refuse_to_score
from agent.bench.tasks import TABLE_SUITES, Question
from agent.bench.unchecked import unchecked_reply
from agent.core.context import Context
from agent.core.errors import BudgetError, UsageError
from agent.core.outcome import Outcome
from agent.core.protocols import Message, Request, SandboxJob
from agent.core.replies import extract_code, without_thinking
from agent.core.structured_output import before_the_request
from agent.machines.generate.drafting.recipes import nearest_recipes
from agent.machines.generate.probes.data import data_of
from agent.machines.shared.scripts.examples import read_example
from agent.runtime.prompts import Templates
from agent.runtime.runner import Runner
from benchmarks.results import DOUBTS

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
    if question.suite in TABLE_SUITES:
        return Answer("success", unchecked_reply(question, run.context(Context)))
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
    shown = _worked_examples(context, question)
    asked = _PROMPTS.render("question", question=question, rewritten=rewritten)
    reply = _ask(context, [*shown, *asked], attempt, max_tokens=900, constant=len(shown))
    script = extract_code(reply) or ""
    if question.suite != "problems":
        return script
    # The examples answer with a program, whose output is then the answer.
    return context.sandbox.run(SandboxJob({"script.py": script})).stdout if script else reply


def _worked_examples(context: Context, question: Question) -> list[Message]:
    """The instructions and examples of agentsm's first batch, so that the gap is the machine's."""
    is_small = context.model.profile.is_small
    if question.suite == "problems":
        values = {"varied": is_small, "data": None, "batch": 1, "is_large": False, "error": None}
        messages = _PROMPTS.render("retry/execute_task_program", task="", **values)
        return messages[: before_the_request(messages)]
    if question.suite == "files" and is_small:
        examples = [read_example(each, "an example") for each in question.examples]
        state = {"examples": examples, "invocations": [], "requirements": question.text}
        recipe = nearest_recipes(question.text, data_of(state, {}))[0]
        shown = {"request": recipe.request, "script": recipe.script(True)}
        blank = {"requirements": "", "checks": [], "examples": [], "reading": ""}
        messages = _PROMPTS.render("generate/from_data", recipe=shown, takes_opening=True, **blank)
        return messages[: before_the_request(messages)]
    kind = "function" if question.suite == "functions" else "script"
    given = {"examples": question.examples, "test": question.test}
    return _PROMPTS.render(f"generate/{kind}_samples", varied=is_small, packages=[], **given)


def _ask(
    context: Context, messages: list[Message], attempt: int, max_tokens: int, constant: int = 0
) -> str:
    """Greedy at first, which is a model's best single guess."""
    temperature = context.model.profile.temperature if attempt else 0.0
    request = Request(
        messages, 1, temperature, attempt=attempt, max_tokens=max_tokens, constant=constant
    )
    return without_thinking(context.model.complete(request)[0].text)


def _answer(outcome: Outcome) -> Answer:
    refuse_to_score(outcome)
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
    except (BudgetError, UsageError) as error:  # a file that is refused counts as unsolved
        return Answer(error.status, error=str(error))


def warm_up(run: Runner) -> None:
    """Loads the model and LangGraph, so that the first task is not charged for them."""
    importlib.import_module("langgraph.graph")
    _ask(run.context(Context), [("user", "Say OK.")], 0, max_tokens=1)
