"""Makes a tool fail at random, to show and test the loop."""

import random
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from agent.core.errors import UsageError

P = ParamSpec("P")
T = TypeVar("T")


class ToolError(RuntimeError):
    """One attempt's tool failed. Another attempt may work."""


def check_fail_rate(fail_rate: float) -> None:
    if not 0 <= fail_rate <= 1:
        raise UsageError(f"--fail-rate is {fail_rate}; give a share from 0 to 1, such as 0.3")


def unreliable_tool(
    tool: Callable[P, T], fail_rate: float = 0.3, seed: int | str | None = None
) -> Callable[P, T]:
    """Wraps `tool` so that a share of its calls raise RuntimeError before it runs."""
    check_fail_rate(fail_rate)
    chance = random.Random(seed)

    @wraps(tool)
    def unreliable(*args: P.args, **kwargs: P.kwargs) -> T:
        if chance.random() < fail_rate:
            raise ToolError("the tool failed (simulated)")
        return tool(*args, **kwargs)

    return unreliable
