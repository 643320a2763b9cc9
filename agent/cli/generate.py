"""`agentsm generate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agent.cli import inputs, options
from agent.cli.delivery import Machine, run_machine
from agent.cli.display import Display
from agent.core.outcome import Outcome

if TYPE_CHECKING:
    from agent.runs.runner import Run

_EXAMPLE = "Create a Python CLI that converts temperatures between Celsius and Fahrenheit."


def generate(
    context: typer.Context,
    requirements: Annotated[
        str | None, typer.Argument(help="What the script must do. - reads it from stdin.")
    ] = None,
    example: Annotated[
        list[str] | None,
        typer.Option(metavar="'ARGS => OUTPUT'", help="A run that it must match. Repeatable."),
    ] = None,
    examples: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="JSON Lines of {args, stdin, files, stdout, exit_code}."),
    ] = None,
    test: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE.py", help="Asserts or test_ functions, run beside script.py."),
    ] = None,
    output: options.Output = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    profile: options.Profile = None,
    require: options.Require = None,
    max: options.Max = None,
    timeout: options.Timeout = None,
    max_tokens: options.MaxTokens = None,
    seed: options.Seed = None,
    prompts: options.Prompts = None,
    best_effort: options.BestEffort = False,
    no_sandbox: options.NoSandbox = False,
    json: options.Json = False,
    events: options.Events = False,
    quiet: options.Quiet = False,
    debug: options.Debug = False,
) -> None:
    """Write a Python script, and run it before accepting it."""

    def start(run: "Run") -> Outcome:
        from agent.core.errors import UsageError
        from agent.graphs.generate.examples import read_examples_file
        from agent.runs.machines import run_generate

        if test and len(test) > 1:
            raise UsageError("--test is given twice; put the tests in one file")
        inputs.one_reader_of_stdin(requirements, *(examples or ()), *(test or ()))
        cases: list[object] = list(example or ())
        for path in examples or ():
            cases += read_examples_file(inputs.read_source(path), str(path))
        test_source = inputs.read_source(test[0]) if test else None
        text = inputs.main_text(requirements, "What should the script do?", _EXAMPLE)
        return run_generate(run, text, cases, test_source)

    how_to_check = "--example 'ARGS => OUTPUT' or --test FILE.py"
    run_machine(context.params, Machine(start, _summarise, how_to_check, executable=True))


def _summarise(display: Display, outcome: Outcome) -> None:
    verdict = f"accepted (evidence: {outcome.evidence})" if outcome.evidence else "not accepted"
    display.say(
        f"{verdict} · attempt {outcome.attempts} of {outcome.max_attempts}"
        f" · {outcome.usage.total_tokens:,} tokens · {outcome.usage.seconds:.0f} s",
        "green" if outcome.evidence else "red",
    )
