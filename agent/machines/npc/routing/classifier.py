"""Tells talk from orders with a linear classifier over n-grams. training/ holds its data."""

import json
import math
import re
from functools import cache, lru_cache
from importlib.resources import files

from agent.machines.npc.orders.vocabulary import Vocabulary
from agent.machines.npc.routing.features import features

SURE = 0.8  # the probability below which a strong model is asked instead
_LEARNT_MARGIN = 2.0


@cache
def _shipped() -> dict[str, float]:
    stored = json.loads((files(__package__) / "weights.json").read_bytes())
    weights: dict[str, float] = stored["weights"]
    return weights


def _score(found: set[str], learnt: dict[str, float]) -> float:
    weights = _shipped()
    return weights["bias:"] + sum(weights.get(f, 0.0) + learnt.get(f, 0.0) for f in found)


def order_probability(line: str, vocabulary: Vocabulary) -> float:
    score = _score(features(line, vocabulary), _learnt_from(vocabulary))
    return 1 / (1 + math.exp(-max(-30, min(30, score))))


def is_a_common_word(word: str) -> bool:
    """Whether the router's training lines have it."""
    return f"w:{word.lower()}" in _shipped()


@lru_cache(64)
def _learnt_from(vocabulary: Vocabulary) -> dict[str, float]:
    """The smallest change to the weights that makes each of the world's examples a sure order."""
    learnt: dict[str, float] = {}
    for phrase in vocabulary.world.examples:
        found = features(phrase.text, vocabulary)
        # Only on its edges, or talk about the same things would turn into orders too.
        edges = [each for each in found if re.match(r"=|\^\S+ |w:.* \$$", each)]
        if (short := _LEARNT_MARGIN - _score(found, learnt)) > 0:
            learnt |= {each: learnt.get(each, 0.0) + short / len(edges) for each in edges}
    return learnt
