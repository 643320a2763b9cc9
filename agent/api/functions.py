"""A function for each machine, and its async form."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

from agent.api.awaiting import async_form
from agent.api.call import Call
from agent.api.options import RunOptions, showing_options
from agent.core.errors import UsageError
from agent.core.local_options import LocalOptions
from agent.core.outcome import Outcome, with_data
from agent.machines.shared.arguments import as_list

if TYPE_CHECKING:
    from pydantic import BaseModel
    from typing_extensions import TypeVar

    Schema = TypeVar("Schema", bound=BaseModel, default=Any)
else:
    from typing import TypeVar

    Schema = TypeVar("Schema")


@showing_options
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
    from agent.data.files import as_text, read_bytes
    from agent.machines.shared.scripts.examples import read_example
    from agent.machines.shared.scripts.options import ScriptOptions
    from agent.machines.shared.scripts.request import read_tests

    call = Call(options)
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
    return call.perform("generate", fields, local)


@showing_options
def retry(
    task: str,
    *,
    input: str | Path | Sequence[Path] | None = None,
    encoding: str | None = None,
    locale: str | None = None,
    totals: Literal["stop", "skip", "keep"] = "stop",
    script: bool = False,
    schema: str | Path | Mapping[str, Any] | type[Schema] | None = None,
    check: str | Sequence[str] | None = None,
    run: str | None = None,
    tool: Callable[[str], object] | None = None,
    judge: bool = False,
    fail_rate: float = 0.0,
    **options: Unpack[RunOptions],
) -> Outcome[Schema]:
    """Executes a task and verifies the result, until one passes or the attempts run out.

    `input` is the data itself, or Paths to files and folders. With `script`, the details have a
    script that repeats the query on such files. `check` and `run` are shell commands; `tool` is a
    function of the task, in place of `run`. With a `schema`, the result is JSON whose values are
    in the input, and the Outcome's `data` is its value: an instance, for a pydantic model.

    A wrong argument raises AgentError; any other ending is in the Outcome's `status`.
    """
    from pydantic import BaseModel

    from agent.data.files import read_text
    from agent.machines.retry.options import RetryOptions

    call = Call(options)
    paths, text = ([], input) if isinstance(input, str) else ([*map(Path, as_list(input))], None)
    fields: dict[str, Any] = {"input": task, "data": text, "judge": bool(judge)}
    fields["fail_rate"] = fail_rate
    fields |= {"encoding": encoding, "locale": locale, "totals": totals, "script": bool(script)}
    validate: Callable[[str], Any] | None = None
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        # Cached, so that `data` is the very instance that passed.
        validate, schema = cache(schema.model_validate_json), schema.model_json_schema()
    fields["schema"] = read_text(schema) if isinstance(schema, Path) else schema
    local = LocalOptions().having(
        RetryOptions,
        run=run,
        check=as_list(check),
        tool=call.tool(tool),
        data=paths,
        validate=validate,
    )
    outcome = call.perform("retry", fields, local)
    if validate and outcome.result is not None and "data" in outcome.details:
        return with_data(outcome, validate(outcome.result))
    return outcome


@showing_options
def select(
    page: str | bytes | Path,
    *,
    want: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    fields: Mapping[str, str] | None = None,
    using: str | Path | Mapping[str, Any] | None = None,
    agent: bool = False,
    format: Literal["jsonl", "csv"] = "jsonl",
    **options: Unpack[RunOptions],
) -> Outcome:
    """Finds a CSS selector from example texts, or every record of a page from one of them.

    `page` is the HTML itself, or a Path to it. With `want`, the result is a selector, and the
    details have its `texts`. With `fields`, the values of one record, they have the `records`.
    Both give a `rule`; `using` takes that, or the path of a file that holds it.

    A wrong argument raises AgentError; any other ending is in the Outcome's `status`.
    """
    from agent.data.files import read_bytes, read_text
    from agent.machines.select.page import decoded, is_garbled
    from agent.machines.shared.documents import parse_json

    call, source = Call(options), read_bytes(page) if isinstance(page, Path) else page
    rule = (
        parse_json(read_text(Path(using)), str(using)) if isinstance(using, str | Path) else using
    )
    request = {"input": decoded(source), "want": as_list(want), "not": as_list(exclude)}
    ways = {"agent": bool(agent), "fields": fields or {}, "rule": rule, "format": format}
    steps = {"max_attempts": options.get("max_attempts")}
    found = call.perform("select", request | ways | steps, LocalOptions())
    if isinstance(source, bytes) and not found.exit_code and is_garbled(found, source):
        raise UsageError("the page is not in its charset; decode it, and pass the text")
    return found


@showing_options
def npc(
    text: str = "",
    *,
    event: str | None = None,
    remark: bool = False,
    session: str | None = None,
    world: str | Path | None = None,
    character: str | Path | None = None,
    lore: str | Path | None = None,
    player: str | None = None,
    facts: Mapping[str, object] | None = None,
    actions: Mapping[str, object] | None = None,
    aliases: Mapping[str, str | Sequence[str]] | None = None,
    emotions: Sequence[str] | None = None,
    router: Literal["classifier", "llm"] = "classifier",
    **options: Unpack[RunOptions],
) -> Outcome:
    """One turn with a game character: a reply to talk, or the `actions` of an order in the details.

    `world`, `character` and `lore` are paths. `facts`, `actions` and `emotions` replace the
    world's for this turn, and `aliases` adds to them. Without a `session`, nothing is remembered.
    An `event` is what happened. With no text, it gets a reply only if you ask for a `remark`.

    A wrong argument raises AgentError; any other ending is in the Outcome's `status`.
    """
    from agent.api.characters import character_options
    from agent.machines.npc.options import NpcOptions

    call = Call(options)
    if router not in ("classifier", "llm"):
        raise UsageError(f"the router {router!r} is unknown; use classifier or llm")
    local = character_options(world, character, lore, router)
    local = local.having(NpcOptions, streams=options.get("on_event") is not None)
    said = {"text": text, "event": event, "remark": remark, "session": session, "player": player}
    now = {"facts": facts, "actions": actions, "aliases": aliases, "emotions": emotions}
    turn = call.perform("npc", said | now, local)
    # The summary of an order that is not carried out would read as if it were.
    reply = turn.details.get("reply")
    return replace(turn, result=reply) if reply and not turn.details["actions"] else turn


def save_session(session: str) -> dict[str, Any]:
    """What every character remembers of a session, as JSON data to keep with a saved game."""
    from agent.runtime.saves import fetch_save

    return fetch_save(session)


def load_session(session: str, save: Mapping[str, Any]) -> None:
    """Replaces the session with a save, so that all that came after it is forgotten.

    A save with a fault raises AgentError, and changes nothing.
    """
    from agent.runtime.saves import put_back

    put_back(session, save, "the save")


agenerate_script = async_form(generate_script)
aretry = async_form(retry)
aselect = async_form(select)
anpc = async_form(npc)
asave_session = async_form(save_session)
aload_session = async_form(load_session)
