"""Takes a machine's run from the command line to stdout, stderr and an exit code."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from agent.cli import inputs, output
from agent.cli.display import Display
from agent.cli.flags import given_settings
from agent.core.errors import AgentError, UsageError, unexpected
from agent.core.events import Emit, Event, discard, event
from agent.core.evidence import meets
from agent.core.keys import safe_to_show
from agent.core.outcome import UNFINISHED, Outcome, outcome_from

if TYPE_CHECKING:
    from agent.runs.runner import Run


@dataclass(frozen=True)
class Machine:
    start: Callable[["Run", Display], Outcome]
    summarise: Callable[[Display, Outcome], None]
    how_to_check: str = ""
    executable: Callable[[], bool] = bool
    listen: Emit = discard
    defaults: Callable[[], dict[str, Any]] = dict  # settings that only a flag overrules
    attempt_name: str = "attempt"


def run_machine(flags: dict[str, Any], machine: Machine) -> None:
    """`flags` holds the values of the options in options.py."""
    display = Display(quiet=flags["quiet"], debug=flags["debug"])
    destination = None if flags.get("output") in (None, "-") else Path(flags["output"])
    runs: list[Run] = []
    outcome = _outcome(flags, machine, display, destination, runs.append)
    if flags.get("best_effort") and outcome.result is None:
        outcome = replace(outcome, result=outcome.candidate)

    saved = False
    if destination and outcome.status == "success":
        try:
            output.write_result(destination, outcome.result or "", executable=machine.executable())
            saved = True
        except OSError as error:
            cause = f"cannot write {destination}: {error.strerror}; the result is on stdout"
            outcome = replace(outcome, status=UsageError.status, error=cause)

    if flags["events"]:
        output.print_json(event("final", **outcome.to_dict()))
    elif flags["json"]:
        output.print_json(outcome.to_dict())
    elif outcome.result is not None and not saved:
        output.print_result(outcome.result)

    if outcome.attempts:
        machine.summarise(display, outcome)
    if saved:
        display.say(f"wrote {destination}")
    if runs and runs[0].can_be_resumed and outcome.run_id:
        _say_how_to_go_on(display, outcome)
    _say_how_sure(display, outcome, machine)
    raise typer.Exit(outcome.exit_code)


def _outcome(
    flags: dict[str, Any],
    machine: Machine,
    display: Display,
    destination: Path | None,
    on_run: Callable[["Run"], None],
) -> Outcome:
    ending: Event = {}

    def listen(happened: Event) -> None:
        if happened["type"] == "final":
            ending.update(happened)  # printed once the result is delivered, which may fail
        elif flags["events"]:
            output.print_json(happened)
        display(happened)
        machine.listen(happened)

    def ask_key(variable: str) -> str:
        display.close()
        return inputs.ask_key(variable)

    try:
        if flags["json"] and flags["events"]:
            raise UsageError("--json and --events both use stdout; pass one of them")
        if destination:
            output.check_destination(destination)

        from agent.runs.runner import start_run

        run = start_run(
            emit=listen,
            no_sandbox=flags.get("no_sandbox", False),
            ask_key=ask_key,
            **{"model": None} | machine.defaults() | given_settings(flags),
        )
        on_run(run)
        return machine.start(run, display)
    except typer.Exit:
        raise
    except (Exception, KeyboardInterrupt) as error:
        if flags["debug"]:
            display.say(safe_to_show(traceback.format_exc()), always=True)
        return _outcome_of(error, ending)
    finally:
        display.close()


def _outcome_of(error: BaseException, ending: Event) -> Outcome:
    if ending:
        return outcome_from(ending)
    if isinstance(error, KeyboardInterrupt):
        return Outcome(status="interrupted", error="interrupted")
    if isinstance(error, AgentError):
        return Outcome(status=error.status, error=str(error))
    return Outcome(status="error", error=f"{unexpected(error)}; --debug shows where")


def cost_of(outcome: Outcome) -> str:
    return f"{outcome.usage.total_tokens:,} tokens · {outcome.usage.seconds:.0f} s"


def say_cost(display: Display, outcome: Outcome) -> None:
    verdict = "not accepted" if outcome.exit_code else "accepted"
    display.say(
        f"{verdict}{f' (evidence: {outcome.evidence})' if outcome.evidence else ''}"
        f" · attempt {outcome.attempts} of {outcome.max_attempts}"
        f" · {cost_of(outcome)}",
        "red" if outcome.exit_code else "green",
    )


def _say_how_to_go_on(display: Display, outcome: Outcome) -> None:
    """Only where some work is there to save."""
    resume = f"agentsm resume {outcome.run_id}"
    if outcome.status == "max_attempts":
        why = f"agentsm runs show {outcome.run_id}"
        display.say(f"why: {why}\nmore: {resume} --max {outcome.attempts + 5}", "dim")
    elif outcome.status in UNFINISHED and (outcome.attempts or outcome.usage.model_calls):
        display.say(f"to go on: {resume}", "dim")


def _say_how_sure(display: Display, outcome: Outcome, machine: Machine) -> None:
    if outcome.status == "max_attempts":
        tries = f"{outcome.attempts} {machine.attempt_name}{'s' * (outcome.attempts != 1)}"
        output.print_error(f"not verified in {tries}: {outcome.error}")
    elif outcome.status != "success":
        output.print_error(str(outcome.error))
    elif outcome.evidence and not meets(outcome.evidence, "examples"):
        basis = {
            "agreement": "independent candidates agreed",
            "judged": "a model approved it",
            "reviewed": "a model read it, and it never ran cleanly",
        }[outcome.evidence]
        display.warn(f"unconfirmed: {basis}. To check it, add {machine.how_to_check}")
