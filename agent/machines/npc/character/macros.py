"""Fills in the {{…}} macros of character cards. Any other text in braces stays as it is."""

import random
import re

_NAME = re.compile(r"\{\{(char|user)\}\}|<(bot|char|user)>", re.IGNORECASE)
_MACRO = re.compile(
    r"\{\{(?:(//)|(comment|hidden_key|random|pick|roll|reverse)::?)((?:[^{}]|\{\{\w+\}\})*)\}\}",
    re.IGNORECASE,
)


def filled(text: str, character: str, player: str) -> str:
    def name(found: re.Match[str]) -> str:
        return player if (found[1] or found[2]).lower() == "user" else character

    return _NAME.sub(name, _MACRO.sub(_value, text))


def _value(found: re.Match[str]) -> str:
    macro, argument = (found[1] or found[2]).lower(), found[3]
    # The same in every turn, since a prompt that changed would have to be read again.
    dice = random.Random(f"{found.string}{found.start()}")
    if macro in ("random", "pick"):
        return dice.choice(re.split(r"(?<!\\),|::", argument)).replace("\\,", ",")
    if macro == "roll":
        sides = re.fullmatch(r"\s*[dD]?([1-9][0-9]{0,8})\s*", argument)
        return str(dice.randint(1, int(sides[1]))) if sides else ""
    return argument[::-1] if macro == "reverse" else ""
