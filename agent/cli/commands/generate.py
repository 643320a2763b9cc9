"""`agentsm generate`."""

import os
import shlex
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from agent.cli import inputs, options
from agent.cli.run_command import Command, say_cost
from agent.cli.ui.display import Display
from agent.cli.ui.questions import ask_which
from agent.core.errors import UsageError
from agent.core.outcome import Outcome
from agent.data.destinations import may_replace
from agent.data.files import as_text
from agent.machines.shared.scripts.options import ScriptOptions

_EXAMPLE = "Create a Python CLI that converts temperatures between Celsius and Fahrenheit."


@options.shared(
    "output best_effort",
    options.SCRIPT,
    options.READING,
    options.RUN,
    options.CHECKED,
    options.RESULT,
    first="example examples test inputs output start_from model max json quiet",
)
def generate(
    flags: options.Flags,
    requirements: Annotated[
        str | None, typer.Argument(help="What the script must do. - reads it from stdin.")
    ] = None,
    example: options.Example = None,
    examples: options.Examples = None,
    test: options.Test = None,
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
) -> None:
    """Write a Python script, and run it before accepting it.

    agentsm generate "Square the argument." --example '12 => 144' -o square.py
    agentsm generate "Write slugify(title)." --test test_slugs.py -o slugs.py
    """
    command, saved = Command(flags), None

    def summarise(display: Display, outcome: Outcome) -> None:
        say_cost(display, outcome)
        if outcome.status == "success" and "apply_arguments" in outcome.details:
            line = _apply_command(flags, outcome.details["apply_arguments"])
            display.say(
                f"it changes files; to see the plan for yours, and be able to undo it:\n  {line}"
            )
        if saved and saved.count:
            display.say(f"examples in {save_examples}: {saved.count}")
        elif saved:
            display.warn("no examples were saved: they come from --example, or answers to --ask")

    with command.running(summarise, "--example 'ARGS => OUTPUT' or --test FILE.py"):
        from agent.cli.examples_file import ExamplesFile
        from agent.core.validation import validated
        from agent.data.input_files import read_input_files
        from agent.machines.generate.machine import GenerateRequest

        if ask and not inputs.on_terminal():
            raise UsageError("--ask needs a terminal on stdin; drop it, or pass --example")
        old = inputs.only_one(start_from, "--from", "pass the other modules with --input")
        inputs.one_reader_of_stdin(requirements, old, *(examples or ()), *(test or ()))
        if old:
            may_replace(old, "-o")
        for path in examples or ():
            may_replace(path, "--save-examples")
        start = old and as_text(inputs.read_source_bytes(old), str(old), newline="")
        checks = inputs.read_checks(example, examples, test, flags.output or old)
        text = inputs.main_text(requirements, "What should the script do?", _EXAMPLE)
        if save_examples:
            # Reading refuses an --input that --save-examples is about to replace.
            read_input_files(flags.local.of(ScriptOptions).inputs)
            saved = ExamplesFile(save_examples, flags.output, command.display)
            saved.add(checks["examples"])
            command.listen = saved.listen
        if ask or (inputs.on_terminal() and sys.stderr.isatty()):
            asking = partial(ask_which, command.display)
            command.local = replace(command.local, ask=asking)
            command.local = command.local.having(ScriptOptions, asks_only_of_rules=not ask)
        fields = {"input": text, "start": start, "keep_behaviour": keep_behaviour, **checks}
        command.perform(
            "generate", validated(GenerateRequest, fields | flags.reading, "the options")
        )


def _apply_command(flags: options.Flags, arguments: list[str]) -> str:
    """In the sandbox, each --input had only the last part of its path."""
    given = flags.local.of(ScriptOptions)
    paths = {os.path.basename(os.path.abspath(each)): str(each) for each in given.inputs}  # noqa: PTH100, PTH119
    parts = [each.partition("/") for each in arguments]
    named = {first for first, *_ in parts}
    words = ["agentsm", "apply", *(f"--with={name}" for name in given.packages)]
    words += [f"--input={path}" for name, path in paths.items() if name not in named]
    words.append(str(flags.output_file or "script.py"))
    return shlex.join(words + [paths.get(first, first) + "".join(rest) for first, *rest in parts])
