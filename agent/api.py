"""The Python API of the built-in machines."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar, Unpack

from pydantic import BaseModel

from agent.core.events import Emit
from agent.core.local_options import LocalOptions
from agent.core.machine import Job
from agent.core.outcome import Evidence, Outcome
from agent.core.profiles import ProfileName
from agent.core.settings import Settings
from agent.core.validation import validated
from agent.data.files import as_text, read_bytes, read_text
from agent.machines.registry import load_machine
from agent.machines.retry.options import RetryOptions
from agent.machines.shared.arguments import as_list
from agent.machines.shared.scripts.options import ScriptOptions
from agent.runtime.runner import Runner, standalone

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langgraph.graph import StateGraph
    from langgraph.graph.state import CompiledStateGraph

F = TypeVar("F", bound=Callable[..., Outcome])


class RunOptions(TypedDict, total=False):
    """The names of Settings, spelled out for type checkers, and two more."""

    model: str | BaseChatModel | None
    base_url: str | None
    judge_model: str | None
    profile: ProfileName | None
    require: Evidence | None
    max_attempts: int | None
    timeout: float | None
    max_tokens: int | None
    seed: int | None
    prompts: str | Path | None
    log: bool | None
    no_sandbox: bool
    on_event: Emit | None


def _showing_options(function: F) -> F:
    """So that `help` and `inspect` list each keyword."""
    signature, keyword = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
    defaults = dict.fromkeys(RunOptions.__annotations__) | {"no_sandbox": False}
    options = [inspect.Parameter(name, keyword, default=each) for name, each in defaults.items()]
    own = list(signature.parameters.values())[:-1]
    vars(function)["__signature__"] = signature.replace(parameters=own + options)
    return function


def settings_of(model: object = None, max_attempts: int | None = None, **others: Any) -> Settings:
    name, instance = (model, None) if isinstance(model, str) else (None, model)
    return Settings(model=name, model_object=instance, max=max_attempts, **others)


def _perform(name: str, fields: object, local: LocalOptions, options: RunOptions) -> Outcome:
    if unknown := options.keys() - RunOptions.__annotations__:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    emit, machine = options.pop("on_event", None), load_machine(name)
    local = replace(local, no_sandbox=options.pop("no_sandbox", False))
    job = Job(machine, validated(machine.Input, fields, "the arguments"))
    return Runner(settings_of(**options), local, emit, job).perform()


@_showing_options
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
    encoding: str | None = None,
    locale: str | None = None,
    totals: Literal["stop", "skip", "keep"] = "stop",
    **options: Unpack[RunOptions],
) -> Outcome:
    """Writes a Python script, and runs it in the sandbox before accepting it.

    An example is "ARGS => OUTPUT", or a mapping with the keys of an examples file. `test` and
    `start_from` are source text, or a Path to it; a test may be a folder. `check` is a shell
    command. `inputs` are files or folders of sample data. A wrong argument raises AgentError; any
    other ending is in the Outcome's `status`.
    """
    from agent.machines.shared.scripts.examples import read_example
    from agent.machines.shared.scripts.request import read_tests

    cases = [
        read_example(each, f"example {n}", Path()) for n, each in enumerate(as_list(examples), 1)
    ]
    fields: dict[str, Any] = {"input": requirements, "examples": cases, "start": start_from}
    if isinstance(start_from, Path):
        fields |= {"start": as_text(read_bytes(start_from), str(start_from), newline="")}
        fields["name"] = start_from.name
    fields |= read_tests(as_list(test)) | {"keep_behaviour": bool(keep_behaviour)}
    fields |= {"encoding": encoding, "locale": locale, "totals": totals}
    local = LocalOptions().having(
        ScriptOptions,
        script_check=as_list(check),
        inputs=[*map(Path, as_list(inputs))],
        packages=as_list(packages),
        network=allow_network,
    )
    return _perform("generate", fields, local, options)


@_showing_options
def retry(
    task: str,
    *,
    input: str | Path | Sequence[Path] | None = None,
    encoding: str | None = None,
    locale: str | None = None,
    totals: Literal["stop", "skip", "keep"] = "stop",
    script: bool = False,
    schema: str | Path | Mapping[str, Any] | type[BaseModel] | None = None,
    check: str | Sequence[str] | None = None,
    run: str | None = None,
    tool: Callable[[str], object] | None = None,
    judge: bool = False,
    fail_rate: float = 0.0,
    **options: Unpack[RunOptions],
) -> Outcome:
    """Executes a task and verifies the result, until one passes or the attempts run out.

    `input` is the data itself, or Paths to files and folders. With `script`, the details have a
    script that repeats the query on such files. `check` and `run` are shell commands; `tool` is a
    function of the task, in place of `run`. With a `schema`, the result is JSON whose values are
    in the input.

    A wrong argument raises AgentError; any other ending is in the Outcome's `status`.
    """
    paths, text = ([], input) if isinstance(input, str) else ([*map(Path, as_list(input))], None)
    fields: dict[str, Any] = {"input": task, "data": text, "judge": bool(judge)}
    fields["fail_rate"] = fail_rate
    fields |= {"encoding": encoding, "locale": locale, "totals": totals, "script": bool(script)}
    local = LocalOptions().having(
        RetryOptions, run=run, check=as_list(check), tool=tool, data=paths
    )
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        local = local.having(RetryOptions, validate=schema.model_validate_json)
        schema = schema.model_json_schema()
    given = read_text(schema) if isinstance(schema, Path) else schema
    return _perform("retry", fields | {"schema": given}, local, options)


def create_agent(
    model: str | BaseChatModel | None = None, *, tool: Callable[[str], object] | None = None
) -> StateGraph[Any, Any, Any, Any]:
    """The retry graph, to extend or to compile with your own checkpointer.

    No runner watches it, so errors are raised, and the time limit holds for each node.
    """
    return standalone(
        load_machine("retry"), settings_of(model), LocalOptions().having(RetryOptions, tool=tool)
    )


def create_agent_executor(
    model: str | BaseChatModel | None = None, *, tool: Callable[[str], object] | None = None
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """The retry graph, compiled: `.invoke({"task": "2+2"})` returns an AgentState."""
    return create_agent(model, tool=tool).compile()
