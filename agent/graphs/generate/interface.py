"""With no examples, fixes a usage line and the invocations that all candidates are run on."""

import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import Field

from agent.core.asking import Form, ask_form
from agent.core.checks import Invocation, check_file_names
from agent.core.protocols import SampleFile
from agent.core.text import one_line
from agent.graphs.context import Context
from agent.graphs.generate.previews import given_names
from agent.graphs.generate.stated_inputs import STDIN, propose_inputs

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
    context: Context, values: dict[str, Any], attempt: int = 0
) -> tuple[str | None, list[Invocation]]:
    """There is no usage line where the request itself says how the input arrives."""
    trusted = context.model.profile.trusts_opinion
    temperature = context.model.profile.temperature if attempt else 0.0
    requirements, samples = values["requirements"], context.equipment.data
    if samples and not trusted:
        return None, [_on_the_samples(samples, requirements)]
    proposes = not (trusted or values["start"] or context.equipment.network)
    if proposes and (proposed := propose_inputs(context, requirements, attempt)):
        return None, proposed
    interface = ask_form(
        context,
        Interface,
        "generate/evaluator_interface",
        values,
        attempt=attempt,
        temperature=temperature,
        cached=True,
    )
    invocations: list[Invocation] = []
    for run in interface.runs[:_MOST_RUNS]:
        with suppress(ValueError):  # a run that cannot be set up is left out
            if (invocation := _invocation(run, requirements, trusted)) not in invocations:
                invocations.append(invocation)
    if samples:  # a made-up file must not stand in for the user's own
        for invocation in invocations:
            invocation["files"] = {
                name: text
                for name, text in invocation["files"].items()
                if name.partition("/")[0] not in given_names(samples)
            }
        words = [word for each in invocations for word in each["args"]] + requirements.split()
        mentioned = {word.strip("\"'`,.").removeprefix("./").partition("/")[0] for word in words}
        if "." not in words and mentioned.isdisjoint(given_names(samples)):
            return None, [_on_the_samples(samples, requirements)]
    return one_line(interface.usage), invocations or [Invocation(args=[], stdin="", files={})]


def _on_the_samples(samples: Mapping[str, SampleFile], requirements: str) -> Invocation:
    if len(samples) == 1 and STDIN.search(requirements):
        return Invocation(args=[], stdin=next(iter(samples.values())).text, files={})
    return Invocation(args=given_names(samples), stdin="", files={})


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
