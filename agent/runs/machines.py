"""Starts each machine on a Run. Inputs are checked before LangGraph is imported."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from agent.core.errors import UsageError
from agent.core.outcome import Outcome
from agent.core.protocols import Equipment
from agent.graphs.context import Context
from agent.graphs.retry.arithmetic import expression_in
from agent.graphs.retry.state import RetryContext
from agent.graphs.retry.unreliable import check_fail_rate
from agent.runs.about import About
from agent.runs.equipping import Wishes, equip
from agent.runs.given_checks import GivenChecks, check_commands
from agent.runs.runner import Answer, Run
from agent.runs.task_data import TaskData, data_of_text

MOST_CHARACTERS = 100_000
_SHOWN_BYTES = 2400


def _check_text(text: str, name: str) -> None:
    if not isinstance(text, str) or not text.strip():
        raise UsageError(f"no {name} given; pass some text")
    if len(text) > MOST_CHARACTERS:
        raise UsageError(
            f"{len(text):,} characters of {name} is past the limit of {MOST_CHARACTERS:,}; "
            "shorten the text (retry takes data through --input)"
        )


def _refuse_utf16(run: Run, equipment: Equipment, requirements: str) -> None:
    from agent.runs.samples import is_utf16

    names = [name for name, file in equipment.samples.items() if is_utf16(file)]
    if names and not re.search(r"(?i)utf-?16", requirements):
        message = f"{names[0]} is UTF-16; save it as UTF-8, or say UTF-16 in the request"
        if "/" not in names[0]:
            raise UsageError(message)
        run.warn(message)  # a job on a folder may never read it


def run_generate(
    run: Run,
    requirements: str,
    given: GivenChecks,
    answer: Answer | None = None,
    wishes: Wishes | None = None,
    start: str | None = None,
    keep_behaviour: bool = False,
) -> Outcome:
    _check_text(requirements, "requirements")
    if start is not None:
        _check_text(start, "script in --from")
        start = start.rstrip() + "\n"
    elif keep_behaviour:
        raise UsageError("--keep-behaviour needs a script to compare with; add --from")
    wishes = wishes or Wishes()
    equipment = equip(run, wishes, start or "", given.commands)
    _refuse_utf16(run, equipment, requirements)
    examples = given.read_examples()
    checks, test = given.others(equipment)
    if run.settings.require == "computed":
        raise UsageError("only arithmetic is `computed`; for a script, use --require examples")
    if run.settings.require == "examples" and not (examples or checks):
        raise UsageError("--require examples needs a check; add --example, --test or --check")

    from agent.graphs.generate.graph import build_graph

    change = {"start": start, "keep_behaviour": keep_behaviour}
    inputs = {"requirements": requirements.strip(), "examples": examples, "test": test, **change}
    request = {"input": requirements, **given.as_request(examples), **change, **wishes.as_request()}
    about = About("generate", requirements, request, "checkpoints", last_node="verifier")
    context = run.context(Context, asks=answer is not None, checks=checks)
    return run.execute(about, build_graph, inputs, context, answer)


def retry_context(
    run: Run,
    *,
    tool: Callable[[str], object] | None = None,
    command: str | None = None,
    checks: Sequence[str] = (),
    data: TaskData | None = None,
    judge: bool = False,
    fail_rate: float = 0.0,
) -> RetryContext:
    check_fail_rate(fail_rate)
    if tool and command is not None:
        raise UsageError("`tool` and `run` both name the tool; pass one of them")
    check_commands(command, checks)
    attempt: Callable[[str, str | None], object] | None = None
    commands = []
    if tool:
        attempt = lambda task, _: tool(task)  # noqa: E731
    if command or checks:
        from agent.runs.commands import AnswerCommand, run_as_tool

        if command:
            attempt = partial(run_as_tool, command, data or data_of_text(""), run.budget)
        commands = [AnswerCommand(each, run.budget) for each in checks]
    text = all_data = None
    if data and attempt:
        with data.open() as file:  # only the judge reads this, and the data may be anything
            text = file.read(_SHOWN_BYTES).decode(errors="replace").replace("\0", "")
    elif data:
        text, all_data = data.for_programs()
    return run.context(
        RetryContext,
        tool=attempt,
        is_command=bool(command),
        checks=commands,
        data=text,
        all_data=all_data,
        judge=judge,
        fail_rate=fail_rate,
        seed=run.settings.seed,
    )


def run_retry(run: Run, task: str, **options: Any) -> Outcome:
    """It takes the options of `retry_context`."""
    context = retry_context(run, **options)
    _check_text(task, "task")
    is_arithmetic = context.data is None and bool(expression_in(task))
    if not is_arithmetic:
        if context.require == "computed":
            raise UsageError("--require computed needs plain arithmetic; require less")
        if context.require == "examples" and not context.checks:
            raise UsageError("--require examples needs a check; add --check")
        if context.require == "agreement" and context.tool and not context.checks:
            raise UsageError("a command's runs are not independent; add --check, or require less")

    from agent.graphs.retry.graph import build_graph

    command, checks, data = (options.get(name) for name in ("command", "checks", "data"))
    request = {
        "input": task,
        **(data.as_request() if data else {"data": None}),
        "judge": context.judge,
        "fail_rate": context.fail_rate,
        "run": command,
        "check": list(checks) if checks else None,
        "folder": str(Path.cwd()) if command or checks else None,
        "tool": options.get("tool") is not None,
    }
    is_free = is_arithmetic and not (context.tool or context.checks or context.judge)
    about = About(
        "retry",
        task,
        request,
        keeps="nothing" if is_free else "checkpoints",
        last_node="handle_error",
        side_effects={"execute_task": f"{command!r} was stopped, and would run again"}
        if command
        else {},
        bulk=("data",) if request["data"] else (),
    )
    return run.execute(about, build_graph, {"task": task}, context)
