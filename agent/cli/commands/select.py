"""`agentsm select`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from agent.cli import inputs, options
from agent.cli.run_command import Command, cost_of, counted
from agent.cli.ui import output
from agent.cli.ui.display import Display
from agent.core.budget import Budget
from agent.core.errors import BudgetError, UsageError
from agent.core.outcome import Outcome
from agent.core.text import one_line
from agent.data.destinations import refuse_destination


@options.shared(
    "output best_effort",
    options.RUN,
    options.RESULT,
    first="want exclude extract field form save using output json",
    max="The model's most steps. Default: 15.",
)
def select(
    flags: options.Flags,
    pages: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PAGE]...", help="HTML files. - reads one from stdin."),
    ] = None,
    want: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="The text of an element to match. Give two or more."),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option("--not", metavar="TEXT", help="The text of one to leave out. Repeatable."),
    ] = None,
    extract: Annotated[
        bool, typer.Option("--extract", help="Print the matched texts, one to a line.")
    ] = False,
    agent: Annotated[
        bool, typer.Option("--agent", help="Let the model find the selector, and not code.")
    ] = False,
    field: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=TEXT", help="A value of one example record. Repeatable."),
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the rule here.", readable=False)
    ] = None,
    using: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Apply a rule that was saved.")
    ] = None,
    form: Annotated[
        Literal["jsonl", "csv"] | None,
        typer.Option("--format", help="How records are printed. Default: jsonl."),
    ] = None,
) -> None:
    """Find a CSS selector, or every record of a page, from examples.

    agentsm select shop.html --want Rope --want "Brass bell" --extract
    agentsm select shop.html --field name=Rope --field price=4.50 --format csv
    """
    with (command := Command(flags)).running(_summarise, attempt_name="step"):
        if not pages and inputs.on_terminal():
            raise UsageError("no page given; pass an HTML file, or pipe one in")
        pages, rule = pages or ["-"], inputs.only_one(using, "--using", "run each rule by itself")
        if any(page.startswith(("http://", "https://")) for page in pages):
            raise UsageError("select reads a file and not a URL; use `curl -sL URL | agentsm …`")
        if not (field or rule) and (form or len(pages) > 1):
            raise UsageError("--format and several pages are for records; use --field or --using")
        if extract and (field or rule):
            raise UsageError("--extract is for --want, and records hold their texts; drop it")
        inputs.one_reader_of_stdin("", rule, *map(Path, pages))
        if save:
            output.check_second_destination(save, "--save", flags.output)
        for page in pages:  # they are read one at a time
            refuse_destination(Path(page), page)
        request = {"want": want or [], "not": exclude or [], "agent": agent}
        request |= {"fields": _example_record(field or []), "rule": rule and _read_rule(rule)}
        _select_in(command, pages, request | {"max_attempts": flags.settings.max}, form or "jsonl")
        if (found := command.outcome).status == "success":
            if extract:
                texts = "".join(f"{text}\n" for text in found.details["texts"])
                command.outcome = replace(found, result=texts)
            if save:
                command.display.say(_save(save, found.details["rule"]))


def _select_in(command: Command, pages: list[str], fields: dict[str, Any], form: str) -> None:
    """Each page is a run. The first gives the rule, and the outcome holds the records of all."""
    from agent.machines.select.machine import SelectRequest
    from agent.machines.select.page import decoded, is_garbled
    from agent.machines.select.rules import written
    from agent.runtime.settings import load_settings

    settings = load_settings(command.settings)
    budget = Budget(settings.timeout) if settings.timeout and len(pages) > 1 else None
    passed: list[Outcome] = []
    faults: list[str] = []
    for page in pages:
        command.outcome = Outcome(status="error")
        html = decoded(raw := inputs.read_source_bytes(Path(page)))
        if budget:  # --timeout is for all the pages together
            command.settings = replace(command.flags.settings, timeout=budget.seconds_left())
        command.display.subject = f"{page}: " if len(pages) > 1 else ""
        command.perform(
            "select", SelectRequest.model_validate(fields | {"input": html, "format": form})
        )
        if budget and command.outcome.status == BudgetError.status:
            error = f"timed out after {settings.timeout:g} s, at {page}; raise --timeout"
            command.outcome = replace(command.outcome, error=error)
            return
        if not command.outcome.exit_code and is_garbled(command.outcome, raw):
            raise UsageError(f"{page} is not in its charset; name the right one in <meta charset>")
        if len(pages) == 1 or (
            command.outcome.exit_code
            and not (fields["rule"] and command.outcome.status == "failed")
        ):
            return
        if command.outcome.exit_code:
            faults.append(f"{page}: {command.outcome.error}")
        else:
            passed.append(command.outcome)
            fields = {"rule": command.outcome.details["rule"]}
    records = [record for each in passed for record in each.details["records"]]
    whole, text = passed[0] if passed else command.outcome, written(records, form)
    whole = replace(whole, result=text, details=whole.details | {"records": records})
    if faults:
        for fault in faults[:-1]:
            output.print_error(fault)
        details: dict[str, Any] = {"selector": None, "texts": []}
        whole = replace(whole, status="failed", result=None, evidence=None, details=details)
        whole = replace(whole, candidate=text, error=faults[-1])
    command.outcome = whole


def _example_record(given: list[str]) -> dict[str, str]:
    record: dict[str, str] = {}
    for name, equals, text in (each.partition("=") for each in given):
        if not (equals and (name := name.strip())):
            raise UsageError(
                f"--field {one_line(name, 60)!r} needs a name and a text; write NAME=TEXT"
            )
        if name in record:
            raise UsageError(f"--field {name} is given twice; give the values of one record")
        record[name] = text
    return record


def _read_rule(path: Path) -> object:
    from agent.core.validation import validated
    from agent.machines.select.rules import Rule
    from agent.machines.shared.documents import parse_json

    return validated(Rule, parse_json(inputs.read_source(path), str(path)), str(path))


def _save(path: Path, rule: object) -> str:
    text = json.dumps(rule, indent=2, ensure_ascii=False)
    try:
        return output.write_result(path, text, executable=False)
    except OSError as error:
        raise UsageError(f"{output.cannot_write(path, error)}; choose another --save") from None


def _summarise(display: Display, outcome: Outcome) -> None:
    if records := outcome.details.get("records"):
        gaps = {name: sum(each[name] is None for each in records) for name in records[0]}
        lacking = "".join(f"; {count:,} without {name}" for name, count in gaps.items() if count)
        display.say(f"{counted(len(records), 'record')}{lacking}", "green")
    if texts := outcome.details["texts"]:
        last = f", to {one_line(texts[-1], 40)!r}" if len(texts) > 1 else ""
        display.say(f"{len(texts):,} matched, from {one_line(texts[0], 40)!r}{last}", "green")
    if outcome.model:
        display.say(
            f"step {outcome.attempts} of {outcome.max_attempts} · {cost_of(outcome)}", "dim"
        )
