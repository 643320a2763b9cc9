"""Which words of a clause tell somebody to do something."""

from collections.abc import Sequence

from agent.machines.npc.orders.vocabulary import Token

_BEFORE_ING = {"mind", "start", "keep", "try", "about", "continue", "begin", "get"}
_NOT_BEFORE_A_VERB = {"a", "an", "the", "this", "that", "my", "your", "i", "we", "it", "me"}
_ALSO_BEFORE_A_VERB = {"gotta", "try", "come", "help", "do", "also", "or"}


def first_verb(tokens: Sequence[Token]) -> int | None:
    """Its index. In "the door is open" and "I'll open it", nobody is told to open anything."""
    return next((at for at in range(len(tokens)) if _is_verb(tokens, at)), None)


def _is_verb(tokens: Sequence[Token], at: int) -> bool:
    token = tokens[at]
    if not token.actions or not token.text.isascii():
        return bool(token.actions)
    before = tokens[at - 1] if at else None
    if token.text != token.verb:
        return before is not None and before.text in _BEFORE_ING
    if before is None:
        return True
    if before.actions and token.targets:
        return False
    is_lead_in = before.is_filler and before.text not in _NOT_BEFORE_A_VERB
    return is_lead_in or before.text in _ALSO_BEFORE_A_VERB
