"""Which of the intents that a game listens for are in a player's line."""

import json
from collections.abc import Mapping, Sequence

from agent.core.errors import BudgetError, ModelError
from agent.core.events import warning
from agent.core.protocols import Reply, Request
from agent.core.replies import without_thinking
from agent.core.structured_output import ask_readable, before_the_request
from agent.data.documents.values import Values
from agent.machines.npc.language.text import words_of
from agent.machines.npc.orders.world import Intent
from agent.machines.npc.state import NpcContext, Turn
from agent.machines.npc.will.conditions import holds

_OTHERS = ("question", "none")
_SHORT_LINE = 6  # words
_SURE = 0.65  # a probability, set on benchmarks/data/npc-shop/lines.jsonl


def intents_in(line: str, history: Sequence[Turn], may_ask: bool, context: NpcContext) -> list[str]:
    """Without `may_ask`, only phrases are heard. If the model fails, the turn still stands."""
    world, words = context.world, Values(line)
    active = {n: i for n, i in world.intents.items() if not i.when or holds(i.when, world.facts)}
    heard = {name for name, each in active.items() if any(map(words.find, each.phrases))}
    meant = {name: each for name, each in active.items() if each.means}
    if may_ask and meant.keys() - heard:
        try:
            heard |= _ask(line, history, meant, context)
        except (ModelError, BudgetError) as error:
            context.emit(warning(f"an intent may have been missed, since {error}"))
    return [name for name in active if name in heard]


def _ask(
    line: str, history: Sequence[Turn], intents: Mapping[str, Intent], context: NpcContext
) -> set[str]:
    labels = {words_of(name): name for name in intents}
    others = [each if each not in labels else f"other {each}" for each in _OTHERS]
    # Reading the reply before takes longer than the rest, so only an answer to it gets it.
    replies = [turn["reply"] or turn["content"] for turn in history[-1:]]
    is_an_answer = len(line.split()) <= _SHORT_LINE and "?" not in line
    before = [each for each in replies if is_an_answer or (each.endswith("?") and "?" not in line)]
    values = {"intents": {label: intents[name].means for label, name in labels.items()}}
    messages = context.prompts.render(
        "npc/hear_intents", text=line, before=before, others=others, **values
    )
    one, other = (
        " | ".join(json.dumps(e, ensure_ascii=False) for e in es) for es in (labels, others)
    )

    def read(reply: Reply) -> list[set[str]] | None:
        named = {
            words_of(each).strip(" .\"'`*") for each in without_thinking(reply.text).split(",")
        }
        if not named <= {*labels, *others}:
            return None
        is_sure = not reply.chances or reply.chances[0][1] >= _SURE
        return [{labels[each] for each in named if each in labels and is_sure}]

    request = Request(
        messages,
        grammar=f'root ::= {other} | one (", " one)?\none ::= {one}',
        constant=before_the_request(messages),
        weighs=True,
    )
    return ask_readable(context, request, read)[0][0]
