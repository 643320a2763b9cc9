"""The Python API: the graphs, wired to the default model and sandbox."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent.core.events import Emit
from agent.core.evidence import Evidence
from agent.core.outcome import Outcome
from agent.core.profiles import ProfileName
from agent.runs.equipping import Wishes
from agent.runs.files import read_text
from agent.runs.given_checks import GivenChecks, as_list, files_of_tests, name_of_script
from agent.runs.machines import retry_context, run_generate, run_retry
from agent.runs.runner import start_run
from agent.runs.task_data import data_of_file, data_of_text

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langgraph.graph import StateGraph
    from langgraph.graph.state import CompiledStateGraph


def generate_script(
    requirements: str,
    *,
    examples: Sequence[str | Mapping[str, Any]] = (),
    test: str | Path | Sequence[str | Path] | None = None,
    check: str | Sequence[str] | None = None,
    inputs: Sequence[str | Path] = (),
    packages: Sequence[str] = (),
    start_from: str | Path | None = None,
    keep_behaviour: bool = False,
    allow_network: bool = False,
    model: str | BaseChatModel | None = None,
    base_url: str | None = None,
    judge_model: str | None = None,
    profile: ProfileName | None = None,
    require: Evidence | None = None,
    max_attempts: int | None = None,
    timeout: float | None = None,
    max_tokens: int | None = None,
    seed: int | None = None,
    prompts: str | Path | None = None,
    no_sandbox: bool = False,
    on_event: Emit | None = None,
    log: bool | None = None,
) -> Outcome:
    """Writes a Python script, and runs it in the sandbox before accepting it.

    An example is "ARGS => OUTPUT", or a mapping with the keys of an examples file. `test` and
    `start_from` are source text, or a Path to it; a test may be a folder. `check` is a shell
    command. `inputs` are files or folders of sample data. A wrong argument raises AgentError; any
    other ending is in the Outcome's `status`.
    """
    from agent.runs.examples import read_example

    name = name_of_script(start_from if isinstance(start_from, Path) else None)
    start_from = read_text(start_from) if isinstance(start_from, Path) else start_from
    wishes = Wishes(as_list(inputs), as_list(packages), allow_network)
    cases = [
        read_example(each, f"example {n}", Path()) for n, each in enumerate(as_list(examples), 1)
    ]
    checks = GivenChecks(cases, files_of_tests(as_list(test)), as_list(check), name)
    run = start_run(
        model,
        on_event,
        no_sandbox,
        base_url=base_url,
        judge_model=judge_model,
        profile=profile,
        require=require,
        max=max_attempts,
        timeout=timeout,
        max_tokens=max_tokens,
        seed=seed,
        prompts=prompts,
        log=log,
    )
    return run_generate(run, requirements, checks, None, wishes, start_from, keep_behaviour)


def retry(
    task: str,
    *,
    input: str | Path | None = None,
    check: str | Sequence[str] | None = None,
    run: str | None = None,
    tool: Callable[[str], object] | None = None,
    judge: bool = False,
    fail_rate: float = 0.0,
    model: str | BaseChatModel | None = None,
    base_url: str | None = None,
    judge_model: str | None = None,
    profile: ProfileName | None = None,
    require: Evidence | None = None,
    max_attempts: int | None = None,
    timeout: float | None = None,
    max_tokens: int | None = None,
    seed: int | None = None,
    prompts: str | Path | None = None,
    no_sandbox: bool = False,
    on_event: Emit | None = None,
    log: bool | None = None,
) -> Outcome:
    """Executes a task and verifies the result, until one passes or the attempts run out.

    `input` is the data itself, or a Path to it. `check` and `run` are shell commands; `tool` is a
    function of the task, in place of `run`. A wrong argument raises AgentError; any other ending
    is in the Outcome's `status`.
    """
    data = data_of_file(input) if isinstance(input, Path) else None
    started = start_run(
        model,
        on_event,
        no_sandbox,
        base_url=base_url,
        judge_model=judge_model,
        profile=profile,
        require=require,
        max=max_attempts,
        timeout=timeout,
        max_tokens=max_tokens,
        seed=seed,
        prompts=prompts,
        log=log,
    )
    return run_retry(
        started,
        task,
        tool=tool,
        command=run,
        checks=as_list(check),
        data=data_of_text(input) if isinstance(input, str) else data,
        judge=judge,
        fail_rate=fail_rate,
    )


def create_agent(
    model: str | BaseChatModel | None = None, *, tool: Callable[[str], object] | None = None
) -> StateGraph[Any, Any, Any, Any]:
    """The retry graph, to extend or to compile with your own checkpointer.

    No runner watches it, so errors are raised, and the time limit holds for each node.
    """
    from agent.graphs.retry.graph import build_graph

    return build_graph(lambda: retry_context(start_run(model), tool=tool))


def create_agent_executor(
    model: str | BaseChatModel | None = None, *, tool: Callable[[str], object] | None = None
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """The retry graph, compiled: `.invoke({"task": "2+2"})` returns an AgentState."""
    return create_agent(model, tool=tool).compile()
