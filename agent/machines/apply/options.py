"""The local options of apply and undo. Their requests are empty, since they name no path."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Plan = dict[str, Any]  # as --json gives it


@dataclass(frozen=True, kw_only=True)
class ApplyOptions:
    script: Path | None = None
    arguments: Sequence[str] = ()
    stdin: int | None = None  # a descriptor for the script to read
    change_id: str | None = None  # to undo
    # Shows the plan. If it may be carried out, returns whether to.
    confirm: Callable[[Plan, bool], bool] = lambda _plan, _may_go_on: False
