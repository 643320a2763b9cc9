"""How far a model is trusted, as data."""

from dataclasses import dataclass
from typing import Literal

ProfileName = Literal["small", "strong"]


@dataclass(frozen=True)
class Profile:
    is_small: bool  # each machine has a strategy for such a model, and one for a strong one
    samples: int  # candidates drawn in one attempt
    temperature: float
    lead: int  # how many more votes than any rival an answer needs to be accepted early


PROFILES: dict[ProfileName, Profile] = {
    "small": Profile(is_small=True, samples=4, temperature=0.7, lead=3),
    "strong": Profile(is_small=False, samples=1, temperature=0.7, lead=1),
}
