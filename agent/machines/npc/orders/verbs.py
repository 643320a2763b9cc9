"""Pairs each verb of a clause with the words that say what it acts on."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from agent.machines.npc.language.text import is_korean
from agent.machines.npc.orders.vocabulary import Token

_BEFORE_ING = {"mind", "start", "keep", "try", "about", "continue", "begin", "get"}
_NOT_BEFORE_A_VERB = {"a", "an", "the", "this", "that", "my", "your", "i", "we", "it", "me"}
_ALSO_BEFORE_A_VERB = {"gotta", "try", "come", "help", "do", "also", "or"}
# What follows one of these says where or how, and not what.
_PREPOSITIONS = re.compile(
    "near|next|beside|behind|by|of|in|on|at|under|above|for|that|which|who|because|before|until"
    "|if|when|after|till|while|so|and|then|inside|outside|across|past|through|around"
)
_INSTRUMENTS = {"with", "using", "from"}
_POSITIONS = re.compile(r"(?:옆|앞|뒤|근처|위|아래|밑|안|속|너머|주변)(?:에|에서|의|에있는)?")


@dataclass(frozen=True)
class VerbPhrase:
    verb: Token
    objects: list[Token]  # without fillers


def phrases_of(tokens: Sequence[Token]) -> Iterator[VerbPhrase]:
    verbs = [at for at in range(len(tokens)) if _is_verb(tokens, at)]
    for before, at, after in zip([-1, *verbs], verbs, [*verbs[1:], len(tokens)], strict=False):
        if tokens[at].text.isascii():
            objects = _english_object(tokens[at + 1 : after])
        else:
            objects = _korean_object(tokens[before + 1 : at])
            if not objects and after == len(tokens):
                objects = [each for each in tokens[at + 1 :] if each.targets or _is_object(each)]
        yield VerbPhrase(tokens[at], objects)


def _content(tokens: Sequence[Token]) -> list[Token]:
    return [each for each in tokens if each.targets or not each.is_filler]


def _is_verb(tokens: Sequence[Token], at: int) -> bool:
    """In "the door is open" and "I'll open it", nobody is told to open anything."""
    token = tokens[at]
    if not token.actions or not token.text.isascii():
        return bool(token.actions)
    before = tokens[at - 1] if at else None
    if token.text != token.verb:
        return before is not None and before.text in _BEFORE_ING
    if before is None:
        return True
    if before.actions and token.targets:
        return False
    is_lead_in = before.is_filler and before.text not in _NOT_BEFORE_A_VERB
    return is_lead_in or before.text in _ALSO_BEFORE_A_VERB


def _english_object(tokens: Sequence[Token]) -> list[Token]:
    if tokens and tokens[0].text in ("off", "down") and not tokens[0].targets:
        return [tokens[0]]  # "get off the rope" is another verb, which nobody declared
    objects: list[Token] = []
    for token in tokens:
        if _PREPOSITIONS.fullmatch(token.text) and not token.targets:
            if objects or token.text not in ("on", "at", "that", "in", "through"):
                break
        elif token.text in _INSTRUMENTS:
            break
        else:
            objects += _content([token])
    return objects


def _korean_object(tokens: Sequence[Token]) -> list[Token]:
    objects: list[Token] = []
    content = _content(tokens)
    for at, token in enumerate(content):
        is_place = bool(at and _POSITIONS.fullmatch(token.text))
        if is_place and at + 1 == len(content) and not token.text.endswith("서"):
            continue  # 바닥 위에 올라가: the place is the object
        # 문 옆의 상자, 늑대가 지키는 상자: what came so far only describes what follows.
        if (
            is_place
            or token.text.endswith(("으면", "이면", "오면", "하면"))
            or token.particle in ("의", "이", "가", "에서")
        ):
            objects = []
        elif _is_object(token) and not token.targets:
            objects = [token]
        else:
            objects.append(token)
    return objects


def _is_object(token: Token) -> bool:
    return is_korean(token.text) and token.text[-1] in "을를" and not token.is_filler
