"""What the user adds to the sandbox for a run: sample data, packages and the network."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from agent.core.errors import UsageError
from agent.core.protocols import Equipment, SampleFile, top_module
from agent.core.source import imported_packages, missing_modules, parse
from agent.runs.runner import Run


@dataclass(frozen=True)
class Wishes:
    inputs: Sequence[str | Path] = ()
    packages: Sequence[str] = ()
    network: bool = False

    def as_request(self) -> dict[str, Any]:
        paths = [str(Path(each).absolute()) for each in self.inputs]
        return {"inputs": paths, "packages": [*self.packages], "network": self.network}


def equip(run: Run, wishes: Wishes, script: str = "", commands: Sequence[str] = ()) -> Equipment:
    """`script` is the user's own, and `commands` are those of --check."""
    from agent.runs.samples import read_samples

    samples = read_samples([Path(each) for each in wishes.inputs])
    packages = None
    if wishes.packages:
        from agent.runs.packages import obtain_packages

        packages = obtain_packages(wishes.packages, run.emit, commands)
    if wishes.network:
        run.warn("model-written code may use the network, and is run many times")
    equipment = Equipment(samples, packages, wishes.network)
    with suppress(SyntaxError):  # which may be just what is wrong with it
        tree = parse(script)
        if missing := missing_modules(tree, equipment.modules):
            raise UsageError(
                f"the script imports {missing[0]}, which the sandbox lacks; "
                "name its package with --with, or its file with --input"
            )
        equipment = replace(equipment, imported=_siblings(imported_packages(tree), samples))
    run.equip(equipment)
    return equipment


def _siblings(imported: frozenset[str], samples: Mapping[str, SampleFile]) -> frozenset[str]:
    """Those modules, and the ones that they import in turn."""
    found = set(imported)
    for name, file in samples.items():
        if name.endswith(".py") and top_module(name) in imported:
            with suppress(SyntaxError):
                found |= imported_packages(parse(file.text.removeprefix("\ufeff")))
    return imported if found == imported else _siblings(frozenset(found), samples)
