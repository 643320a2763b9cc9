"""How far a model is trusted, as data."""

from dataclasses import dataclass
from typing import Literal

ProfileName = Literal["small", "strong"]


@dataclass(frozen=True)
class Profile:
    samples: int  # candidates drawn in one attempt
    temperature: float
    trusts_opinion: bool  # whether its verdict is asked for when a run can decide


PROFILES: dict[ProfileName, Profile] = {
    "small": Profile(samples=4, temperature=0.7, trusts_opinion=False),
    "strong": Profile(samples=1, temperature=0.7, trusts_opinion=True),
}
