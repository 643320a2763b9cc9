"""With no examples, fixes a usage line and the invocations that all candidates are run on."""

import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from pydantic import Field

from agent.core.checks import Invocation, check_file_names
from agent.core.context import Context
from agent.core.protocols import InputFile
from agent.core.structured_output import Form, ask_form
from agent.core.text import one_line
from agent.machines.generate.request.prompting import given_names, request_values
from agent.machines.generate.request.stated_inputs import STDIN
from agent.machines.generate.state import GenerateState

_MAX_RUNS = 5
_ABOUT_FILES = re.compile(r"file|folder|director|photo|image|파일|폴더", re.IGNORECASE)


class Interface(Form):
    class InputFile(Form):
        name: str
        text: str

    class Run(Form):
        args: str
        stdin: str = ""
        files: list["Interface.InputFile"] = Field([], json_schema_extra={"maxItems": 4})

    usage: str
    runs: list[Run] = Field(min_length=1, json_schema_extra={"minItems": 3, "maxItems": _MAX_RUNS})


class Runs(NamedTuple):
    usage: str | None  # None where the request itself says how the input arrives
    invocations: list[Invocation]


def design_runs(
    state: GenerateState, context: Context, attempt: int, keeps_unnamed_files: bool
) -> Runs:
    requirements, input_files = state["requirements"], context.resources.data
    interface = ask_form(
        context,
        Interface,
        "generate/evaluator_interface",
        request_values(state, context),
        attempt=attempt,
        temperature=context.model.profile.temperature if attempt else 0.0,
        cached=True,
    )
    invocations: list[Invocation] = []
    for run in interface.runs[:_MAX_RUNS]:
        with suppress(ValueError):  # a run that cannot be set up is left out
            if (
                invocation := _invocation(run, requirements, keeps_unnamed_files)
            ) not in invocations:
                invocations.append(invocation)
    if input_files:  # a made-up file must not stand in for the user's own
        for invocation in invocations:
            invocation["files"] = {
                name: text
                for name, text in invocation["files"].items()
                if name.partition("/")[0] not in given_names(input_files)
            }
        words = [word for each in invocations for word in each["args"]] + requirements.split()
        mentioned = {word.strip("\"'`,.").removeprefix("./").partition("/")[0] for word in words}
        if "." not in words and mentioned.isdisjoint(given_names(input_files)):
            return Runs(None, [on_the_input_files(input_files, requirements)])
    return Runs(one_line(interface.usage), invocations or [Invocation(args=[], stdin="", files={})])


def on_the_input_files(input_files: Mapping[str, InputFile], requirements: str) -> Invocation:
    if len(input_files) == 1 and STDIN.search(requirements):
        return Invocation(args=[], stdin=next(iter(input_files.values())).text, files={})
    return Invocation(args=given_names(input_files), stdin="", files={})


def _invocation(run: Interface.Run, requirements: str, keeps_unnamed_files: bool) -> Invocation:
    """Models like to write absolute paths; those are moved into the script's folder."""
    files = {file.name.lstrip("/~"): file.text for file in run.files}
    check_file_names(list(files))
    args = shlex.split(re.sub(r"^(python3? )?(\./)?script\.py\b", "", run.args.replace("\0", "")))
    for position, arg in enumerate(args):
        relative = arg.lstrip("/~")
        if relative and any(name.startswith(relative) for name in files):
            args[position] = relative
    mentions = " ".join([*args, run.stdin, requirements])
    if not keeps_unnamed_files and not _ABOUT_FILES.search(requirements):
        files = {name: text for name, text in files.items() if name.split("/")[0] in mentions}
    return Invocation(args=args, stdin=run.stdin, files=files)
