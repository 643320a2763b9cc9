"""The forms that a Korean verb takes in an order, and the particles that follow a noun."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal

Mood = Literal["request", "ban", "offer", "and"]

PARTICLE = (
    r"들?(?:\s?쪽)?"
    r"(?P<particle>에게|한테|으로|부터|까지|이랑|에서|[을를로에도만은는이가의랑와과])?[요도]?"
)
_AFTER_INFINITIVE = r"(?:라|요|서|야\w*|다오|달\w*|[줘주줄줬봐보볼놔놓둬두]\w*|버[려리]\w*)?"
_ASKING = r"(?:버려|놔|둬)?(?:라|요|[줘봐][요라]?|주라|주세요|줄래요?|주겠니|보자|보세요|다오)?"
_AFTER_STEM = r"(?:자|자고|자꾸나|지|고|게|게나|도록|거라|너라|기|기를|겠니|겠나)"
_AFTER_LINKED_STEM = r"(?:세요|셔요|십시오|십시다|시\w+|셨으면|실래요)"
_AFTER_FULL_STEM = r"(?:라|라고|라니까|렴|려무나)"

# Their last consonant changes before a vowel.
_IRREGULAR = {
    "줍": "주우",
    "굽": "구우",
    "눕": "누우",
    "돕": "도우",
    "걷": "걸으",
    "듣": "들으",
    "싣": "실으",
    "짓": "지으",
    "붓": "부으",
    "젓": "저으",
    "잇": "이으",
    "긋": "그으",
}
_WHOLE = {"하": "해", "따르": "따라", "치르": "치러", "들르": "들러", "돕": "도와", "푸": "퍼"}
_A, _EO, _O, _EU = "\u1161", "\u1165", "\u1169", "\u1173"
_L, _B = "\u11af", "\u11b8"
_MERGED = {_O: "\u116a", "\u116e": "\u116f", "\u1175": "\u1167", "\u116c": "\u116b"}
_UNCHANGED = (_A, _EO, "\u1162", "\u1166", "\u1167")


def _letters(text: str) -> str:
    return unicodedata.normalize("NFD", text)


def _joined(letters: str) -> str:
    return unicodedata.normalize("NFC", letters)


def _has_final(text: str) -> bool:
    return len(_letters(text[-1])) == 3


def _bright_or_dark(stem: str) -> str:
    return _A if stem and _letters(stem[-1])[1:2] in (_A, _O) else _EO


def _linked(stem: str) -> str:
    """The stem before an ending that starts with 으."""
    if stem[-1] in _IRREGULAR:
        return stem[:-1] + _IRREGULAR[stem[-1]]
    return stem + "으" if _has_final(stem) and not _letters(stem).endswith(_L) else stem


def infinitive(stem: str) -> str:
    """The -어 form: 열 gives 열어, 당기 gives 당겨, and 누르 gives 눌러."""
    for ending, whole in _WHOLE.items():
        if stem.endswith(ending):
            return stem.removesuffix(ending) + whole
    stem = _linked(stem) if stem[-1] in _IRREGULAR else stem
    letters, before = _letters(stem), stem[:-1]
    if _has_final(stem):
        return stem + _joined("\u110b" + _bright_or_dark(stem))
    if letters[-1] == _EU:
        doubled = _L if stem[-1] == "르" and before and not _has_final(before) else ""
        return _joined(_letters(before) + doubled + letters[-2] + _bright_or_dark(before))
    if letters[-1] in _MERGED:
        return _joined(letters[:-1] + _MERGED[letters[-1]])
    return stem if letters[-1] in _UNCHANGED else stem + "어"


def verb_pattern(alias: str) -> str:
    """An alias may be a dictionary form (열다), a spoken form (열어) or a noun (공격)."""
    if alias.endswith("하다") and len(alias) > 2:
        alias = alias.removesuffix("하다").strip()
    elif alias.endswith("다") and len(alias) > 1:
        return _forms(alias[:-1])
    noun = spaced(alias)
    as_noun = rf"{noun}[을를]?\s?(?:좀\s?)?(?:{_forms('하')}|부탁\w*|시작\w*|개시)"
    as_spoken = noun + _AFTER_INFINITIVE
    if _may_be_noun(alias):  # then only as the last word: 공격 멈춰 is no order to attack
        as_spoken += r"(?=\s?(?:$|[좀줘주줄봐]))"
    as_stem = f"|{_forms(alias)}" if len(alias) == 1 else ""
    return f"(?:{as_noun}|{as_spoken}{as_stem})"


def _may_be_noun(alias: str) -> bool:
    return _has_final(alias) or _letters(alias)[-1] not in (*_UNCHANGED, *_MERGED.values())


def _forms(stem: str) -> str:
    full = _linked(stem)
    linked = _joined(_letters(full).removesuffix(_L))
    short = _joined(_letters(stem).removesuffix(_L))
    forms = [
        spaced(infinitive(stem)) + _AFTER_INFINITIVE,
        spaced(stem) + _AFTER_STEM,
        spaced(linked) + _AFTER_LINKED_STEM,
        spaced(full) + _AFTER_FULL_STEM,
        spaced(_joined(_letters(linked) + _B)) + "시다",
        spaced(_joined(_letters(linked) + _L)) + r"(?:래|래요|\s?것)",
        spaced(short) + r"는\s?[게건]",
    ]
    return f"(?:{'|'.join(forms)})"


@lru_cache(10_000)
def has_mood(word: str, alias: str, mood: Mood) -> bool:
    """Stricter than `verb_pattern`: 열게 is a promise, and 열어줬어 is past."""
    word, alias = word.replace(" ", ""), alias.replace(" ", "")
    if not (alias.endswith("다") and len(alias) > 1 and _letters(alias[-2]) != alias[-2]):
        if mood == "request" and re.fullmatch(re.escape(alias) + _ASKING, word):
            return True
        alias += "하다"
    stem = alias[:-1]
    if stem.endswith("하") and len(stem) > 1:
        noun = re.escape(stem[:-1])
        if mood == "request" and re.fullmatch(noun + "(?:부탁해요?|개시)?", word):
            return True
        stem, word = "하", re.sub(f"^{noun}[을를]?", "", word)
    spoken, stem_as_is = re.escape(infinitive(stem)), re.escape(stem)
    linked = _joined(_letters(_linked(stem)).removesuffix(_L))
    will, let_us = (re.escape(_joined(_letters(linked) + final)) for final in (_L, _B))
    forms = {
        "request": f"{spoken}{_ASKING}|{stem_as_is}(?:자|거라|도록)"
        f"|{re.escape(linked)}(?:세요|십시오)|{let_us}시다",
        "ban": f"{stem_as_is}지",
        "offer": f"(?:{will}|{spoken}[줄볼])까요?|{spoken}",
        "and": f"{stem_as_is}고",
    }
    return bool(re.fullmatch(forms[mood], word))


def without_particle(word: str) -> tuple[str, str]:
    found = re.search(
        r"(?<=.)(?:으로|에게|한테|에서|[을를은는에가면]|(?<![통미난화])로)(?=요?$)", word
    )
    return (word[: found.start()], found[0]) if found else (word, "")


def spaced(text: str) -> str:
    """Players leave spaces out."""
    return r"\s?".join(map(re.escape, text.split()))


def nominal(alias: str) -> str:
    """A verb as a label: 열다 gives 열기, and 공격하다 gives 공격."""
    if alias.endswith("하다") and len(alias) > 2:
        return alias.removesuffix("하다").strip()
    return alias[:-1] + "기" if alias.endswith("다") and len(alias) > 1 else alias


def towards(noun: str) -> str:
    if noun.endswith("로"):
        return noun
    return noun + ("으로" if _has_final(noun) and not _letters(noun).endswith(_L) else "로")
