"""What the user adds to the sandbox for a run: sample data, packages and the network."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from agent.core.errors import UsageError
from agent.core.events import Emit, warning
from agent.core.protocols import InputFile, SandboxResources, top_module
from agent.core.source import imported_packages, missing_modules, parse
from agent.core.text import decode
from agent.data.input_files import is_utf16, read_input_files
from agent.data.reading import Reading
from agent.data.sources import sources_of_files
from agent.machines.shared.scripts.options import ScriptOptions

# By the first two bytes of xlsx and ods, of xls, and of Parquet.
_READERS = {"PK": "python_calamine", decode(b"\xd0\xcf"): "python_calamine", "PA": "pyarrow"}


def sandbox_resources(options: ScriptOptions, script: str, emit: Emit) -> SandboxResources:
    """`script` is the user's own."""
    input_files, packages = read_input_files(options.inputs), None
    if options.packages:
        from agent.machines.shared.scripts.packages import obtain_packages

        packages = obtain_packages(options.packages, emit, options.script_check)
    if options.network:
        emit(warning("model-written code may use the network, and is run many times"))
    resources = SandboxResources(input_files, packages, options.network)
    with suppress(SyntaxError):  # which may be just what is wrong with it
        tree = parse(script)
        if missing := missing_modules(tree, resources.modules):
            raise UsageError(
                f"the script imports {missing[0]}, which the sandbox lacks; "
                "name its package with --with, or its file with --input"
            )
        resources = replace(resources, imported=_siblings(imported_packages(tree), input_files))
    return resources


def with_files(resources: SandboxResources, reading: Reading) -> SandboxResources:
    """Adds the files that came inside a request, and the readers of workbooks and Parquet."""
    input_files = {
        each.name: InputFile(decode(each.start(-1)), time.time())
        for each in sources_of_files(reading.files)
    } | dict(resources.input_files)
    starts = {file.text[:2] for file in input_files.values()}
    lent = tuple({module for start, module in _READERS.items() if start in starts})
    return replace(resources, input_files=input_files, lent=lent)


def refuse_utf16(resources: SandboxResources, requirements: str, emit: Emit) -> None:
    """For a script that a model writes whole, which would read it as UTF-8."""
    names = [name for name, file in resources.input_files.items() if is_utf16(file)]
    if names and not re.search(r"(?i)utf-?16", requirements):
        message = f"{names[0]} is UTF-16; save it as UTF-8, or say UTF-16 in the request"
        if "/" not in names[0]:
            raise UsageError(message)
        emit(warning(message))  # a job on a folder may never read it


def _siblings(imported: frozenset[str], input_files: Mapping[str, InputFile]) -> frozenset[str]:
    """Those modules, and the ones that they import in turn."""
    found = set(imported)
    for name, file in input_files.items():
        if name.endswith(".py") and top_module(name) in imported:
            with suppress(SyntaxError):
                found |= imported_packages(parse(file.text.removeprefix("\ufeff")))
    return imported if found == imported else _siblings(frozenset(found), input_files)
