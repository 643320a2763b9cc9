"""The fast path: reads a line with no model, but only if it can account for every word."""

import re
from functools import cache
from typing import Literal, NamedTuple

from agent.machines.npc.language import korean
from agent.machines.npc.language.lexicon import is_direction, is_speaker, lexicon, listed
from agent.machines.npc.language.text import is_korean, plain, words_of
from agent.machines.npc.orders.parameters import read_parameters
from agent.machines.npc.orders.trading import as_an_order
from agent.machines.npc.orders.vocabulary import Token, Vocabulary
from agent.machines.npc.orders.world import MAX_COUNT, Order

MAX_ORDERS = 8
_ARTICLES = ("the", "a", "an")
_DETERMINERS = (*_ARTICLES, "this", "that", "these", "those", "your")
_OBJECT_PARTICLES = ("", "을", "를", "만", "도", "부터")
_TOWARDS = ("로", "으로", "까지")
_ASKS = re.compile(
    r"\b(?:can|could|would|will|\w+n't) (?:you|u)\b|^why not |\bplease\b"
    r"|(?:래|겠니|수 있\w+)요?\W*$"
)
# Longer ways to say 줄래. Some look negative or conditional, and are only polite.
_POLITE = re.compile(
    r"주(?:시?면 ?안 ?(?:될까요?|(?:돼요?|되나요?)(?=\?))|지 ?않(?:을래요?|겠[어니]요?))"
    r"|주시겠(?:어요|습니까)|주실래요|주십시오|(?:줬|주셨)으면 (?:좋겠|해)[어다]?요?"
    r"|(?:줄|주실) ?수 ?있(?:어|니|나|을까)요?"
)
_EXCLUSIONS = [
    re.compile(r"(?P<asked>[^,]+), not (?:the )?(?P<not>[^,]+?)[.!]*"),
    re.compile(r"(?P<not>(?:don'?t|do not) [^,]+), (?P<asked>[^,]+)"),
    re.compile(r"(?P<not>.+?) ?말고,? (?P<asked>.+)"),
]
_STEPS = re.compile(r"^take (\w+) steps? (.+)")
_BAN = re.compile(r"^(?:don'?t|do not|never) |(?<=지) ?마(?:라|요|세요)?$")
_OFFER = re.compile(r"(?:shall i|should i|(?:do you )?want me to|would you like me to) (.+)")
# Each gives the clause that comes first in time as `first`.
_SEQUENCES = (
    r"before (?:you )?(?P<second>[^,]+), (?P<first>.+)",
    r"after (?:you )?(?P<first>[^,]+), (?P<second>.+)",
    r"(?P<first>.+) before (?:you )?(?P<second>.+)",
    r"(?P<second>.+) after (?:you )?(?P<first>.+)",
)


class Exact(NamedTuple):
    orders: list[Order]
    is_forbidden: bool = False


def read_exactly(line: str, vocabulary: Vocabulary) -> Exact | None:
    text = _POLITE.sub("줄래", plain(line))
    for phrase in vocabulary.world.examples:
        if _bare(plain(phrase.text)) == _bare(text):
            return Exact([phrase.order])
    if (wish := as_an_order(bare := _bare(text), vocabulary)) != bare:
        text = wish
    if "?" in text and not _ASKS.search(text):
        return None
    if exclusion := next(filter(None, (each.fullmatch(text) for each in _EXCLUSIONS)), None):
        return _with_an_exclusion(exclusion["asked"], exclusion["not"], vocabulary)
    text, bans = _BAN.subn("", _bare(re.sub(r"^wait, (?=.*\w \w)", "", text)))
    orders = _orders(text, vocabulary, "ban" if bans else "request")
    # "Wait and open the door" may be one order, and a ban may or may not reach past a comma.
    if not orders or (len(orders) > 1 and (bans or not all(each.target for each in orders))):
        return None
    return Exact(orders, bool(bans)) if len(orders) <= MAX_ORDERS else None


def _with_an_exclusion(asked: str, excluded: str, vocabulary: Vocabulary) -> Exact | None:
    """What is ruled out must be read too: another thing, or a whole other order."""
    orders = _orders(_bare(asked), vocabulary, "request")
    if len(orders) != 1:
        return None
    tokens = list(vocabulary.tokens(excluded))
    if len(tokens) == 1 and tokens[0].targets:
        is_apart = orders[0].target not in tokens[0].targets
    else:
        banned = _orders(_bare(_BAN.sub("", excluded)), vocabulary, "ban")
        pairs = [(each.action, each.target) for each in banned]
        is_apart = len(pairs) == 1 and (orders[0].action, orders[0].target) not in pairs
    return Exact(orders) if is_apart else None


def offer_in(reply: str, vocabulary: Vocabulary) -> list[Order]:
    """What the character's last sentence offers to do, as in "Shall I open the gate?"."""
    last = re.split(r"(?<=[.!?]) ", plain(reply))[-1]
    if not last.endswith("?") or vocabulary.world.actions is None:
        return []
    if is_korean(last):
        return _orders(_bare(re.sub(r"\b[내제]가 ", "", last)), vocabulary, "offer")
    offered = _OFFER.fullmatch(_bare(last))
    return _orders(offered[1].removesuffix(" for you"), vocabulary, "request") if offered else []


def answer_in(line: str) -> Literal["yes", "no"] | None:
    text = " ".join(re.findall(r"[\w'?]+", plain(line))) + " "
    answers: tuple[Literal["yes", "no"], ...] = ("yes", "no")
    return next((each for each in answers if re.fullmatch(f"(?:{_one_of(each)} )+", text)), None)


def count_in(command: str) -> int | None:
    """For a command that the model wrote, which has its numbers in digits."""
    found = re.search(r"(?<![\d.-])\b(\d{1,4}|twice)\b(?!\.\d)", command)
    return (found and _number(found[1])) or None


@cache
def _one_of(name: str) -> str:
    return f"(?:{'|'.join(map(re.escape, sorted(listed(name), key=len, reverse=True)))})"


def _bare(text: str) -> str:
    """Without the courtesies around it."""
    text = re.sub(rf"^(?:{_one_of('before')}[,!]? )+", "", text.strip(" .,!?~"))
    while (shorter := re.sub(rf"[,.!?]? {_one_of('after')}$", "", text)) != text:
        text = shorter
    return text


def _orders(text: str, vocabulary: Vocabulary, mood: korean.Mood) -> list[Order]:
    if is_korean(text):
        found = _korean_orders(text, vocabulary, mood)
    else:
        sequence = next(filter(None, (re.fullmatch(each, text) for each in _SEQUENCES)), None)
        whole = f"{sequence['first']}, {sequence['second']}" if sequence else text
        clauses = re.split(r"(?:[,;]|[.!]+)(?: and| then)* |(?: and| then)+ ", whole)
        takes_ing = bool(sequence) or text.startswith("mind ")
        found = [_english_order(_bare(each), vocabulary, takes_ing) for each in clauses]
    return [each for each in found if each] if all(found) else []


def _english_order(clause: str, vocabulary: Vocabulary, takes_ing: bool) -> Order | None:
    clause, count = clause.removeprefix("mind ") if takes_ing else clause, None
    if steps := _STEPS.match(clause):
        clause = f"step {steps[2]}" if steps[1] == "a" else f"step {steps[2]} {steps[1]} steps"
    clause = re.sub(r" (?:over|a (?:little|bit))(?= to )", "", clause.replace(" onto ", " on "))
    if times := re.search(r" (?:(\w+) (?:times|steps?)|(twice))$", clause):
        clause, count = clause[: times.start()], _number(times[1] or times[2])
        if count is None:
            return None
    # Tokens skip signs, which may mean anything.
    tokens = [] if re.search(r"[^\w' ]", clause) else list(vocabulary.tokens(clause))
    if len(tokens) > 1 and tokens[0].text == "go" and tokens[1].actions and not tokens[1].targets:
        del tokens[0]
    has_verb = tokens and tokens[0].actions and (tokens[0].text == tokens[0].verb or takes_ing)
    verb = tokens.pop(0) if has_verb else None
    if verb and count is None and (order := _with_parameters(verb, tokens, vocabulary)):
        return order
    is_towards = len(tokens) > 1 and tokens[0].text in ("to", "towards")
    rest = tokens[1:] if is_towards else tokens
    determiner = rest.pop(0).text if len(rest) > 1 and rest[0].text in _DETERMINERS else None
    if len(rest) > 1 and count is None and not rest[0].targets and _number(rest[0].text):
        count = _number(rest.pop(0).text)
    if vocabulary.world.actions is not None:
        rest = _without_its_side(rest)
        if verb and [each.text for each in rest[1:]] == ["one"]:  # "the green one"
            named = (
                t for t in vocabulary.world.targets if words_of(t).split()[:-1] == [rest[0].text]
            )
            rest = [Token("one", targets=tuple(named))]
        return _declared_order(verb, rest, is_towards, count, vocabulary)
    words = [each.text for each in rest]
    is_known = len(words) == 1 and (is_direction(words[0]) or is_speaker(words[0]))
    if words and not is_known and determiner not in _ARTICLES:
        return None
    action = verb and ("move" if verb.actions[0] == "move" else verb.verb)
    return _free_order(
        action or ("move" if words and is_direction(words[0]) else None), words, count
    )


def _korean_orders(text: str, vocabulary: Vocabulary, mood: korean.Mood) -> list[Order | None]:
    text = re.sub(rf"(?<!\w){_one_of('anywhere')}(?!\w)|(?<=\w)좀", " ", text)
    text = re.sub(r"(?<!\w)(?:내|제) 뒤[를로]?(?= +따라)", "나를", text)
    if re.search(r"[^\w ,]", text):
        return [None]
    tokens = list(vocabulary.tokens(text))
    found: list[Order | None] = []
    start = 0
    for at, token in enumerate(tokens):
        is_last = at + 1 == len(tokens)
        is_verb = token.actions and korean.has_mood(
            token.text, token.verb, mood if is_last else "and"
        )
        if is_verb:
            found.append(_korean_order(token, tokens[start:at], vocabulary))
            start = at + 1
        elif is_last:  # with no verb, only a direction is an order
            is_alone = not found and mood == "request"
            found.append(_korean_order(None, tokens, vocabulary) if is_alone else None)
    return found


def _korean_order(verb: Token | None, rest: list[Token], vocabulary: Vocabulary) -> Order | None:
    if verb and (order := _with_parameters(verb, rest, vocabulary)):
        return order
    count = None
    for size in (1, 2):
        ending = "".join(each.text for each in rest[-size:])
        counted = re.fullmatch(r"(\w+?)(?:개|번|칸|마리|걸음)[만을를]?", ending)
        if counted and count is None and (count := _number(counted[1])):
            rest = rest[:-size]
    if vocabulary.world.actions is not None:
        if len(rest) > 1 and rest[-1].text == "위에" and not rest[-2].particle:
            rest = rest[:-1]
        rest = _without_its_side(rest)
        particle = rest[0].particle if rest else ""
        if particle not in (*_OBJECT_PARTICLES, *_TOWARDS, "에"):
            return None
        return _declared_order(verb, rest, particle in _TOWARDS, count, vocabulary)
    words = [each.text for each in rest]
    noun, particle = korean.without_particle(words.pop()) if words else ("", "")
    is_thing = particle in _OBJECT_PARTICLES and not {noun, noun + particle} & listed("vague")
    if noun and not (is_direction(noun) or is_thing):
        return None
    action = korean.nominal(_korean_name(verb)) if verb else "이동" if is_direction(noun) else None
    return _free_order(action, [*words, noun] if noun else [], count)


def _with_parameters(verb: Token, rest: list[Token], vocabulary: Vocabulary) -> Order | None:
    signatures = [(vocabulary.world.actions or {}).get(each) for each in verb.actions]
    has_them = len(signatures) == 1 and isinstance(signatures[0], dict)
    return read_parameters(verb.actions[0], rest, vocabulary) if has_them else None


def _without_its_side(rest: list[Token]) -> list[Token]:
    """In "왼쪽 빨간 바닥" and "the red tile on the left", a side only says where the thing is."""
    words = [each.text for each in rest]
    sides = [*lexicon()["directions"][0], *lexicon()["directions"][1]]
    if len(rest) == 2 and words[0].removesuffix("의").removesuffix("에") in sides:
        thing = rest[1]
    elif (
        len(rest) == 4
        and words[1] in ("on", "to")
        and words[2] in ("the", "your")
        and words[3] in sides
    ):
        thing = rest[0]
    else:
        return rest
    is_a_thing = thing.targets and not any(is_direction(each) for each in thing.targets)
    return [thing] if is_a_thing else rest


def _korean_name(verb: Token) -> str:
    group = next(group for group in lexicon()["verbs"] if group[0] == verb.actions[0])
    return str(next(filter(is_korean, group)))


def _declared_order(
    verb: Token | None,
    rest: list[Token],
    is_towards: bool,
    count: int | None,
    vocabulary: Vocabulary,
) -> Order | None:
    world, moves = vocabulary.world, vocabulary.moves
    if len(rest) > 1:
        return None
    found = []
    for action in verb.actions if verb else vocabulary.verbs.get("go", ()):
        allowed = (world.actions or {})[action]
        if isinstance(allowed, dict) or (is_towards and action not in moves):
            continue
        # With no object, the target is the only one that there is.
        named = rest[0].targets if rest else allowed if len(allowed) == 1 else [None]
        for target in named:
            order = Order(action=action, target=target, count=count)
            if world.allows(order) and (verb or (rest and is_direction(target or ""))):
                found.append(order)
    return found[0] if len(found) == 1 else None


def _free_order(action: str | None, words: list[str], count: int | None) -> Order | None:
    """Any one word may be a target, after words that say which one is meant."""
    if action is None or not all(is_direction(w) or w in listed("which") for w in words[:-1]):
        return None
    return Order(action=action, target=" ".join(words[-2:]) or None, count=count)


def _number(word: str) -> int | None:
    is_digits = word.isascii() and word.isdigit() and len(word) < len(str(MAX_COUNT))
    number: int | None = int(word) if is_digits else lexicon()["numbers"].get(word)
    return number or None
