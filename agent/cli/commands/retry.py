"""`agentsm retry`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from agent.cli import inputs, options
from agent.cli.run_command import Command, cost_of
from agent.cli.ui.display import Display
from agent.core.outcome import Outcome
from agent.core.text import clip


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


@options.shared("check output best_effort", options.RUN, options.CHECKED, options.RESULT)
def retry(
    flags: options.Flags,
    task: Annotated[
        str | None, typer.Argument(help="Arithmetic, a word problem or any task. - reads stdin.")
    ] = None,
    input: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Data for the task. - reads stdin.")
    ] = None,
    run: options.RunCommand = None,
    judge: Annotated[
        bool, typer.Option("--judge", help="Ask the model for a verdict, even on arithmetic.")
    ] = False,
    fail_rate: Annotated[
        float, typer.Option(metavar="SHARE", help="Make this share of attempts fail, as a demo.")
    ] = 0.0,
) -> None:
    """Execute, verify and correct, until success or the last attempt."""

    def summarise(display: Display, outcome: Outcome) -> None:
        _show_final_state(display, outcome)
        if outcome.model:
            display.say(cost_of(outcome), "dim")
        by_model = outcome.model and outcome.evidence != "computed" and not run
        if by_model and task not in (None, "-") and not input and inputs.stdin_holds_data():
            display.warn("stdin was not read. To hand it to the task, add --input -")

    command = Command(flags)
    with command.running(summarise, how_to_check="--check CMD"):
        from agent.machines.retry.machine import RetryRequest

        path = inputs.only_one(input, "--input", "join the files, as in cat a b | … --input -")
        data = inputs.stdin() if path == Path("-") else path
        command.local = replace(command.local, run=inputs.run_command(run), data=data)
        inputs.one_reader_of_stdin(task, path)
        text = inputs.main_text(task, "What is the task?", "2+2")
        command.perform("retry", RetryRequest(input=text, judge=judge, fail_rate=fail_rate))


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
