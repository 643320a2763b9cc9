"""How far a model is trusted, as data."""

from dataclasses import dataclass
from typing import Literal

ProfileName = Literal["small", "strong"]


@dataclass(frozen=True)
class Profile:
    samples: int  # candidates drawn in one attempt
    temperature: float
    trusts_opinion: bool  # whether its verdict is asked for when a run can decide
    repairs: bool  # whether a failure is rewritten and shown to it, or it just samples afresh
    lead: int  # how many more votes than any rival an answer needs to be accepted early


PROFILES: dict[ProfileName, Profile] = {
    "small": Profile(
        samples=4,
        temperature=0.7,
        trusts_opinion=False,
        repairs=False,
        lead=3,
    ),
    "strong": Profile(samples=1, temperature=0.7, trusts_opinion=True, repairs=True, lead=1),
}
