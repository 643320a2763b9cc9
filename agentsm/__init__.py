"""The names of the package `agent`, under the name that it is installed by."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

# Looked at before it is imported, which would run a user's own agent.py.
_found = getattr(find_spec("agent"), "origin", None)
if _found and Path(_found).resolve().parent != Path(__file__).resolve().parents[1] / "agent":
    raise ImportError(f"{_found} hides agentsm's package `agent`; rename it")

if TYPE_CHECKING:
    from agent import *  # noqa: F403
else:
    from agent import __all__, __dir__, __getattr__  # noqa: F401
