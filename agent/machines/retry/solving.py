"""The ways to get an answer: by arithmetic, the user's tool, a query, a program, or in words."""

import math
from dataclasses import replace
from typing import Literal

from agent.checks.agreement import consensus
from agent.checks.running import failure
from agent.core.checks import SCRIPT
from agent.core.errors import AgentError, UsageError
from agent.core.events import note
from agent.core.protocols import Request, SandboxJob
from agent.core.replies import without_thinking
from agent.core.structured_output import Form, ask_form
from agent.core.text import one_line
from agent.machines.retry import arithmetic
from agent.machines.retry.state import Answer, Method, RetryContext, vote_of
from agent.machines.retry.summary import material
from agent.machines.retry.unreliable import ToolError
from agent.machines.shared.programs import CUT_OFF, Program, sample_programs
from agent.machines.shared.queries.route import kind_of

_FIRST_BACKOFF_SECONDS = 0.25
_LONGEST_BACKOFF_SECONDS = 30.0
_NO_DATA = "the program reads stdin, but the task has no --input"
_ADD_INPUT = "stdin is read only if you ask; add --input -, or < /dev/null if it needs none"
# Runs the program again, with a `print` that refuses a function's missing return value.
_STRICT = """\
import builtins, runpy
def show(*values, real=print, **options):
    assert values != (None,)
    real(*values, **options)
builtins.print = show
runpy.run_path("script.py", run_name="__main__")
"""


class Approach(Form):
    method: Literal["program", "text"]


class Needs(Form):
    needs: Literal["nothing", "data"]


def choose_method(task: str, context: RetryContext) -> Method:
    if context.tool:
        return "tool"
    values = {"task": task, "varied": not context.model.profile.trusts_opinion}
    is_in_doubt = context.has_unread_stdin and not arithmetic.expression_in(task)
    if is_in_doubt and ask_form(context, Needs, "retry/needs_data", values).needs == "data":
        raise UsageError(f"the task needs data, and {_ADD_INPUT}")
    if context.schema:
        return "json"
    if context.source or context.database:
        kind = "question" if context.wants_script else kind_of(task, context)
        if kind == "summary":
            return "text"
        is_for_sql = kind == "question" or (context.database and len(context.database.tables) > 1)
        return "query" if context.database and is_for_sql else "program"
    if arithmetic.expression_in(task):
        return "arithmetic"
    return ask_form(context, Approach, "retry/execute_task", values, cached=True).method


def solve(
    method: Method,
    task: str,
    error: str | None,
    attempt: int,
    earlier: list[Answer],
    context: RetryContext,
) -> list[Answer]:
    """At least one answer, or ToolError.

    `error` is why the last attempt failed, and `earlier` holds the answers that await agreement.
    """
    if method == "query":
        from agent.machines.retry.querying import by_query

        return by_query(task, error, attempt, earlier, context)
    if method == "program":
        return _by_program(task, error, attempt, earlier, context)
    if method == "text":
        return _in_words(task, error, attempt, context)
    if method == "json":
        from agent.machines.retry.extraction import extract

        return [Answer(text=extract(task, error, attempt, context), program=None)]
    text = _by_tool(task, error, attempt, context) if method == "tool" else _exactly(task, context)
    return [Answer(text=text, program=None)]


def data_sample(method: Method | None, context: RetryContext) -> str | None:
    """What an answer in words rests on, or else enough of the data to show its format."""
    if method in ("query", "text") and (context.source or context.database):
        return material(context)
    if context.data is None or context.schema:  # a document is judged whole
        return context.data
    return "\n".join(context.data[:600].split("\n")[:6])


def _exactly(task: str, context: RetryContext) -> str:
    value = arithmetic.compute(arithmetic.expression_in(task) or [])
    text = arithmetic.to_text(value)
    if "/" in text:
        message = f"no decimal is exact; it is about {arithmetic.approximately(value)}"
        context.emit(note(message))
    return text


def _by_tool(task: str, error: str | None, attempt: int, context: RetryContext) -> str:
    assert context.tool
    if attempt > 1:
        doubled = _FIRST_BACKOFF_SECONDS * 2 ** min(attempt - 2, 10)
        context.budget.sleep(min(doubled, _LONGEST_BACKOFF_SECONDS))
    try:
        return str(context.tool(task, error))
    except (AgentError, ToolError):
        raise
    except Exception as raised:
        raise ToolError(f"the tool raised {one_line(repr(raised))}") from raised


def _by_program(
    task: str, error: str | None, attempt: int, earlier: list[Answer], context: RetryContext
) -> list[Answer]:
    def enough(programs: list[Program]) -> bool:
        votes = [*map(vote_of, earlier + _answers(programs, context)[0])]
        return not context.checks and consensus(votes, context.lead(False)) is not None

    context.sandbox.ensure_ready()
    repairs = context.model.profile.repairs
    values = {
        "task": task,
        "error": error if repairs or context.checks else None,
        "data": data_sample("program", context),
        "is_large": context.all_data is not None,
        "varied": not repairs,
    }
    programs = sample_programs(
        context, "retry/execute_task_program", values, batch=attempt, max_tokens=400, enough=enough
    )
    answers, faults = _answers(programs, context)
    if context.has_unread_stdin and 2 * faults.count(_NO_DATA) >= len(programs):
        raise UsageError(f"the program reads data, and {_ADD_INPUT}")
    if not answers:
        raise ToolError(faults[0])
    return answers


def _answers(programs: list[Program], context: RetryContext) -> tuple[list[Answer], list[str]]:
    """What the programs printed, and why the others gave nothing."""
    answers, faults = [], [program["fault"] for program in programs if program["fault"]]
    stdin = "\n" if context.data is None else context.data  # a read of nothing would not show
    for program in (each for each in programs if not each["fault"]):
        source, mended = program["source"], program.get("mended", [])
        try:
            text = _run(SandboxJob({SCRIPT: source}, stdin=stdin), context)
            answers.append(Answer(text=text, program=source, mended=mended))
        except ToolError as fault:
            faults.insert(0, str(fault))
    return answers, faults


def on_all_the_data(answer: Answer, context: RetryContext) -> Answer:
    """Programs compete on the start of large data, so what they printed is no result yet."""
    if "vote" in answer:
        from agent.machines.retry.querying import with_all_rows

        return with_all_rows(answer, context)
    if not answer["program"] or context.all_data is None:
        return answer
    job = SandboxJob({SCRIPT: answer["program"]}, stdin=context.all_data, seconds=math.inf)
    return {**answer, "text": _run(job, context)}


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


def _in_words(task: str, error: str | None, attempt: int, context: RetryContext) -> list[Answer]:
    compared = bool(context.checks) or context.require == "agreement"
    data = material(context) if context.source or context.database else None
    request = Request(
        context.prompts.render("retry/execute_task_text", task=task, error=error, data=data),
        samples=context.samples if compared else 1,
        temperature=context.model.profile.temperature if compared or attempt > 1 else 0.0,
        attempt=attempt,
        max_tokens=600,
    )
    replies = context.model.complete(request)
    texts = [without_thinking(reply.text) for reply in replies if not reply.truncated]
    if not any(texts):
        raise ToolError("the model's answer was empty" if texts else CUT_OFF)
    return [Answer(text=text, program=None) for text in texts if text]
