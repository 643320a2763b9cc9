"""`agentsm retry`."""

import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperOption

from agent.cli import inputs, options
from agent.cli.run_command import Command, say_cost
from agent.cli.spreadsheets import spreadsheet_of, spreadsheet_of_one
from agent.cli.ui.display import Display
from agent.cli.ui.sources import show_sources
from agent.core.errors import UsageError
from agent.core.outcome import Outcome
from agent.core.text import clip
from agent.machines.retry.options import RetryOptions


class SignedTaskCommand(TyperCommand):
    """Takes `-3+5` for the task. A mistyped option is still an error."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        take_values = {
            name
            for param in self.params
            if isinstance(param, TyperOption) and not param.is_flag
            for name in param.opts
        }
        for position, arg in enumerate(args if "--" not in args else []):
            is_value = position and args[position - 1] in take_values
            if re.match(r"-+[\d.( ]", arg) and not is_value:
                args = [*args[:position], *args[position + 1 :], "--", arg]
                break
        return super().parse_args(ctx, args)


@options.shared(
    "check output jobs best_effort",
    options.READING,
    options.RUN,
    options.CHECKED,
    options.RESULT,
    first="input schema check save output model max json quiet",
    output="Write an accepted result here; with --schema or --each, .csv and .xlsx get rows.",
)
def retry(
    flags: options.Flags,
    task: Annotated[
        str | None, typer.Argument(help="Arithmetic, a word problem or any task. - reads stdin.")
    ] = None,
    input: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Data: a file or a folder; - is stdin. Repeatable."),
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="FILE.py", help="Keep the query as a script.", readable=False),
    ] = None,
    schema: Annotated[
        list[str] | None,
        typer.Option(
            "--schema",
            metavar="SCHEMA",
            help="Extract JSON: a JSON Schema file, or 'order int, customer, mood: happy|angry'.",
        ),
    ] = None,
    each: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Do it for each file of a folder or glob. Repeatable."),
    ] = None,
    run: options.RunCommand = None,
    judge: Annotated[
        bool, typer.Option("--judge", help="Ask the model for a verdict, even on arithmetic.")
    ] = False,
    fail_rate: Annotated[
        float, typer.Option(metavar="SHARE", help="Make this share of attempts fail, as a demo.")
    ] = 0.0,
) -> None:
    """Answer a question or do a task, and try again until the result passes its check.

    agentsm retry "What is the total amount?" --input orders.csv
    agentsm retry "Read it" --each bills --schema 'total float' -o bills.xlsx
    """

    has_unread_stdin = task not in (None, "-") and not input and inputs.stdin_holds_data()

    def summarise(display: Display, outcome: Outcome) -> None:
        if flags.debug:
            _show_final_state(display, outcome)
        if not (flags.quiet or flags.json or flags.events):
            show_sources(outcome)
        if outcome.model:
            say_cost(display, outcome)
        by_model = outcome.model and outcome.evidence != "computed" and not run
        if by_model and has_unread_stdin and outcome.status == "success":
            display.warn("stdin was not read. To hand it to the task, add --input -")

    def fields() -> dict[str, Any]:
        given = inputs.only_one(schema, "--schema", "name all the fields in one")
        return {
            "schema": given and _read_schema(given),
            "input": inputs.main_text(task, "What is the task?", "2+2"),
            "judge": judge,
            "fail_rate": fail_rate,
            **flags.reading,
        }

    if each:
        if input or save or flags.events or flags.best_effort:
            raise UsageError("--each takes no --input, --save, --events or --best-effort; drop it")
        local = flags.local.having(RetryOptions, run=inputs.run_command(run))
        _run_for_each(replace(flags, local=local), each, fields())
    command = Command(flags)
    with command.running(summarise, how_to_check="--check CMD"):
        from agent.core.validation import validated
        from agent.machines.retry.machine import RetryRequest

        if flags.jobs:
            raise UsageError("--jobs is for several files; add --each FOLDER, or drop it")
        inputs.one_reader_of_stdin(task, *(input or ()))
        data = [inputs.stdin() if path == Path("-") else path for path in input or ()]
        command.local = command.local.having(
            RetryOptions, run=inputs.run_command(run), data=data, has_unread_stdin=has_unread_stdin
        )
        if save:
            command.save_script_to(save)
        request = validated(RetryRequest, fields() | {"script": bool(save)}, "the options")
        name = "stdin" if input == [Path("-")] else str(input[0]) if input else None
        command.as_file = spreadsheet_of_one(flags.output_file, request.json_schema, name)
        command.perform("retry", request)


def _read_schema(given: str) -> Any:
    from agent.machines.shared.documents import parse_json

    is_a_name = re.fullmatch(r"[^\s,:|{]*/[^,:|]*|[^,:|{]*\.json", given)
    if not is_a_name and not (len(given) < 200 and "." in given and Path(given).is_file()):
        return given
    text = inputs.read_source(Path(given))
    return parse_json(text, given) if text.lstrip().startswith("{") else text


def _run_for_each(flags: options.Flags, patterns: list[str], fields: dict[str, Any]) -> NoReturn:
    from agent.batch.files import files_matching, lines_for_files, with_each_mail
    from agent.batch.local import setup_digest
    from agent.cli.run_batch import run_batch
    from agent.machines.shared.arguments import check_text
    from agent.runtime.settings import load_settings

    check_text(fields["input"], "task")
    as_spreadsheet = spreadsheet_of(flags.output_file, fields["schema"])
    settings, files = load_settings(flags.settings), files_matching(patterns, flags.output_file)
    with ExitStack() as stack:
        if fields["schema"] is not None:
            files = [*with_each_mail(files, stack)]
        setup = setup_digest(settings, flags.local)
        lines = lines_for_files(files, setup, fields | {"machine": "retry"})
        flags = replace(flags, settings=settings)
        run_batch(flags, lines, len(files), as_spreadsheet=as_spreadsheet)


def _show_final_state(display: Display, outcome: Outcome) -> None:
    result = outcome.candidate if outcome.result is None else outcome.result
    display.say("--- Final State ---", "bold")
    display.say(
        f"result: {clip(str(result), 500)}\n"
        f"attempts: {outcome.attempts}\n"
        f"status: {outcome.status}\n"
        f"error: {outcome.error}\n"
        f"max_attempts: {outcome.max_attempts}"
    )
