"""`agentsm verify`."""

from pathlib import Path
from typing import Annotated

import typer

from agent.cli import inputs, options
from agent.cli.run_command import Command
from agent.cli.ui.display import Display
from agent.core.outcome import Outcome


@options.shared(
    "timeout no_sandbox no_log",
    options.SCRIPT,
    options.RESULT,
    first="example examples test script_check inputs json quiet",
)
def verify(
    flags: options.Flags,
    script: Annotated[Path, typer.Argument(help="A Python file. - reads it from stdin.")],
    example: options.Example = None,
    examples: options.Examples = None,
    test: options.Test = None,
) -> None:
    """Check a script against examples, tests or commands, in the sandbox and with no model.

    agentsm verify square.py --example '12 => 144' --example '-3 => 9'
    agentsm verify slugs.py --test test_slugs.py
    """
    with (command := Command(flags)).running(_summarise):
        from agent.machines.verify.machine import VerifyRequest

        inputs.one_reader_of_stdin("", script, *(examples or ()), *(test or ()))
        checks = inputs.read_checks(example, examples, test, script)
        source = inputs.read_source(script)
        command.display.show_activity("running the checks")
        command.perform("verify", VerifyRequest(input=source, **checks))


def _summarise(display: Display, outcome: Outcome) -> None:
    if counts := outcome.details:
        passed = f"{counts['passed']} of {counts['checks']} checks passed"
        display.say(passed, "red" if outcome.exit_code else "green")
