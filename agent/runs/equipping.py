"""What the user adds to the sandbox for a run: sample data, packages and the network."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent.core.protocols import Equipment
from agent.runs.runner import Run


@dataclass(frozen=True)
class Wishes:
    inputs: Sequence[str | Path] = ()
    packages: Sequence[str] = ()
    network: bool = False

    def as_request(self) -> dict[str, Any]:
        paths = [str(Path(each).absolute()) for each in self.inputs]
        return {"inputs": paths, "packages": [*self.packages], "network": self.network}


def equip(run: Run, wishes: Wishes) -> Equipment:
    from agent.runs.samples import read_samples

    samples = read_samples([Path(each) for each in wishes.inputs])
    packages = None
    if wishes.packages:
        from agent.runs.packages import obtain_packages

        packages = obtain_packages(wishes.packages, run.emit)
    if wishes.network:
        run.warn("model-written code may use the network, and is run many times")
    run.equip(equipment := Equipment(samples, packages, wishes.network))
    return equipment
