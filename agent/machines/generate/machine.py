"""The generate machine: its request, and what a run of it is given."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from agent.core.errors import UsageError
from agent.core.local_options import LocalOptions
from agent.core.machine import Machine, Run, main_text
from agent.core.outcome import Evidence, Outcome
from agent.data.reading import Reading
from agent.data.secrets import searching
from agent.machines.generate.state import GenerateContext
from agent.machines.shared.arguments import check_text
from agent.machines.shared.scripts.options import ScriptOptions
from agent.machines.shared.scripts.request import CheckedRequest, prepare_checks

if TYPE_CHECKING:
    from agent.core.graph import MachineGraph


class GenerateRequest(Reading, CheckedRequest):
    max_bytes = 16 << 20

    input: str = main_text("requirements", "What the script must do.")
    start: str | None = Field(default=None, description="A script to repair or change.")
    keep_behaviour: bool = False
    require: Evidence | None = None


class Generate(Machine[GenerateRequest]):
    """Writes a Python script, and runs it in the sandbox before accepting it."""

    name = "generate"
    Input = GenerateRequest
    writes_a_script = True

    def graph(self) -> "MachineGraph":
        from agent.machines.generate.graph import build_graph

        return build_graph()

    def context(self, request: GenerateRequest, local: LocalOptions, run: Run) -> GenerateContext:
        return run.context(GenerateContext)

    def restore(self, stored: Mapping[str, Any], local: LocalOptions) -> LocalOptions:
        noted = {
            key: stored[key] for key in ("script_check", "packages", "network") if key in stored
        }
        return local.having(ScriptOptions, inputs=[*map(Path, stored.get("inputs", ()))], **noted)

    def run(self, request: GenerateRequest, local: LocalOptions, run: Run) -> Outcome:
        check_text(request.input, "requirements")
        if (start := request.start) is not None:
            check_text(start, "script in --from")
            start = start.replace("\r\n", "\n").replace("\r", "\n").rstrip() + "\n"
        elif request.keep_behaviour:
            raise UsageError("--keep-behaviour needs a script to compare with; add --from")
        given = prepare_checks(request, start or "", local.of(ScriptOptions), run)
        context = run.context(
            GenerateContext,
            checks=given.others,
            reading=request,
            asks_of_rules=local.ask is not None,
        )
        context = replace(
            context, asks=context.asks and not local.of(ScriptOptions).asks_only_of_rules
        )
        if given.spec.hashes:
            context = searching(context)
        if context.require == "grounded":  # no script is, so only the level above will do
            context = replace(context, require="examples")
        if context.require == "computed":
            raise UsageError("only arithmetic is `computed`; for a script, use --require examples")
        if context.require == "examples" and not (given.examples or given.others):
            raise UsageError("--require examples needs a check; add --example, --test or --check")
        inputs = {
            "requirements": request.input.strip(),
            "examples": given.examples,
            "test": given.test,
            "start": start,
            "has_crlf": _has_crlf(request.start or ""),
            "keep_behaviour": request.keep_behaviour,
        }
        spec = replace(given.spec, title=request.input, keeps="checkpoints")
        try:
            return run.execute(spec, self.graph, inputs, context)
        finally:
            for job in filter(None, context.table_jobs.values()):
                job.database.close()


def _has_crlf(script: str) -> bool:
    """On most of its lines, since a `#!` line may not."""
    return 2 * script.count("\r\n") >= script.count("\n") > 0
