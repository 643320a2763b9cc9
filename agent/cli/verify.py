"""`agentsm verify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agent.cli import inputs, options
from agent.cli.delivery import Machine, run_machine
from agent.cli.display import Display
from agent.core.outcome import Outcome

if TYPE_CHECKING:
    from agent.runs.runner import Run


def verify(
    context: typer.Context,
    script: Annotated[Path, typer.Argument(help="A Python file. - reads it from stdin.")],
    example: options.Example = None,
    examples: options.Examples = None,
    test: options.Test = None,
    check: options.ScriptCheck = None,
    samples: options.Samples = None,
    packages: options.Packages = None,
    allow_network: options.AllowNetwork = False,
    timeout: options.Timeout = None,
    no_sandbox: options.NoSandbox = False,
    no_log: options.NoLog = False,
    json: options.Json = False,
    events: options.Events = False,
    quiet: options.Quiet = False,
    debug: options.Debug = False,
) -> None:
    """Check a script against examples, tests or commands, in the sandbox and with no model."""

    def start(run: "Run", _: Display) -> Outcome:
        from agent.runs.equipping import Wishes
        from agent.runs.verifying import run_verify

        inputs.one_reader_of_stdin("", script, *(examples or ()), *(test or ()))
        checks = inputs.read_checks(example, examples, test, check, script)
        wishes = Wishes(samples or (), packages or (), allow_network)
        return run_verify(run, str(script), inputs.read_source(script), checks, wishes)

    # No model is called, so none of the user's model settings can be in the way.
    run_machine(context.params, Machine(start, _summarise, defaults=lambda: {"model": "local:"}))


def _summarise(display: Display, outcome: Outcome) -> None:
    if counts := outcome.details:
        passed = f"{counts['passed']} of {counts['checks']} checks passed"
        display.say(passed, "red" if outcome.exit_code else "green")
