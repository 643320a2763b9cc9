"""The words for a world's actions and targets, and the finding of them in a clause."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from agent.machines.npc.language import korean
from agent.machines.npc.language.lexicon import is_filler, lexicon
from agent.machines.npc.language.text import is_korean, plain, words_of
from agent.machines.npc.orders.world import World, names_in

_WORD = re.compile(r"[\w']+")
_UNSPACED = "\u3040-\u30ff\u4e00-\u9fff"  # Japanese and Chinese
_END = rf"(?:(?![\w'])|(?<=[{_UNSPACED}]))"
_MOVING = ("go", "run", "turn", "come", "jump", "swim", "flee")
_PARTICLES = {"up", "down", "on", "off", "out", "away", "back", "over"}


@dataclass(frozen=True)
class Token:
    text: str
    actions: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    verb: str = ""  # the alias that matched
    noun: str = ""
    particle: str = ""

    @property
    def is_filler(self) -> bool:
        return is_filler(self.text)


class Vocabulary:
    def __init__(self, world: World) -> None:
        self.world = world
        common_verbs = [group[0] for group in lexicon()["verbs"]]
        actions = common_verbs if world.actions is None else world.actions
        groups = [*lexicon()["directions"], lexicon()["speaker"]]
        self.verbs = _aliases(actions, world, lexicon()["verbs"])
        self.nouns = _aliases(world.targets, world, groups)
        self.moves = {name for verb in _MOVING for name in self.verbs.get(verb, ())}
        # In a shop, "I'll take it" is an order. Elsewhere the player does the taking.
        selling = self.verbs.get("sell", ()) if world.actions else ()
        self.trades = {*selling, *(self.verbs.get("buy", ()) if selling else ())}
        self.wares = {t for name in self.trades for t in names_in((world.actions or {})[name])}
        self._verbs_by_initial = _by_initial(self.verbs)
        self._nouns_by_initial = _by_initial(self.nouns)

    def tokens(self, clause: str) -> Iterator[Token]:
        clause = self._with_phrasal_verbs_joined(clause)
        at = 0
        while word := _WORD.search(clause, at):
            at = word.start()
            verb_end, verb = self._verb_at(clause, at)
            noun_end, noun, particle = self._noun_at(clause, at)
            end = max(verb_end, noun_end) or (at + 1 if _is_unspaced(word[0]) else word.end())
            yield Token(
                clause[at:end],
                self.verbs[verb] if verb_end == end else (),
                self.nouns[noun] if noun_end == end else (),
                verb,
                noun,
                particle,
            )
            at = end

    def _verb_at(self, clause: str, at: int) -> tuple[int, str]:
        found = [
            (match.end(), alias)
            for alias in self._verbs_by_initial.get(_initial(clause[at]), ())
            if (match := _verb_pattern(alias).match(clause, at))
        ]
        return max(found, key=lambda each: each[0], default=(0, ""))

    def _noun_at(self, clause: str, at: int) -> tuple[int, str, str]:
        found = []
        for alias in self._nouns_by_initial.get(_initial(clause[at]), ()):
            match = _noun_pattern(alias).match(clause, at)
            if not match:
                continue
            # Korean players often run a noun and its verb together.
            for end in (match.end(), match.end("noun")):
                runs_on = is_korean(alias) and (
                    clause[end : end + 1] == "좀"
                    or (end < len(clause) and self._verb_at(clause, end)[0])
                )
                if runs_on or re.compile(_END).match(clause, end):
                    particle = match.groupdict().get("particle") if end == match.end() else ""
                    found.append((end, alias, particle or ""))
                    break
        return max(found, key=lambda each: (each[0], len(each[1])), default=(0, "", ""))

    def _with_phrasal_verbs_joined(self, clause: str) -> str:
        """ "Turn the light off" becomes "turn off the light"."""
        words = clause.split()
        for first, word in enumerate(words):
            for last in range(first + 2, min(first + 7, len(words))):
                ends = last + 1 == len(words) or words[last + 1] in ("and", "for", "now", "please")
                if ends and words[last] in _PARTICLES and f"{word} {words[last]}" in self.verbs:
                    words.insert(first + 1, words.pop(last))
        return " ".join(words)


def vocabulary_of(world: World) -> Vocabulary:
    return _vocabulary(world.model_dump_json(include={"actions", "aliases", "examples"}))


@lru_cache(64)
def _vocabulary(world: str) -> Vocabulary:
    return Vocabulary(World.model_validate_json(world))


def _aliases(
    names: Iterable[str], world: World, groups: list[list[str]]
) -> dict[str, tuple[str, ...]]:
    """The names that each alias stands for. The world's own words win over the lexicon's."""
    own: dict[str, list[str]] = {}
    common: dict[str, list[str]] = {}
    for name in names:
        for alias in dict.fromkeys([words_of(name), *map(plain, world.aliases.get(name, ()))]):
            own.setdefault(alias or name, []).append(name)
        for alias in next((group for group in groups if words_of(name) in group), ()):
            common.setdefault(alias, []).append(name)
    extra = {alias: meant for alias, meant in common.items() if alias not in own}
    return {alias: tuple(meant) for alias, meant in (own | extra).items()}


def _initial(character: str) -> str:
    """A Korean syllable's first consonant, which no conjugation changes."""
    code = ord(character) - 0xAC00
    return str(code // 588) + "ㄱ" if 0 <= code < 11172 else character


def _by_initial(aliases: Iterable[str]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for alias in aliases:
        grouped.setdefault(_initial(alias[0]), []).append(alias)
    return grouped


def _is_unspaced(word: str) -> bool:
    return bool(re.match(f"[{_UNSPACED}]", word))


@lru_cache(10_000)
def _verb_pattern(alias: str) -> re.Pattern[str]:
    if re.search("[가-힣]$", alias):
        return re.compile(korean.verb_pattern(alias) + _END)
    first, space, rest = map(re.escape, alias.partition(" "))
    ing = rf"{re.escape(alias.partition(' ')[0].removesuffix('e'))}\w?ing"
    return re.compile(f"(?:{first}|{ing}){space}{rest}{_END}")


@lru_cache(10_000)
def _noun_pattern(alias: str) -> re.Pattern[str]:
    if is_korean(alias):
        return re.compile(f"(?P<noun>{korean.spaced(alias)}){korean.PARTICLE}")
    plural = f"|{re.escape(alias[:-1])}(?:ves|ies)" if alias[-1] in "fy" else ""
    return re.compile(
        f"(?P<noun>{re.escape(alias)}(?:e?s)?{plural})(?:(?=[가-힣]){korean.PARTICLE})?"
    )
