"""`agentsm retry`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from agent.cli import inputs, options
from agent.cli.delivery import Machine, cost_of, run_machine
from agent.cli.display import Display
from agent.core.outcome import Outcome
from agent.core.text import clip

if TYPE_CHECKING:
    from agent.runs.runner import Run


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


def retry(
    context: typer.Context,
    task: Annotated[
        str | None, typer.Argument(help="Arithmetic, a word problem or any task. - reads stdin.")
    ] = None,
    input: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Data for the task. - reads stdin.")
    ] = None,
    check: options.Check = None,
    run: options.RunCommand = None,
    judge: Annotated[
        bool, typer.Option("--judge", help="Ask the model for a verdict, even on arithmetic.")
    ] = False,
    fail_rate: Annotated[
        float, typer.Option(metavar="SHARE", help="Make this share of attempts fail, as a demo.")
    ] = 0.0,
    output: options.Output = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    judge_model: options.JudgeModel = None,
    profile: options.Profile = None,
    require: options.Require = None,
    max: options.Max = None,
    timeout: options.Timeout = None,
    max_tokens: options.MaxTokens = None,
    seed: options.Seed = None,
    prompts: options.Prompts = None,
    best_effort: options.BestEffort = False,
    no_sandbox: options.NoSandbox = False,
    no_log: options.NoLog = False,
    json: options.Json = False,
    events: options.Events = False,
    quiet: options.Quiet = False,
    debug: options.Debug = False,
) -> None:
    """Execute, verify and correct, until success or the last attempt."""

    def start(started: "Run", _: Display) -> Outcome:
        from agent.runs.machines import run_retry

        path = inputs.only_one(input, "--input", "join the files, as in cat a b | … --input -")
        command = inputs.run_command(run)
        inputs.one_reader_of_stdin(task, path)
        text = inputs.main_text(task, "What is the task?", "2+2")
        return run_retry(
            started,
            text,
            command=command,
            checks=check or (),
            data=inputs.read_data(path) if path else None,
            judge=judge,
            fail_rate=fail_rate,
        )

    def summarise(display: Display, outcome: Outcome) -> None:
        _show_final_state(display, outcome)
        if outcome.model:
            display.say(cost_of(outcome), "dim")
        by_model = outcome.model and outcome.evidence != "computed" and not run
        if by_model and task not in (None, "-") and not input and inputs.stdin_holds_data():
            display.warn("stdin was not read. To hand it to the task, add --input -")

    run_machine(context.params, Machine(start, summarise, how_to_check="--check CMD"))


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
