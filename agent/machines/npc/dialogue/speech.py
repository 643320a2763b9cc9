"""What a character may say: the cutting of a reply to size, and the checks on it."""

import re

from agent.core.replies import without_thinking
from agent.machines.npc.language.text import Language, language_of

MAX_SENTENCES = 3
_SENTENCE_END = re.compile(
    r"""(?<!\bMr)(?<!\bMrs)(?<!\bDr)(?<!\bSt)(?<!\.)(?:[!?。]+|\.(?!\.))["'”)]*(?=\s|$)"""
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


def spoken(reply: str, names: list[str]) -> str:
    """Up to three sentences, without a speaker's label, stage directions or anyone else's turn."""
    text = without_thinking(reply)
    text = re.sub(rf"^\**(?:{'|'.join(map(re.escape, names))})\**:\**\s*", "", text)
    text = re.split(r"\n\s*\**\w[\w ]{0,20}\**:", text)[0]
    text = " ".join(
        re.sub(r"(?:^|(?<=[.!?\"] ))\*[^*]+\*|\*|(?:^|(?<=[.!?…] ))\([^()]*\)", "", text).split()
    )
    if text.startswith(('"', "“")):
        text = re.sub('["“”]', "", text)
    ends = [each.end() for each in _SENTENCE_END.finditer(text)]
    return text[: ends[MAX_SENTENCES - 1]] if len(ends) >= MAX_SENTENCES else text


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
        return f"it was not in {'Korean' if language == 'ko' else 'English'}"
    return "it stepped out of character" if is_out_of_character(text, persona) else None
