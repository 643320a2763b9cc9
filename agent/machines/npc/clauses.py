"""Splits an order into what is asked for and what is ruled out."""

import re
from dataclasses import dataclass, field

from agent.machines.npc.language import plain
from agent.machines.npc.vocabulary import is_filler

# These look negative or conditional, and are only polite.
_POLITE = re.compile(
    r"\b(?:why (?:don'?t (?:you|we)|not)|(?:won|can|couldn|wouldn)'?t you|at once|once more"
    r"|(?:don'?t|do not) (?:forget|hesitate) to|if you (?:could|can|would|don'?t mind)"
    r"|right (?:now|away|t?here)|all right|hurry up)\b"
    r"|[주줬][으시셨]*면\s?(?:안\s?[돼되될]\w*|좋\w*|해\w*|고맙\w*|감사\w*)|주지\s?않[을겠]\w*|괜찮\w*면"
)
_CONDITION = re.compile(
    r"\b(?:if|when|whenever|unless|after|once|later|as soon as)\b"
    r"|\w(?<![화정측표지라수장벽])면\b(?!\s?안)|나중에|이따가?\b"
)
# It rules out what follows it. A few are of other languages that aliases may be in.
_NOT_AFTER = re.compile(
    r"\b(?:\w+n't|dont|do not|cannot|not|never|no|nor|without|instead of|rather than|except"
    r"|avoid|refrain|forbid|cancel|quit|cease|stop(?= \w+ing\b)|ne|non|não|nie|не)\b"
)
# It rules out what comes before it.
_NOT_BEFORE = re.compile(r"지[는도]?\s?[마말]\w*|말고|아니라|아니고|대신에?|빼고")
_NOT_AT_ALL = re.compile(
    r"\b(?:안|못|그만\w*|안[돼되]\w*|nicht|kein\w*|pas)\b|면\s?안|지\s?않|금지|중지|중단|취소|필요\s?없"
    r"|ないで|不要|别"
)


@dataclass
class Clauses:
    asked: list[str] = field(default_factory=list)
    ruled_out: list[str] = field(default_factory=list)
    is_conditional: bool = False


def clauses_of(line: str) -> Clauses:
    text = re.sub(r"\btake (?:\w+ ){1,2}steps?\b", "step", _POLITE.sub(" ", plain(line)))
    clauses = Clauses(is_conditional=bool(_CONDITION.search(text)))
    for sentence in re.split(r"[.;!?…]+", text):
        still_negated = was_negated = False
        for part in map(str.strip, re.split(r"[,:~—]|\s-\s|\bbut\b|\binstead\b(?! of)", sentence)):
            if not part or part == "no":
                continue
            if still_negated or (was_negated and part.startswith("or ")):
                clauses.ruled_out.append(part)
                continue
            asked, ruled_out = _split(part)
            clauses.asked += filter(None, [asked.strip()])
            clauses.ruled_out += filter(None, [ruled_out.strip()])
            was_negated = bool(ruled_out)
            # A bare "don't" takes back what came before, and rules out the rest of its sentence.
            if was_negated and _is_bare(part):
                clauses.ruled_out[:0], clauses.asked = clauses.asked, []
                still_negated = True
    return clauses


def _split(part: str) -> tuple[str, str]:
    if before := list(_NOT_BEFORE.finditer(part)):
        asked, also = _split(part[before[-1].end() :])
        return asked, part[: before[-1].end()] + also
    if _NOT_AT_ALL.search(part):
        return "", part
    after = _NOT_AFTER.search(part)
    return (part[: after.start()], part[after.start() :]) if after else (part, "")


def _is_bare(part: str) -> bool:
    return all(map(is_filler, without_negation(part).split())) or part.endswith(("don't", "dont"))


def without_negation(clause: str) -> str:
    """The order that a prohibition is the opposite of."""
    clause = re.sub(r"지[는도]?\s?[마말]\w*|으?면\s?안\s?[돼되]\w*", "지 ", clause)
    clause = re.sub(r"\b(?:stop|quit|no)(?= \w+ing\b)", "keep", clause)
    return _NOT_AFTER.sub(" ", _NOT_AT_ALL.sub(" ", clause)).strip()
