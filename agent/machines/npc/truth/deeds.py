"""Finds where a character says that it did one of the world's actions, though it did not."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from agent.machines.npc.language import korean
from agent.machines.npc.language.lexicon import is_speaker, lexicon
from agent.machines.npc.language.text import is_korean, plain, words_of
from agent.machines.npc.orders.mentions import mentioned
from agent.machines.npc.orders.vocabulary import Vocabulary
from agent.machines.npc.orders.world import names_in

_I = r"\bi(?:'ve|'m| have| am)?(?: (?:just|already|now))? "
_HANDING_OVER = re.compile(r"\bhere (?:you (?:go|are)|(?:is|are) your)\b|\bhere's your\b|받아[.!]")
_LONG_AGO = re.compile(r"\b(?:ago|yesterday|once|last \w+|when|if|years?)\b|예전|어제|옛날|전에")


def deed_claimed(
    sentence: str, line: str, vocabulary: Vocabulary, happened: Sequence[str]
) -> str | None:
    """`happened` are the orders carried out and the events. `line` says what "it" may be."""
    text, actions = plain(sentence), vocabulary.world.actions or {}
    if text.endswith("?") or _LONG_AGO.search(text):
        return None
    if _HANDING_OVER.search(text):
        giving = (*vocabulary.verbs.get("give", ()), *vocabulary.verbs.get("sell", ()))
        if giving:
            return words_of(giving[0])
    for action, rest in _claims(text, vocabulary):
        is_pronoun = is_korean(rest) or re.match(r" (?:it|them|that|you)\b", rest)
        named = mentioned(rest, vocabulary) - {"player"}
        named = named or (mentioned(line, vocabulary) if is_pronoun else set())
        for thing in sorted(t for t in named & {*names_in(actions[action])} if not is_speaker(t)):
            if not any(_tells_of(plain(each), action, thing, vocabulary) for each in happened):
                return f"{words_of(action)} {words_of(thing)}"
    return None


def _claims(text: str, vocabulary: Vocabulary) -> Iterator[tuple[str, str]]:
    """Each action that is said of the speaker as done or under way, and the words of its object."""
    for alias, actions in vocabulary.verbs.items() if vocabulary.world.actions else ():
        if is_korean(alias):
            found = re.search(_past(alias), text)
            has_another_subject = re.search(r"(?<!\b[내제])[이가] ", text)
            rest = text if found and not has_another_subject else None
        else:
            found = re.search(rf"{_I}{_past(alias)}\b", text)
            rest = text[found.end() :] if found else None
        yield from ((action, rest) for action in actions if rest is not None)


def _tells_of(text: str, action: str, thing: str, vocabulary: Vocabulary) -> bool:
    spellings = (
        each
        for alias, actions in vocabulary.verbs.items()
        if action in actions
        for each in (_past(alias), re.escape(korean.nominal(alias)))
    )
    return thing in mentioned(text, vocabulary) and any(re.search(each, text) for each in spellings)


def _past(alias: str) -> str:
    if is_korean(alias):
        stem = alias[:-1] if alias.endswith("다") and len(alias) > 1 else f"{alias}하"
        spoken = korean.infinitive(stem)
        past = unicodedata.normalize("NFC", f"{spoken}\u11bb")
        return f"(?:{re.escape(past)}|{re.escape(spoken)} ?[줬놨뒀])"
    verb, _, particle = alias.partition(" ")
    regular = rf"{re.escape(re.sub('[ey]$', '', verb))}\w?(?:ed|ing)"
    forms = "|".join([regular, *lexicon()["past"].get(verb, "").split()])
    return f"(?:{forms})" + (rf"(?=.* {re.escape(particle)}\b)" if particle else "")
