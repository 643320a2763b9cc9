"""`agentsm run`."""

from typing import Annotated

import typer

from agent.cli import inputs, options
from agent.cli.run_command import Command, cost_of
from agent.cli.ui.display import Display
from agent.core.errors import UsageError
from agent.core.outcome import Outcome
from agent.machines.workflow.options import WorkflowOptions


@options.shared(
    "output",
    options.RUN,
    options.RESULT,
    first="model max output json quiet",
    max="The most steps. Default: the file's, or 100.",
)
def run(
    flags: options.Flags,
    machine: Annotated[
        str, typer.Argument(help="A Python file with a WorkflowAgentBuilder, or FILE:VARIABLE.")
    ],
    goal: Annotated[
        str | None,
        typer.Argument(help="What to do, unless the file says so itself. - reads it from stdin."),
    ] = None,
) -> None:
    """Run your own machine, whose state decides which functions the model may call.

    agentsm run refund_desk.py "Order 1051 arrived broken."
    agentsm run guess_number.py --max 20 --json
    """
    with (command := Command(flags)).running(_summarise, attempt_name="step"):
        from agent.machines.workflow.loading import load_workflow
        from agent.machines.workflow.machine import WorkflowRequest

        command.local = command.local.having(WorkflowOptions, file=machine)
        has_messages = bool(command.local.once(load_workflow).messages)
        if goal == "-" or (goal is None and not has_messages):
            goal = inputs.main_text(goal, "What is the goal?", "Win the game.")
        elif goal is None and inputs.stdin_holds_data():
            command.display.warn("stdin was not read. To make it the goal, add - after the file")
        if goal is not None and not (goal := goal.strip()):
            raise UsageError("no goal given; pass some text after the file")
        command.perform("run", WorkflowRequest(input=goal, max_attempts=flags.settings.max))


def _summarise(display: Display, outcome: Outcome) -> None:
    display.say(
        f"{outcome.details['state']} · step {outcome.attempts} of {outcome.max_attempts}"
        f" · {cost_of(outcome)}",
        {"success": "green", "waiting": "yellow"}.get(outcome.status, "red"),
    )
