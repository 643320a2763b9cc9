"""Faults of form that show in an output without knowing the right one. It reads English."""

import re

from agent.core.text import one_line

_OBJECT = re.compile(r"<[\w. ]+ (?:object )?at 0x[0-9a-f]+>|\bdict_(?:keys|values|items)\(")
_BYTES = re.compile(r"""b(['"]).*\1""")
_COLLECTION = re.compile(r"\[.*\]|\{'.*\}|\('.*\)")
_ASKS_FOR_PYTHON = re.compile(r"repr|literal|object|address|byte", re.IGNORECASE)
_ASKS_FOR_COLLECTION = re.compile(
    r"as an? \w* ?(list|tuple|set)|(the|a) list|array|json|dict|matri|vector|bracket|\[|\{",
    re.IGNORECASE,
)
_COUNTS = ["no", "one", "two", "three", "four", "five", "six"]
_PLACES = re.compile(
    rf"\b(?:with|using) (?:exactly )?(\d|{'|'.join(_COUNTS)}) decimal(?:s| places?)?\b(?! \w+er)",
    re.IGNORECASE,
)
_LONE_NUMBER = re.compile(r"-?\d+(?:\.(\d+))?%?")


def wrong_form(printed: str, inputs: str, requirements: str) -> str | None:
    if not requirements.isascii():
        return None
    if _is_a_stray_repr(printed, inputs, requirements):
        return f"printed Python's own notation, not text: {one_line(printed, 80)!r}"
    stated = {count.lower() for count in _PLACES.findall(requirements)}
    if len(stated) == 1 and (number := _LONE_NUMBER.fullmatch(printed)):
        [count] = stated
        # "Read prices with two decimals and print how many there are" is about the input.
        about_output = re.search(rf"(?i)print(?:(?!\. ).)*{count} decimal", requirements[:2000])
        places = int(count) if count.isdecimal() else _COUNTS.index(count)
        if about_output and len(number[1] or "") != places:
            return f"printed {one_line(printed, 80)}, which does not have {count} decimals"
    return None


def _is_a_stray_repr(printed: str, inputs: str, requirements: str) -> bool:
    if _ASKS_FOR_PYTHON.search(requirements):
        return False
    if _OBJECT.search(printed[:2000]) or _BYTES.fullmatch(printed):
        return printed[:20] not in inputs
    may_be_meant = _ASKS_FOR_COLLECTION.search(requirements) and "per line" not in requirements
    return bool(_COLLECTION.fullmatch(printed)) and not may_be_meant and printed[0] not in inputs
