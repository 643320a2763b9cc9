"""Starts each machine on a Run. Inputs are checked before LangGraph is imported."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from agent.core.errors import UsageError
from agent.core.outcome import Outcome
from agent.core.protocols import Equipment
from agent.graphs.context import Context
from agent.graphs.generate.state import Example
from agent.graphs.retry.arithmetic import expression_in
from agent.graphs.retry.state import RetryContext
from agent.graphs.retry.unreliable import check_fail_rate
from agent.runs.about import About
from agent.runs.equipping import Wishes, equip
from agent.runs.runner import Answer, Run

MOST_CHARACTERS = 100_000


def _check_text(text: str, name: str) -> None:
    if not isinstance(text, str) or not text.strip():
        raise UsageError(f"no {name} given; pass some text")
    if len(text) > MOST_CHARACTERS:
        raise UsageError(
            f"{len(text):,} characters of {name} is past the limit of {MOST_CHARACTERS:,}; "
            "shorten the text (retry takes data through --input)"
        )


def read_checks(
    examples: Sequence[object], test: str | None, equipment: Equipment
) -> list[Example]:
    from agent.graphs.generate.checks import validate_test
    from agent.graphs.generate.examples import MOST_EXAMPLES, read_example

    if len(examples) > MOST_EXAMPLES:
        raise UsageError(f"{len(examples):,} examples are too many; keep {MOST_EXAMPLES:,} at most")
    if test is not None:
        validate_test(test, equipment)
    return [read_example(given, f"example {n}") for n, given in enumerate(examples, 1)]


def refuse_missing_packages(script: str, equipment: Equipment) -> None:
    from agent.graphs.programs import foreign_imports
    from agent.graphs.replies import parse

    with suppress(SyntaxError):  # which may be just what is wrong with it
        if foreign := foreign_imports(parse(script), equipment):
            raise UsageError(
                f"the script imports {foreign[0]}, which the sandbox lacks; "
                "name its package with --with"
            )


def run_generate(
    run: Run,
    requirements: str,
    examples: Sequence[object],
    test: str | None,
    answer: Answer | None = None,
    wishes: Wishes | None = None,
    start: str | None = None,
) -> Outcome:
    _check_text(requirements, "requirements")
    wishes = wishes or Wishes()
    equipment = equip(run, wishes)
    cases = read_checks(examples, test, equipment)
    if start is not None:
        _check_text(start, "script in --from")
        refuse_missing_packages(start, equipment)
        start = start.rstrip() + "\n"
    if run.settings.require == "computed":
        raise UsageError("only arithmetic is `computed`; for a script, use --require examples")
    if run.settings.require == "examples" and not cases and test is None:
        raise UsageError("--require examples needs a check; add --example, --examples or --test")

    from agent.graphs.generate.graph import build_graph

    inputs = {"requirements": requirements.strip(), "examples": cases, "test": test, "start": start}
    request = {"input": requirements, "examples": cases, "test": test, "start": start}
    request |= wishes.as_request()
    about = About("generate", requirements, request, "checkpoints", last_node="verifier")
    context = run.context(Context, asks=answer is not None)
    return run.execute(about, build_graph, inputs, context, answer)


def check_commands(command: str | None, check: str | None) -> None:
    for flag, given in (("--run", command), ("--check", check)):
        if given is not None and not given.strip():
            raise UsageError(f"{flag} is empty, so it cannot fail; give it a command")


def retry_context(
    run: Run,
    *,
    tool: Callable[[str], object] | None = None,
    command: str | None = None,
    check: str | None = None,
    data: str | None = None,
    judge: bool = False,
    fail_rate: float = 0.0,
) -> RetryContext:
    check_fail_rate(fail_rate)
    if tool and command is not None:
        raise UsageError("`tool` and `run` both name the tool; pass one of them")
    check_commands(command, check)
    attempt: Callable[[str, str | None], object] | None = None
    checker = None
    if tool:
        attempt = lambda task, _: tool(task)  # noqa: E731
    if command or check:
        from agent.runs.commands import run_as_check, run_as_tool

        attempt = partial(run_as_tool, command, data or "", run.budget) if command else attempt
        checker = partial(run_as_check, check, run.budget) if check else None
    return run.context(
        RetryContext,
        tool=attempt,
        check=checker,
        data=data,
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
        if context.require == "examples" and not context.check:
            raise UsageError("--require examples needs a check; add --check")
        if context.require == "agreement" and context.tool and not context.check:
            raise UsageError("a command's runs are not independent; add --check, or require less")

    from agent.graphs.retry.graph import build_graph

    command, check = options.get("command"), options.get("check")
    request = {
        "input": task,
        "data": context.data,
        "judge": context.judge,
        "fail_rate": context.fail_rate,
        "run": command,
        "check": check,
        "folder": str(Path.cwd()) if command or check else None,
        "tool": options.get("tool") is not None,
    }
    is_free = is_arithmetic and not (context.tool or context.check or context.judge)
    about = About(
        "retry",
        task,
        request,
        keeps="nothing" if is_free else "checkpoints",
        last_node="handle_error",
        side_effects={"execute_task": f"{command!r} was stopped, and would run again"}
        if command
        else {},
        bulk=("data",) if context.data else (),
    )
    return run.execute(about, build_graph, {"task": task}, context)
