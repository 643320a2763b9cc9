"""`agentsm resume`."""

import json
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Annotated

import typer

from agent.cli import inputs, options
from agent.cli.run_command import Command, say_cost
from agent.cli.spreadsheets import spreadsheet_of_one
from agent.core.errors import UsageError
from agent.core.text import one_line
from agent.machines.workflow.options import Answer, WorkflowOptions


@options.shared(
    "output model base_url max timeout max_tokens best_effort no_sandbox",
    options.RESULT,
    first="max approve deny say reason by output json quiet",
    max="A new, higher limit on its attempts.",
)
def resume(
    flags: options.Flags,
    run_id: Annotated[
        str | None,
        typer.Argument(
            metavar="[ID]", help="A run's, or a question's. Default: the newest unfinished run."
        ),
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Repeat an interrupted command or function.")
    ] = False,
    approve: Annotated[
        bool, typer.Option("--approve", help="Make the call that a workflow waits with.")
    ] = False,
    deny: Annotated[
        str | None, typer.Option(metavar="REASON", help="Refuse that call, and tell the model why.")
    ] = None,
    say: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Reply to a workflow's question.")
    ] = None,
    happened: Annotated[
        str | None,
        typer.Option(metavar="RESULT", help="A @once call that broke off did take effect."),
    ] = None,
    state: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --happened: where that call leads.")
    ] = None,
    data: Annotated[
        str | None, typer.Option(metavar="JSON", help="With --happened: the fields that it sets.")
    ] = None,
    not_happened: Annotated[
        bool, typer.Option("--not-happened", help="That call had no effect.")
    ] = False,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for the record.")] = "",
    by: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who answers. Default: your login.")
    ] = None,
    file: Annotated[
        str | None, typer.Option("--file", metavar="FILE", help="Where the workflow's file is now.")
    ] = None,
) -> None:
    """Go on with a run that stopped or waits, without paying again for what it had done.

    agentsm resume
    agentsm resume 3f9c --max 10
    """
    command = Command(flags)
    with command.running(say_cost, "a check, and start a new run"), ExitStack() as stack:
        from agent.machines.registry import load_machine
        from agent.machines.workflow.answering import settle
        from agent.runtime.answers import claim
        from agent.runtime.resuming import (
            checked_again,
            run_to_resume,
            stored_request,
            with_consent,
        )
        from agent.runtime.settings import settings_to_resume
        from agent.store.inbox import ENDED, StoredInbox
        from agent.store.masking import shown
        from agent.store.record import Record

        given, answer = flags.settings, _answer(approve, deny, say, happened, not_happened)
        answer = _with_particulars(answer, reason, by, state, data)
        if answer and not run_id:
            flag = answer.kind.replace("_", "-")
            raise UsageError(f"--{flag} needs to know which question; name its id")
        record = Record(run_to_resume(run_id, given.max is not None))
        stack.callback(record.release)
        if answer and run_id and not record.run_id.lower().startswith(run_id.lower()):
            answer = answer._replace(question=f"{record.run_id}.{run_id.rpartition('.')[2]}")
        record.read()
        is_a_case = record.previous and record.previous.workflow
        # Callers choose these ids, so the start of one may well be a slip for another.
        if answer and is_a_case and answer.question != run_id:
            raise UsageError(
                "a case is answered by its question's whole id; see `agentsm runs list --waiting`"
            )
        claim(record, answer)
        if not (previous := record.previous):
            raise UsageError(f"run {record.run_id} has been pruned; start it again")
        machine = load_machine(previous.machine)
        if (answer or file) and machine.name != "run":
            raise UsageError(
                f"run {record.run_id} is no workflow; resume it with no answer or --file"
            )
        if answer and previous.status in ENDED:
            # It refuses the answer, and names who gave one.
            settle(answer, shown(previous.outcome.details), StoredInbox(record.run_id))
        local = replace(command.local, ask_consent=partial(_ask_consent, yes))
        local = local.having(WorkflowOptions, answer=answer, file=file)
        if machine.name == "retry":
            document = next(iter(previous.request.get("input_hashes", ())), None)
            schema = previous.request.get("schema")
            command.as_file = spreadsheet_of_one(flags.output_file, schema, document)
        if previous.status == "success":
            command.display.say(f"run {record.run_id} was already accepted")
            command.outcome = checked_again(previous, local, given.timeout)
            command.is_script = machine.writes_a_script
            return
        previous = previous.restored()
        request = stored_request(previous, given.max)
        command.local = local = with_consent(previous, local)
        defaults = machine.defaults(given, local)
        command.settings = settings_to_resume(previous.settings, given, defaults)
        command.display.say(f"resuming {machine.name} run {record.run_id}")
        command.perform(machine.name, request, record)


def _answer(
    approve: bool, deny: str | None, say: str | None, happened: str | None, not_happened: bool
) -> Answer | None:
    given = [Answer("approve")] if approve else []
    given += [] if deny is None else [Answer("deny", deny)]
    given += [] if say is None else [Answer("say", say)]
    given += [] if happened is None else [Answer("happened", result=happened)]
    given += [Answer("not_happened")] if not_happened else []
    if len(given) > 1:
        first, second = (each.kind.replace("_", "-") for each in given[:2])
        raise UsageError(f"--{first} and --{second} each answer the run; pass one of them")
    return next(iter(given), None)


def _with_particulars(
    answer: Answer | None, reason: str, by: str | None, state: str | None, data: str | None
) -> Answer | None:
    if (state or data) and not (answer and answer.kind == "happened"):
        raise UsageError("--state and --data tell what a call did; add --happened RESULT")
    if answer is None:
        if reason or by:
            raise UsageError("--reason and --by go with an answer; add one, such as --approve")
        return None
    if reason and answer.text:
        raise UsageError(f"--{answer.kind} has its own text; drop --reason")
    try:
        fields = json.loads(data or "{}")
    except ValueError:
        fields = None
    if not isinstance(fields, dict):
        raise UsageError('--data is no JSON object; write it as in \'{"receipt": "r-7"}\'')
    return answer._replace(text=answer.text or reason, by=by, state=state, data=fields)


def _ask_consent(given: bool, what: str) -> None:
    if given:
        return
    answer = inputs.ask_line(f"{what}.\nGo on? [y/N] ") if inputs.on_terminal() else "no"
    if answer.strip().lower() not in ("y", "yes"):
        raise UsageError(f"{one_line(what, 1000)}; add --yes to go on")
