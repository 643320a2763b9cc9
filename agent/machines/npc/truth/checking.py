"""Checks a sentence against what the character knows in this turn."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cached_property

from agent.data.documents.values import Values
from agent.machines.npc.language.lexicon import is_filler, listed
from agent.machines.npc.language.numbers import Number, numbers_in
from agent.machines.npc.language.text import Language, is_korean, plain, words_of
from agent.machines.npc.routing.classifier import is_a_common_word
from agent.machines.npc.state import NpcContext, Turn
from agent.machines.npc.truth.deeds import deed_claimed
from agent.machines.npc.truth.topics import Topics

_CLAUSE_END = re.compile(r"[,;:](?!\d)|\s-+\s|[\u2013\u2014]|\b(?:and|but|while|so)\b")
_DENIAL = re.compile(r"(?:\bnot|n't|\bnever|\bthan)(?: [\w']+){0,3} \W?$")
_KOREAN_DENIAL = re.compile(r"\S*(?: \S+)? ?(?:아니|아냐|아닌|없|말고)")
_AGREES = re.compile(
    r"^\W*(?:(?:oh|ah|well),? )?(?:yes|yeah|yep|aye|indeed|right|correct|sure|exactly|of course"
    r"|deal|i did|it is|they are|[응네예]|그래요?)\b"
    r"|\b(?:that's|that is|you're|you are) (?:right|correct|so|true)\b|\b맞[아다지습]"
)
_ONE = ("one", "하나", "한")  # more often a pronoun than a count
_WORD = re.compile(r"[^\W\d_]+")
_ASKS_FOR_A_NAME = re.compile(r"\b(?:who|whom|whose|name|called)\b", re.IGNORECASE)


class Truth:
    def __init__(self, context: NpcContext, language: Language, turns: Sequence[Turn]) -> None:
        """The last of the turns is the one to answer."""
        self._context, self._language, self._turns = context, language, turns
        self._facts, self._line = turns[-1]["facts"], turns[-1]["text"]
        numbers = {name: numbers_in(value) for name, value in self._facts.items()}
        self._numbers = {name: {n.value for n in each} for name, each in numbers.items() if each}
        self._topics = Topics(self._numbers, context.vocabulary)

    def fault_in(self, sentence: str, before: str) -> str | None:
        """`before` is the reply so far."""
        if name := next(filter(self._is_invented, self._names_in(sentence)), None):
            return f"nothing that the character knows has the name {name}"
        if deed := deed_claimed(sentence, self._line, self._context.vocabulary, self._deeds):
            return f"it spoke of having done what no action did: {deed}"
        numbers = numbers_in(sentence)
        faults = (self._fault_of(each, numbers, sentence, before) for each in numbers)
        return self._agreement_in(sentence, before) or next(filter(None, faults), None)

    @cached_property
    def false_claims(self) -> dict[Number, list[str]]:
        """The player's numbers that are not those of the facts they are about, with those facts."""
        claims, line = numbers_in(self._line), self._line
        meant = {each: self._facts_meant(each, claims, line, "") for each in claims}
        return {
            claim: facts
            for claim, facts in meant.items()
            if facts and claim.value not in self._values_of(facts)
            if plain(line[claim.start : claim.end]) not in _ONE
        }

    def _agreement_in(self, sentence: str, before: str) -> str | None:
        """To a false claim, if the reply has not put it right."""
        if not (self.false_claims and _AGREES.search(plain(sentence))):
            return None
        stated = {each.value for each in numbers_in(f"{before} {sentence}")}
        for claim, facts in self.false_claims.items():
            if not stated & self._values_of(facts):
                return f"it agreed to {claim.value}, but {facts[0]} is {self._facts[facts[0]]}"
        return None

    def _values_of(self, facts: Iterable[str]) -> set[Decimal]:
        return {each for name in facts for each in self._numbers[name]}

    def _fault_of(
        self, number: Number, all_numbers: list[Number], sentence: str, before: str
    ) -> str | None:
        value, written = number.value, sentence[number.start : number.end]
        lead, tail = plain(sentence[: number.start]) + " ", plain(sentence[number.end :])
        unit = _unit_of(number, sentence)
        is_measured = bool(self._topics.terms_in(unit))
        if _is_no_count(plain(written), lead) or (
            plain(written) in _ONE and (len(all_numbers) > 1 or not is_measured)
        ):
            return None
        is_the_players = value in self._said
        is_doubted = sentence.endswith("?") and len(sentence.split()) <= 3
        if is_the_players and (is_doubted or _DENIAL.search(lead) or _KOREAN_DENIAL.match(tail)):
            return None
        if unit and not is_measured and self._known.find(f"{written} {unit}"):
            return None  # "12 years", in a sentence that also names a fact
        if facts := self._facts_meant(number, all_numbers, sentence, before):
            values, clause = self._values_of(facts), _clause_of(number, sentence)
            totals = {each * count for each in values for count in self._quantities}
            is_quantity = value in self._quantities and any(
                other.value in totals or (other.value in values and other.start in clause)
                for other in all_numbers
                if other is not number
            )
            if value in values | totals or is_quantity:
                return None
            return f"it said {written}, but {facts[0]} is {self._facts[facts[0]]}"
        if value in self._values_of(self._numbers) or value in self._other_numbers:
            return None
        return f"nothing that the character knows has the number {written}"

    def _facts_meant(
        self, number: Number, all_numbers: list[Number], sentence: str, before: str
    ) -> list[str]:
        """By its own clause, and where that leaves it open, by all that came just before."""
        clause = _clause_of(number, sentence)
        near = self._topics.terms_in(sentence[clause.start : clause.stop])
        far = self._topics.terms_in(f"{self._line} {before} {sentence[: clause.stop]}")
        unit = _unit_of(number, sentence)
        counts_another_thing = unit and not is_filler(unit) and not self._topics.terms_in(unit)
        # "Gold" alone does not say that it is a price, and not a purse or a reward.
        is_a_fact = number.value in self._values_of(self._numbers)
        scores = self._topics.about(near, far, by_measure=not (counts_another_thing or is_a_fact))
        for name in scores.keys() & self._turns[-1].get("topics", ()):
            scores[name] += 1
        places = sum(each.start in clause for each in all_numbers)
        enough = min(sorted(scores.values(), reverse=True)[:places], default=0)
        return [name for name, score in scores.items() if score >= enough]

    def _names_in(self, sentence: str) -> list[str]:
        """Any first word has a capital, so it counts only where a name was asked for."""
        names = []
        for word in _WORD.finditer(sentence):
            is_first = not re.search(r"\w[^\w.:!?\"“…]*$", sentence[: word.start()])
            may_be_one = not is_first or (
                _ASKS_FOR_A_NAME.search(self._line) and not _may_open_a_sentence(word[0].lower())
            )
            if may_be_one and word[0].istitle() and word[0].lower() not in listed("titles"):
                names.append(word[0])
        return names

    def _is_invented(self, name: str) -> bool:
        spellings = (name, name.removesuffix("s"), f"{name}s")
        return len(name) > 1 and not any(map(self._heard.find, spellings))

    @cached_property
    def _trusted(self) -> list[str]:
        """All that the game wrote, but the facts."""
        character, language = self._context.character, self._language
        voices = (character.main, *character.translations.values())
        texts = [
            *(text for each in voices for text in (each.persona, each.greeting, each.reminder)),
            *(reply for _, reply in character.voice(language).examples),
            *(entry.content for entry in character.book if entry.is_always_shown),
            *(each for turn in self._turns for each in turn["lore"]),
        ]
        shown = sorted({*texts} - self._context.withheld)
        return [*(character.filled(each, language) for each in shown), *self._deeds]

    @cached_property
    def _deeds(self) -> list[str]:
        """What has happened: events, and the orders that were carried out."""
        turns = [*self._context.older_turns, *self._turns]
        done = [t["content"] for t in turns if t["task"] == "ACTION" and not t["reply"]]
        return sorted({*done, *(t[key] for t in turns for key in ("event", "done") if key in t)})

    @cached_property
    def _known(self) -> Values:
        return Values("\n".join(self._trusted))

    @cached_property
    def _players_lines(self) -> list[str]:
        return [each for turn in self._turns for each in (turn["text"], *turn.get("memories", ()))]

    @cached_property
    def _said(self) -> set[Decimal]:
        return {each.value for each in numbers_in(self._line)}

    @cached_property
    def _quantities(self) -> set[Decimal]:
        """The 3 of "How much for 3 potions?"."""
        topics, line = self._topics, self._line
        return {
            each.value
            for each in numbers_in(line)
            if is_korean(line) or topics.things_in(topics.terms_in(_unit_of(each, line)))
        }

    @cached_property
    def _other_numbers(self) -> set[Decimal]:
        return {each.value for each in numbers_in("\n".join(self._trusted + self._players_lines))}

    @cached_property
    def _heard(self) -> Values:
        character, world = self._context.character, self._context.world
        texts = [
            *self._trusted,
            *self._players_lines,
            *(turn["reply"] or "" for turn in self._turns),
            *(f"{words_of(name)} {value}" for name, value in self._facts.items()),
            *map(words_of, world.names),
            *(alias for aliases in world.aliases.values() for alias in aliases),
            *character.names,
            character.player_in(self._language),
        ]
        return Values("\n".join(texts))


def _may_open_a_sentence(word: str) -> bool:
    is_listed = word in listed("openers") or is_filler(word) or is_a_common_word(word)
    return is_listed or word.endswith(("ing", "ed", "body", "one")) or bool(numbers_in(word))


def _clause_of(number: Number, sentence: str) -> range:
    ends = [each.span() for each in _CLAUSE_END.finditer(sentence)]
    start = max((end for _, end in ends if end <= number.start), default=0)
    end = min((begin for begin, _ in ends if begin >= number.end), default=len(sentence))
    return range(start, end)


def _unit_of(number: Number, text: str) -> str:
    """The word after it."""
    found = re.match(r"[ -]?(\w+)", plain(text[number.end :]))
    return found[1] if found else ""


def _is_no_count(written: str, lead: str) -> bool:
    """As in "a couple of things", "no one" and "that one"."""
    is_vague = re.search("couple|pair", written)
    return bool(is_vague or (written == "one" and re.search(r"\b(?:no|th\w+|each|any) $", lead)))
