"""The local options of generate and verify."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agent.core.settings import option


@dataclass(frozen=True, kw_only=True)
class ScriptOptions:
    script_check: Sequence[str] = option(
        "CMD",
        "Runs in the sandbox beside script.py, and must exit 0. Repeatable.",
        (),
        flag="--check",
    )
    inputs: Sequence[Path] = option(
        "PATH", "Sample data, copied into the sandbox. Repeatable.", (), flag="--input"
    )
    packages: Sequence[str] = option(
        "PACKAGE", "Allow this package. Repeatable.", (), flag="--with"
    )
    network: bool = option(
        None, "Let the script use the network while it is checked.", False, flag="--allow-network"
    )
    asks_only_of_rules: bool = False  # on a terminal without --ask
