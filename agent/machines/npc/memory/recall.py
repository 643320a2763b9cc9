"""What a line calls to the character's mind: its book, the lore, and turns of long ago."""

import base64
import sqlite3
from collections.abc import Sequence
from contextlib import closing

from agent.machines.npc.character.book import entries_for
from agent.machines.npc.language.text import words_of
from agent.machines.npc.memory.search import Meanings, by_words, fused, index_words
from agent.machines.npc.orders.mentions import mentioned
from agent.machines.npc.state import NpcContext, Turn


def lore_for(text: str, history: Sequence[Turn], context: NpcContext) -> list[str]:
    most = context.strategy.passages
    turns = [turn for turn in (*context.older_turns, *history) if turn["task"] != "EVENT"]
    messages = [each for turn in turns for each in (turn["text"], turn["reply"] or turn["content"])]
    book = entries_for(context.book, [*messages, text], [turn["lore"] for turn in turns])
    own = [*context.secrets, *book[: 2 * most]]
    if context.lore is None:
        return own
    # The world's names are how English lore speaks of what the player calls otherwise.
    names = map(words_of, sorted(mentioned(text, context.vocabulary) - {"player"}))
    asked = " ".join([text, *(name for name in names if name not in text.casefold())])
    return own + context.lore.about(asked, most, context.embedder, context.emit)


def memories_for(text: str, history: Sequence[Turn], context: NpcContext) -> list[str]:
    """What the player said, and what happened, in turns that the prompt no longer holds."""
    # By text, so that a line that was said often takes one place. A question tells nothing.
    turns = {
        turn["text"]: turn
        for turn in context.older_turns
        if turn["task"] == "DIALOGUE" and _has_a_statement(turn["text"])
    }
    turns |= {turn["event"]: turn for turn in context.older_turns if "event" in turn}
    if not turns:
        return []
    lines = list(turns)
    vectors = {
        number: base64.b64decode(turn["vector"])
        for number, (line, turn) in enumerate(turns.items())
        if "vector" in turn and line == (turn["text"] or turn.get("event"))
    }
    wanted = context.embedder.embed([text]) if context.embedder and vectors else []
    # A save may come from a version with another embedding model.
    vectors = {n: each for n, each in vectors.items() if wanted and len(each) == len(wanted[0])}
    near = Meanings(vectors).near(wanted[0]) if vectors else []
    with closing(sqlite3.connect(":memory:")) as database:
        index_words(database, enumerate(lines))
        best = fused(near, by_words(database, text))
    return [lines[number] for number in sorted(best[: 1 + context.strategy.passages])]


def _has_a_statement(line: str) -> bool:
    return bool(line) and (not line.endswith("?") or any(end in line for end in (". ", "! ")))


def vector_of(text: str, context: NpcContext) -> dict[str, str]:
    """It is stored in the turn, so that it is erased with it."""
    vectors = context.embedder.embed([text]) if context.embedder and _has_a_statement(text) else []
    return {"vector": base64.b64encode(vectors[0]).decode()} if vectors else {}
