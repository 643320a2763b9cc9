"""The Typer app, and the one place where an error becomes a line and an exit code."""

import gc
import signal
import sys
import textwrap
import traceback
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from agent.cli.commands import (
    apply,
    batch,
    bench,
    doctor,
    generate,
    graph,
    mcp,
    models,
    npc,
    resume,
    retry,
    runs,
    select,
    serve,
    undo,
    verify,
    worker,
)
from agent.cli.commands.run import run as run_file
from agent.cli.ui.output import print_error
from agent.core.errors import AgentError, unexpected
from agent.core.keys import safe_to_show
from agent.core.outcome import EXIT_CODES
from agent.core.text import printable


class CommandGroup(TyperGroup):
    """Lays out each command's docstring: a description, an empty line, and then its examples."""

    def __init__(self, **attributes: Any) -> None:
        super().__init__(**attributes)
        for command in (self, *self.commands.values()):
            if not command.short_help:  # an inner group has laid out its own
                description, _, examples = (command.help or "").partition("\n\n")
                command.short_help = description  # or Click would cut it to one line
                # Click does not rewrap a paragraph that starts with \b.
                command.help = f"{description}\n\n\b\nExamples:\n{textwrap.indent(examples, '  ')}"


# Plain help starts faster, and never reads brackets as markup.
app = typer.Typer(
    cls=CommandGroup,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command("generate")(generate.generate)
app.command("apply", context_settings=apply.PARSING)(apply.apply)
app.command("undo")(undo.undo)
app.command("retry", cls=retry.SignedTaskCommand)(retry.retry)
app.command("select")(select.select)
app.command("run")(run_file)
app.command("npc")(npc.npc)
app.command("serve")(serve.serve)
app.command("mcp")(mcp.mcp)
app.command("verify")(verify.verify)
app.command("batch")(batch.batch)
app.command("worker")(worker.worker)
app.command("resume")(resume.resume)
app.add_typer(runs.app, name="runs", cls=CommandGroup)
app.add_typer(models.app, name="models", cls=CommandGroup)
app.command("bench")(bench.bench)
app.command("graph")(graph.graph)
app.command("doctor")(doctor.doctor)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"agentsm {version('agentsm')}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def _top(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Show a fault's traceback.")] = False,
) -> None:
    """A model proposes, a machine checks, and exit code 0 means the check passed.

    agentsm retry "What is the total amount?" --input orders.csv
    agentsm generate "Square the argument." --example '12 => 144' -o square.py
    """
    if context.invoked_subcommand is None:
        print(context.get_help(), file=sys.stderr)
        raise typer.Exit(EXIT_CODES["usage_error"])


def run(arguments: list[str] | None = None) -> int:
    try:
        return int(app(arguments, prog_name="agentsm", standalone_mode=False) or 0)
    except AgentError as error:
        print_error(str(error))
        return EXIT_CODES[error.status]
    except (typer.Abort, KeyboardInterrupt):
        return EXIT_CODES["interrupted"]
    except typer.TyperException as error:
        # Typer's own copy of click doesn't export its error classes.
        message = getattr(error, "format_message", error.__str__)()
        command = getattr(getattr(error, "ctx", None), "command_path", "agentsm")
        print_error(f"{message.rstrip('.')}; see `{command} --help`")
        return EXIT_CODES["usage_error"]
    except Exception as error:
        if "--debug" in (sys.argv if arguments is None else arguments):
            print(printable(safe_to_show(traceback.format_exc())), file=sys.stderr)
        print_error(f"{unexpected(error)}; --debug shows where")
        return EXIT_CODES["error"]


def main() -> None:
    # Imports make many objects and little garbage, so collecting less often starts faster.
    gc.set_threshold(100_000, 50, 100)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    exit_code = run()
    gc.freeze()  # skips the last collection at exit
    sys.exit(exit_code)
