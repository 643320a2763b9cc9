"""With no examples, fixes a usage line and the invocations that all candidates are run on."""

import re
import shlex
from contextlib import suppress

from pydantic import Field

from agent.core.text import one_line
from agent.graphs.asking import Form, ask_form
from agent.graphs.context import Context
from agent.graphs.generate.examples import check_file_names
from agent.graphs.generate.state import Invocation
from agent.graphs.generate.stated_inputs import propose_inputs

_MOST_RUNS = 5
_ABOUT_FILES = re.compile(r"file|folder|director|photo|image|파일|폴더", re.IGNORECASE)


class InputFile(Form):
    name: str
    text: str


class Run(Form):
    args: str
    stdin: str = ""
    files: list[InputFile] = Field([], json_schema_extra={"maxItems": 4})


class Interface(Form):
    usage: str
    runs: list[Run] = Field(min_length=1, json_schema_extra={"minItems": 3, "maxItems": _MOST_RUNS})


def derive_interface(
    context: Context, requirements: str, attempt: int = 0
) -> tuple[str | None, list[Invocation]]:
    """There is no usage line where the request itself says how the input arrives."""
    trusted = context.model.profile.trusts_opinion
    temperature = context.model.profile.temperature if attempt else 0.0
    if not trusted and (proposed := propose_inputs(context, requirements, attempt)):
        return None, proposed
    interface = ask_form(
        context,
        Interface,
        "generate/evaluator_interface",
        {"requirements": requirements},
        attempt=attempt,
        temperature=temperature,
    )
    invocations: list[Invocation] = []
    for run in interface.runs[:_MOST_RUNS]:
        with suppress(ValueError):  # a run that cannot be set up is left out
            if (invocation := _invocation(run, requirements, trusted)) not in invocations:
                invocations.append(invocation)
    return one_line(interface.usage), invocations or [Invocation(args=[], stdin="", files={})]


def _invocation(run: Run, requirements: str, trusted: bool) -> Invocation:
    """Models like to write absolute paths; those are moved into the script's folder."""
    files = {file.name.lstrip("/~"): file.text for file in run.files}
    check_file_names(list(files))
    args = shlex.split(re.sub(r"^(python3? )?(\./)?script\.py\b", "", run.args.replace("\0", "")))
    for position, arg in enumerate(args):
        relative = arg.lstrip("/~")
        if relative and any(name.startswith(relative) for name in files):
            args[position] = relative
    # A small model adds files that nothing refers to, and its scripts then use them.
    mentions = " ".join([*args, run.stdin, requirements])
    if not trusted and not _ABOUT_FILES.search(requirements):
        files = {name: text for name, text in files.items() if name.split("/")[0] in mentions}
    return Invocation(args=args, stdin=run.stdin, files=files)
