"""The retry machine: its request, and what a run of it is given."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from agent.core.checks import Check
from agent.core.errors import UsageError
from agent.core.local_options import LocalOptions
from agent.core.machine import Machine, MachineInput, Run, RunSpec, main_text
from agent.core.outcome import Evidence, Outcome
from agent.core.protocols import SandboxResources
from agent.core.text import words_of
from agent.data.folders import sources_of
from agent.data.reading import Reading
from agent.data.secrets import SEARCHED, searching, secrets_in, secrets_in_tables
from agent.data.sources import Source, from_store, source_of_text, sources_of_files, to_store
from agent.machines.retry.methods.expressions import expression_in
from agent.machines.retry.options import RetryOptions
from agent.machines.retry.state import RetryContext
from agent.machines.retry.unreliable import check_fail_rate
from agent.machines.shared.arguments import as_list, check_commands, check_text

if TYPE_CHECKING:
    from agent.checks.grounding import Grounded
    from agent.checks.schema import FitsSchema
    from agent.core.graph import MachineGraph
    from agent.data.tables.database import Database

_SHOWN_CHARACTERS = 2400


class RetryRequest(Reading, MachineInput):
    max_bytes = 16 << 20

    input: str = main_text("task", "The task.")
    data: str | None = Field(default=None, description="Data for the task.")
    json_schema: str | dict[str, Any] | None = Field(
        default=None,
        alias="schema",
        description="Extract JSON from `data`: a JSON Schema, or 'order int, mood: happy|angry'.",
    )
    script: bool = Field(default=False, description="Also write a script that repeats the query.")
    judge: bool = False
    fail_rate: SkipJsonSchema[float] = 0.0  # for the demo, so no client is offered it
    require: Evidence | None = None


class Retry(Machine[RetryRequest]):
    """Does a task and verifies the result: arithmetic, a question on data, or JSON from text."""

    name = "retry"
    Input = RetryRequest

    def graph(self) -> "MachineGraph":
        from agent.machines.retry.graph import build_graph

        return build_graph()

    def context(self, request: RetryRequest, local: LocalOptions, run: Run) -> RetryContext:
        options = local.of(RetryOptions)
        check_fail_rate(request.fail_rate)
        check_commands(options.run, options.check)
        if options.tool and options.run is not None:
            raise UsageError("`tool` and `run` both name the tool; pass one of them")
        sources, function = _sources(request, options, run), options.tool
        source = sources[0] if len(sources) == 1 else None
        if sources and not source and (function or options.run or request.json_schema is not None):
            raise UsageError("--run and --schema take one --input; for several, use --each GLOB")
        tool: Any = (lambda task, _: function(task)) if function else None
        checks: list[Check] = []
        if options.run or options.check:
            from agent.machines.retry.methods.commands import AnswerCommand, run_as_tool

            if options.run:
                tool = partial(run_as_tool, options.run, source or source_of_text(""), run.budget)
            checks = [AnswerCommand(each, run.budget, source) for each in options.check]
        text = database = schema = grounding = None
        if request.json_schema is not None:
            from agent.machines.retry.documents.schemas import check_of_schema

            schema = check_of_schema(request.json_schema, options.validate)
        if schema and source and not tool:
            grounding = _grounding(schema, source, request.locale, run)
            text = grounding.document.text
        elif source and tool:
            with source.open() as file:  # only the judge reads this, and the data may be anything
                text = file.read(SEARCHED).decode(errors="replace").replace("\0", "")
            run.masks.add(secrets_in(text))
            text = text[:_SHOWN_CHARACTERS]
        elif sources:
            database = _tables(sources, request, run)
        if request.script and not database:
            raise UsageError("--save needs a question on tables; for other scripts, use generate")
        if database and request.script:
            from agent.data.tables.script import reader_modules

            run.equip(SandboxResources(lent=reader_modules(database)))
        context = run.context(
            RetryContext,
            tool=tool,
            is_command=bool(options.run),
            checks=checks,
            source=source,
            text=text,
            database=database,
            has_unread_stdin=options.has_unread_stdin,
            wants_script=request.script,
            schema=schema,
            grounding=grounding,
            judge=request.judge,
            fail_rate=request.fail_rate,
            seed=run.settings.seed,
        )
        if not sources:
            return context
        if database:
            run.masks.add(secrets_in_tables(database))
        else:
            run.masks.add(secrets_in(text or (context.data or "")[:SEARCHED]))
        return searching(context)

    def run(self, request: RetryRequest, local: LocalOptions, run: Run) -> Outcome:
        check_text(request.input, "task")
        context = self.context(request, local, run)
        try:
            return self._execute(request, local.of(RetryOptions), run, context)
        finally:
            if context.database:
                context.database.close()

    def _execute(
        self, request: RetryRequest, options: RetryOptions, run: Run, context: RetryContext
    ) -> Outcome:
        is_plain = not (context.source or context.database or context.schema)
        is_arithmetic = is_plain and expression_in(request.input)
        if not is_arithmetic:
            if context.require == "computed":
                raise UsageError("--require computed needs plain arithmetic; require less")
            if context.require == "examples" and not context.checks:
                raise UsageError("--require examples needs a check; add --check")
            if context.require == "grounded" and not (context.grounding or context.checks):
                raise UsageError("--require grounded needs a document; add --schema and --input")
            if context.require == "agreement" and context.tool and not context.checks:
                raise UsageError(
                    "a command's runs are not independent; add --check, or require less"
                )
        sources = (
            context.database.sources if context.database else [*filter(None, [context.source])]
        )
        stored = {
            **(to_store(sources) if sources and (options.data or not request.files) else {}),
            "run": options.run,
            "check": list(options.check) or None,
            "folder": str(Path.cwd()) if options.run or options.check else None,
            "tool": bool(options.tool or options.validate),
        }
        is_free = is_arithmetic and not (context.tool or context.checks or context.judge)
        again = {"execute_task": f"{options.run!r} was stopped, and would run again"}
        keeps: Any = "nothing" if is_free else "checkpoints"
        hashes = {each.name: each.sha256() for each in sources}
        effects = again if options.run else {}
        spec = RunSpec(request.input, keeps, stored, effects, ("data", "files"), hashes)
        return run.execute(spec, self.graph, {"task": request.input}, context)

    def restore(self, stored: Mapping[str, Any], local: LocalOptions) -> LocalOptions:
        return local.having(
            RetryOptions,
            run=stored.get("run"),
            check=as_list(stored.get("check")),
            data=from_store(stored),
        )


def _sources(request: RetryRequest, options: RetryOptions, run: Run) -> list[Source]:
    if options.data:
        return sources_of(options.data, request.encoding, run.emit)
    given = [] if request.data is None else [source_of_text(request.data)]
    return given + sources_of_files(request.files, request.encoding)


def _grounding(fits: "FitsSchema", source: Source, locale: str | None, run: Run) -> "Grounded":
    from agent.checks.grounding import Grounded
    from agent.data.documents.reading import read_document
    from agent.data.documents.values import Values

    document = read_document(source, run.budget.seconds_left)
    return Grounded(fits, document, Values(document.text, locale, run.budget.seconds_left))


def _tables(sources: list[Source], request: RetryRequest, run: Run) -> "Database | None":
    """None for one text that is no table."""
    from agent.data.tables.database import Database, NotATableError

    try:
        return Database([sources], request, words_of(request.input), run.budget.seconds_left)
    except NotATableError:
        if len(sources) > 1:
            raise
    sources[0].for_programs()  # bad text is refused before a model is loaded
    return None
