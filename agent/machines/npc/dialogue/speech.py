"""What a character may say: the cutting of a reply to size, and the checks on it."""

import re
from collections.abc import Sequence
from itertools import pairwise

from agent.core.replies import without_thinking
from agent.machines.npc.language.text import LANGUAGE_NAMES, Language, language_of

MAX_SENTENCES = 3
_SENTENCE_END = re.compile(
    r"""(?<!\bMr)(?<!\bMrs)(?<!\bDr)(?<!\bSt)(?<!\.)(?:[!?。]+|\.(?!\.))["'”)]*(?=\s|$)"""
)
_PLAYER_LABELS = ("player", "user", "you", "traveler", "플레이어", "상대", "사용자")
# At the start of a line, any label. After a sentence, a name that a new sentence follows.
_LABEL = (
    r"\n\s*\**\w[\w ]{0,20}\**:|(?<=[.!?…*)\"”])\s+\**"
    r"(?:(?:[A-Z][\w']* ?){1,3}\**:\**\s*[A-Z\"“*(]|[가-힣]{1,6}\**:\**\s*[가-힣\"“])"
)
_OUT_OF_CHARACTER = re.compile(
    r"(?<![A-Za-z])(?:(?-i:A\.?I|NPC|LLM)|artificial intelligence|language model|chat ?bot|ChatGPT"
    r"|OpenAI|Hugging ?Face|(?:virtual|digital|helpful) assistant|computer program|video ?game"
    r"|(?:game|fictional|non-player) character|character in (?:a|the|this) (?:game|story)"
    r"|(?:I'm|I am) (?:just |only |merely )?(?:not real|fictional|part of (?:a|the) (?:game|story)"
    r"|an? (?:\w+ )?(?:character|computer|program|bot|machine|assistant|simulation)))"
    r"(?![A-Za-z])|인공\s?지능|언어\s?모델|챗봇|캐릭터|어시스턴트|컴퓨터\s?프로그램",
    re.IGNORECASE,
)


def spoken(reply: str, names: list[str], others: Sequence[str] = ()) -> str:
    """Up to three sentences, without a speaker's label, stage directions or anyone else's turn."""
    own, other = ("|".join(map(re.escape, each)) for each in (names, [*_PLAYER_LABELS, *others]))
    text = re.sub(rf"(?:^|(?<=[.!?…] ))\**(?:{own})\**:\**\s*", "", without_thinking(reply))
    text = re.split(rf"{_LABEL}|(?i:(?:^|(?<=[.!?…*)\"”]))\s*\**(?:the )?(?:{other})\**:)", text)[0]
    text = re.sub(
        r"^\[[^\[\]]*\]|\[[^\[\]]*:[^\[\]]*\]", "", text
    )  # a note in the prompt's own form
    text = " ".join(
        re.sub(
            r"(?:^|(?<=[.!?\"] ))\*[^*]+\*|\*|(?:^|(?<=^\")|(?<=[.!?…] ))\([^()]*\)", "", text
        ).split()
    )
    if text.startswith(('"', "“")):
        text = re.sub('["“”]', "", text).strip()
    ends = [each.end() for each in _SENTENCE_END.finditer(text)]
    return text[: ends[MAX_SENTENCES - 1]] if len(ends) >= MAX_SENTENCES else text


def sentences_of(text: str) -> tuple[list[str], str]:
    """Those that have ended, each with the space before it, and the rest."""
    ends = [0, *(each.end() for each in _SENTENCE_END.finditer(text))]
    return [text[start:end] for start, end in pairwise(ends)], text[ends[-1] :]


def is_full(text: str) -> bool:
    return len(_SENTENCE_END.findall(text)) >= MAX_SENTENCES


def is_out_of_character(text: str, persona: str) -> bool:
    """It works on an unfinished reply too. A persona that "is the ship's AI" may say so."""
    return any(
        not re.search(rf"\b(?:is|are) (?:an?|the) [\w' ]{{0,20}}{re.escape(found[0])}", persona)
        for found in _OUT_OF_CHARACTER.finditer(text.replace("\u2019", "'"))
    )


def fault_in(text: str, language: Language, persona: str) -> str | None:
    if not re.search(r"\w", text):
        return "it said nothing"
    if language_of(text, language) != language:
        return f"it was not in {LANGUAGE_NAMES[language]}"
    return "it stepped out of character" if is_out_of_character(text, persona) else None
