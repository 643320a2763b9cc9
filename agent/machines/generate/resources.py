"""What the user adds to the sandbox for a run: sample data, packages and the network."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from agent.core.errors import UsageError
from agent.core.events import Emit, warning
from agent.core.local_options import LocalOptions
from agent.core.protocols import InputFile, SandboxResources, top_module
from agent.core.source import imported_packages, missing_modules, parse
from agent.machines.generate.input_files import read_input_files


def sandbox_resources(local: LocalOptions, script: str, emit: Emit) -> SandboxResources:
    """`script` is the user's own."""
    input_files, packages = read_input_files(local.inputs), None
    if local.packages:
        from agent.machines.generate.packages import obtain_packages

        packages = obtain_packages(local.packages, emit, local.script_check)
    if local.network:
        emit(warning("model-written code may use the network, and is run many times"))
    resources = SandboxResources(input_files, packages, local.network)
    with suppress(SyntaxError):  # which may be just what is wrong with it
        tree = parse(script)
        if missing := missing_modules(tree, resources.modules):
            raise UsageError(
                f"the script imports {missing[0]}, which the sandbox lacks; "
                "name its package with --with, or its file with --input"
            )
        resources = replace(resources, imported=_siblings(imported_packages(tree), input_files))
    return resources


def _siblings(imported: frozenset[str], input_files: Mapping[str, InputFile]) -> frozenset[str]:
    """Those modules, and the ones that they import in turn."""
    found = set(imported)
    for name, file in input_files.items():
        if name.endswith(".py") and top_module(name) in imported:
            with suppress(SyntaxError):
                found |= imported_packages(parse(file.text.removeprefix("\ufeff")))
    return imported if found == imported else _siblings(frozenset(found), input_files)
