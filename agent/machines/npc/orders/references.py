"""What a line leaves to the turns before it: the thing that "it" is, or the whole order.

A small model that is shown earlier orders tends to give them again. So a line with words of its
own is restated alone, and its pronouns are filled in here.
"""

import re
from collections.abc import Sequence

from agent.machines.npc.language.lexicon import is_direction, is_speaker
from agent.machines.npc.language.numbers import numbers_in
from agent.machines.npc.language.text import language_of, words_of
from agent.machines.npc.orders.exact import answer_in, read_exactly
from agent.machines.npc.orders.mentions import has_a_verb, mentioned, other_words
from agent.machines.npc.orders.summary import summary_of
from agent.machines.npc.orders.vocabulary import Vocabulary
from agent.machines.npc.orders.world import Order, names_in
from agent.machines.npc.state import Turn

_RECENT_TURNS = 2
_AGAIN = re.compile(r"\b(?:again|more|repeat|또|다시|더)\b", re.I)
_PRONOUN = re.compile(r"\b(?:it|them|him|her|(?:that|this)(?: one| thing|(?=\W*$)))\b", re.I)


def said_in(turn: Turn) -> str:
    return f"{turn['text']} {turn['reply'] or turn['content']}"


def things_in(text: str, vocabulary: Vocabulary) -> set[str]:
    return {
        name
        for name in mentioned(text, vocabulary)
        if not is_direction(name) and not is_speaker(name)
    }


def last_named(history: Sequence[Turn], vocabulary: Vocabulary) -> set[str]:
    for turn in reversed(history[-_RECENT_TURNS:]):
        if things := things_in(said_in(turn), vocabulary):
            return things
    return set()


def things_meant(line: str, history: Sequence[Turn], vocabulary: Vocabulary) -> set[str]:
    """Those that it names, or else counts, as "two, then" does."""
    counted = last_named(history, vocabulary) if numbers_in(line) else set()
    return things_in(line, vocabulary) or counted


def turns_needed(line: str, history: Sequence[Turn], vocabulary: Vocabulary) -> Sequence[Turn]:
    """The last turn, for a line such as "sure, why not" or "the gate too"."""
    has_words = mentioned(line, vocabulary) and other_words(line, vocabulary)
    stands_alone = answer_in(line) is None and (has_words or has_a_verb(line, vocabulary))
    return [] if stands_alone else history[-1:]


def has_a_pronoun(command: str, vocabulary: Vocabulary) -> bool:
    return bool(_PRONOUN.search(command)) and not things_in(command, vocabulary)


def filled_in(command: str, things: set[str], vocabulary: Vocabulary) -> str | None:
    """The command with a name for its pronoun, if just one of the things fits."""
    if not has_a_pronoun(command, vocabulary):
        return None
    before, after = _PRONOUN.split(command, 1)
    filled = [f"{before}the {words_of(each)}{after}" for each in things]
    fitting = [each for each in filled if read_exactly(each, vocabulary)] or filled
    return fitting[0] if len(fitting) == 1 else None


def with_its_target(order: Order, things: set[str], vocabulary: Vocabulary) -> Order | None:
    """For an order whose target the player did not name. None if it would be a guess."""
    allowed = names_in((vocabulary.world.actions or {}).get(order.action, []))
    fitting = things & {*allowed}
    if len(allowed) <= 1 or (order.parameters and fitting >= {order.target}):
        return order
    if len(fitting) != 1 or order.parameters:
        return None
    return order.model_copy(update={"target": fitting.pop()})


def may_be_copied(order: Order, line: str, shown: Sequence[Turn], vocabulary: Vocabulary) -> bool:
    """Whether the model may only have copied an order from the turn that it was shown."""
    return not _AGAIN.search(line) and any(
        summary_of([order], turn["text"], vocabulary, language_of(turn["content"]))
        in turn["content"]
        for turn in shown
        if turn["task"] == "ACTION"
    )
