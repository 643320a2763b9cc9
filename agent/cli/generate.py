"""`agentsm generate`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agent.cli import inputs, options
from agent.cli.delivery import Machine, run_machine, say_cost
from agent.cli.display import Display
from agent.cli.questions import ask_which
from agent.core.errors import UsageError
from agent.core.events import Event
from agent.core.outcome import Outcome

if TYPE_CHECKING:
    from agent.cli.saving import ExamplesFile
    from agent.runs.runner import Run

_EXAMPLE = "Create a Python CLI that converts temperatures between Celsius and Fahrenheit."


def generate(
    context: typer.Context,
    requirements: Annotated[
        str | None, typer.Argument(help="What the script must do. - reads it from stdin.")
    ] = None,
    example: options.Example = None,
    examples: options.Examples = None,
    test: options.Test = None,
    check: options.ScriptCheck = None,
    samples: options.Samples = None,
    packages: options.Packages = None,
    allow_network: options.AllowNetwork = False,
    start_from: Annotated[
        list[Path] | None,
        typer.Option("--from", metavar="FILE.py", help="A script to repair or change."),
    ] = None,
    keep_behaviour: Annotated[
        bool,
        typer.Option(
            "--keep-behaviour", help="With --from, fail a change that no example asks for."
        ),
    ] = False,
    ask: Annotated[
        bool, typer.Option("--ask", help="Where candidates disagree, ask which output is right.")
    ] = False,
    save_examples: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Add your examples and answers to this file.", readable=False
        ),
    ] = None,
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
    """Write a Python script, and run it before accepting it."""

    saved: ExamplesFile | None = None

    def start(run: "Run", display: Display) -> Outcome:
        from agent.runs.equipping import Wishes
        from agent.runs.machines import run_generate

        nonlocal saved
        if ask and not inputs.on_terminal():
            raise UsageError("--ask needs a terminal on stdin; drop it, or pass --example")
        old = inputs.only_one(start_from, "--from", "pass the other modules with --input")
        inputs.one_reader_of_stdin(requirements, old, *(examples or ()), *(test or ()))
        checks = inputs.read_checks(example, examples, test, check, output or old)
        text = inputs.main_text(requirements, "What should the script do?", _EXAMPLE)
        if save_examples:
            saved = _open_examples_file(save_examples, output, display)
            saved.add(checks.read_examples())
        answer = partial(ask_which, display) if ask else None
        wishes = Wishes(samples or (), packages or (), allow_network)
        script = inputs.read_source(old) if old else None
        return run_generate(run, text, checks, answer, wishes, script, keep_behaviour)

    def listen(event: Event) -> None:
        if saved and event["type"] == "example":
            saved.add([event["example"]])

    def summarise(display: Display, outcome: Outcome) -> None:
        say_cost(display, outcome)
        if saved and saved.count:
            display.say(f"examples in {save_examples}: {saved.count}")
        elif saved:
            display.warn("no examples were saved: they come from --example, or answers to --ask")

    how_to_check = "--example 'ARGS => OUTPUT' or --test FILE.py"
    machine = Machine(start, summarise, how_to_check, executable=lambda: True, listen=listen)
    run_machine(context.params, machine)


def _open_examples_file(path: Path, output: Path | None, display: Display) -> "ExamplesFile":
    from agent.cli.saving import ExamplesFile

    if output and output.resolve() == path.resolve():
        raise UsageError("-o and --save-examples name the same file; change one")
    return ExamplesFile(path, display)
