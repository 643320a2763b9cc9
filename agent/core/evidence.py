"""What stands behind an accepted result."""

from typing import Literal, get_args

# Strongest first.
Evidence = Literal["computed", "examples", "agreement", "judged", "reviewed"]


def meets(evidence: Evidence, required: Evidence) -> bool:
    levels = get_args(Evidence)
    return levels.index(evidence) <= levels.index(required)
