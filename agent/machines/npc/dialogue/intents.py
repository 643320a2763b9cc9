"""Which of the intents that a game listens for are in a player's line."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from agent.core.errors import BudgetError, ModelError
from agent.core.events import warning
from agent.core.protocols import Reply, Request
from agent.core.replies import without_thinking
from agent.core.structured_output import alternatives, ask_readable, before_the_request
from agent.data.documents.values import Values
from agent.machines.npc.language.text import words_of
from agent.machines.npc.orders.world import Intent
from agent.machines.npc.state import NpcContext, Turn
from agent.machines.npc.will.conditions import holds

_OTHERS = ("question", "none")
_SHORT_LINE = 6  # words
# Probabilities, set on the inn, the post and the shop in benchmarks/data.
_WORTH_ASKING = 0.15
_SURE = 0.75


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
    meanings = {label: intents[name].means for label, name in labels.items()}
    one, other = alternatives(labels), alternatives(others)

    def request(grammar: str, *, explains: bool) -> Request:
        values = {"text": line, "before": before, "intents": meanings, "others": others}
        messages = context.prompts.render("npc/hear_intents", explains=explains, **values)
        return Request(
            messages, grammar=grammar, constant=before_the_request(messages), weighs=True
        )

    def read(reply: Reply) -> list[set[str]] | None:
        said = without_thinking(reply.text).rpartition(":")[2]
        named = {words_of(each).strip(" .\"'`*") for each in said.split(",")}
        if not named <= {*labels, *others}:
            return None
        chances = (chance for (text, _), (_, chance) in pairwise(reply.chances) if ":" in text)
        return [named & labels.keys() if next(chances, 1) >= _SURE else set()]

    start = ""
    if context.takes_opening:
        # The embedded model's first token rules most lines out, and must agree on the rest.
        glance = replace(request(f"root ::= {one}", explains=False), max_tokens=1)
        start, probability = next(iter(context.model.complete(glance)[0].chances), ("", 1.0))
        if probability < _WORTH_ASKING:
            return set()
    grammar = rf'root ::= "The player " [^:\n]{{3,60}} ": " ({other} | one (", " one)?)'
    [[named]] = ask_readable(context, request(f"{grammar}\none ::= {one}", explains=True), read)
    agrees = any(label.startswith(start) for label in named)
    return {labels[label] for label in named if agrees}
