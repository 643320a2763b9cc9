"""Puts orders into a few words of the player's language."""

import re
from collections.abc import Sequence

from agent.machines.npc.language import korean
from agent.machines.npc.language.lexicon import is_direction, is_filler, is_speaker, lexicon, listed
from agent.machines.npc.language.text import Language, is_korean, plain, words_of
from agent.machines.npc.orders.verbs import first_verb
from agent.machines.npc.orders.vocabulary import Vocabulary, vocabulary_of
from agent.machines.npc.orders.world import Order, World

_POSITION = re.compile(r"(?:옆|앞|뒤|근처|위|아래|밑|안|속|너머|주변)(?:에|에서|의|에있는)?")


def summary_of(
    orders: Sequence[Order], line: str, vocabulary: Vocabulary, language: Language
) -> str:
    return ", ".join(_summary(each, line, vocabulary, language) for each in orders)


def _summary(order: Order, line: str, vocabulary: Vocabulary, language: Language) -> str:
    values = [*order.parameters.values()] if order.parameters else [order.target]
    count = [f"×{order.count}"] if order.count else []
    if vocabulary.world.actions is None:
        verb, nouns = order.action, [str(each) for each in values if each]
    else:
        verb = _verb(order.action, vocabulary) if language == "ko" else words_of(order.action)
        nouns = [_noun(str(v), line, vocabulary, language) for v in values if v is not None]
    if language == "en":
        return " ".join([verb, *nouns, *count])
    if verb == "이동" and nouns:
        nouns[0] = korean.towards(nouns[0])
    is_implied = not order.parameters and is_speaker(order.target or "")
    return " ".join([*([] if is_implied else nouns), verb, *count])


def _verb(action: str, vocabulary: Vocabulary) -> str:
    own = [alias for alias, names in vocabulary.verbs.items() if action in names]
    common = next((group for group in lexicon()["verbs"] if words_of(action) in group), own)
    return korean.nominal(next(filter(is_korean, common), words_of(action)))


def _noun(name: str, line: str, vocabulary: Vocabulary, language: Language) -> str:
    if name not in vocabulary.world.targets:
        return name
    if language == "en":
        return "me" if is_speaker(name) else words_of(name)
    said = [token.noun for token in vocabulary.tokens(plain(line)) if name in token.targets]
    known = [alias for alias, names in vocabulary.nouns.items() if name in names]
    return next(filter(is_korean, said + known), words_of(name))


def offer_of(orders: Sequence[Order], line: str, vocabulary: Vocabulary, language: Language) -> str:
    """As the character would say them."""
    if language == "ko":
        return summary_of(orders, line, vocabulary, language)
    return ", then ".join(_as_offer(each, line, vocabulary) for each in orders)


def counted_by(
    order: Order, parameter: str, line: str, vocabulary: Vocabulary, language: Language
) -> str:
    """What goes after "How many": the thing for an `amount`, and "coins" for `coins`."""
    if not (order.target and words_of(parameter) in listed("amount")):
        return words_of(parameter)
    noun = _noun(order.target, line, vocabulary, language)
    said = (each.text for each in vocabulary.tokens(plain(line)) if order.target in each.targets)
    return next(said, noun) if language == "en" else noun


def _as_offer(order: Order, line: str, vocabulary: Vocabulary) -> str:
    given = order.parameters or {}
    amounts = [name for name in given if words_of(name) in listed("amount")]
    if order.target and len(given) == 2 and amounts:
        thing, amount = counted_by(order, amounts[0], line, vocabulary, "en"), given[amounts[0]]
        is_in_agreement = (amount == 1) != thing.endswith("s")
        goods = f"{amount} {thing}" if is_in_agreement else f"{words_of(order.target)} ×{amount}"
        return f"{words_of(order.action)} {goods}"
    if order.parameters:  # no word order fits every signature
        named = (
            f"{words_of(name)}: {_noun(str(value), line, vocabulary, 'en')}"
            for name, value in order.parameters.items()
        )
        count = f" ×{order.count}" if order.count else ""
        text = f"{words_of(order.action)} ({', '.join(named)}){count}"
        return re.sub(r": me(?=[,)])", ": you", text)
    text, target = _summary(order, line, vocabulary, "en"), words_of(order.target or "")
    if target and not is_direction(target) and not is_speaker(target):
        text = re.sub(rf" (?={re.escape(target)}\b)", " the ", text, count=1)
    return re.sub(r"\bme\b", "you", text)


def gist_of(line: str, meaning: str, language: Language) -> str:
    """For a line that is not carried out: its verb and object, as near as they can be found."""
    text = re.sub(r"^(?:don't|do not|never|stop) ", "", plain(meaning)) if language == "en" else ""
    tokens = list(vocabulary_of(World()).tokens(text or plain(line)))
    words = [each.text for each in tokens if not is_filler(each.text)]
    if language == "en":
        return " ".join(words[:2]) or "…"
    if (at := first_verb(tokens)) is None:
        return " ".join(words[-2:]) or "…"
    verb = korean.nominal(tokens[at].verb)
    noun = _korean_object([each.text for each in tokens[:at] if not each.is_filler])
    return f"{noun} {verb}" if noun else verb


def _korean_object(words: list[str]) -> str | None:
    """The last of the words before a verb, unless it says where or when."""
    if len(words) > 1 and (place := _POSITION.fullmatch(words[-1])):
        if place[0].endswith("서"):
            return None
        words = words[:-1]  # in 바닥 위에 올라가, the place is the object
    if not words or words[-1].endswith(("으면", "이면", "오면", "하면")):
        return None
    return korean.without_particle(words[-1])[0]


def as_prohibition(summary: str, language: Language) -> str:
    return f"{summary} 금지" if language == "ko" else f"don't {summary}"
