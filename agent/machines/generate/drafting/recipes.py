"""A library of solved jobs, and the search for those most like a request."""

import math
import re
import tomllib
from collections import Counter
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from agent.core.checks import Example
from agent.machines.generate.drafting.opening import write_opening, write_steps
from agent.machines.generate.probes.data import Data, read_data

_TRAIT_WEIGHT = 20  # about that of two rare words


@dataclass(frozen=True)
class Recipe:
    request: str
    example: Example
    body: str  # it goes on from the opening that code writes for the example

    @property
    def data(self) -> Data:
        return read_data([self.example], {}, self.request)

    def script(self, with_steps: bool = False) -> str:
        steps = write_steps(self.request) if with_steps else ""
        return write_opening(self.data, self.request) + steps + self.body


@cache
def library() -> tuple[Recipe, ...]:
    text = files(__package__).joinpath("recipes.toml").read_text("utf-8")
    empty: Any = {"args": [], "stdin": "", "files": {}, "stdout": None, "exit_code": 0}
    return tuple(
        Recipe(each.pop("request"), body=each.pop("body"), example=empty | each)
        for each in tomllib.loads(text)["recipe"]
    )


def nearest_recipes(requirements: str, data: Data) -> list[Recipe]:
    """All of them, by the cosine of their terms, where rare terms weigh more."""
    known = _library_terms()
    counts = Counter(term for terms in known for term in terms)

    def weight(term: str) -> float:
        is_trait = term.startswith("#")
        return _TRAIT_WEIGHT if is_trait else math.log((1 + len(known)) / counts[term]) ** 2

    wanted = _terms(requirements, data)
    scores = [
        math.fsum(map(weight, terms & wanted)) / math.sqrt(math.fsum(map(weight, terms)))
        for terms in known
    ]
    ranked = sorted(zip(scores, library(), strict=True), key=lambda pair: -pair[0])
    return [recipe for _, recipe in ranked]


@cache
def _library_terms() -> list[set[str]]:
    return [_terms(recipe.request, recipe.data) for recipe in library()]


def _terms(requirements: str, data: Data) -> set[str]:
    """The request's word stems, and traits of the data, which hold in any language."""
    terms = {word.rstrip("s")[:5] for word in re.findall(r"[a-z]{3,}", requirements.lower())}
    terms |= {f"#{each.format.kind if each.format else each.kind}" for each in data.inputs}
    if len(data.inputs) > 1:
        terms.add("#several inputs")
    if any(run.get("files_after") for run in data.runs):
        terms.add("#changes files")
    # A model copies a recipe's way of printing, so that should be alike too.
    printed = str(data.runs[0].get("stdout") or "")
    terms.add("#prints CSV" if re.match(r"\w+,\w", printed) else "#prints no CSV")
    return terms
