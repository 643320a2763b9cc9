"""Asks the model for one reply, and shows each sentence once it has passed the checks."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

from pydantic import create_model

from agent.core.errors import BudgetError, ModelError, TooLongError
from agent.core.events import event, warning
from agent.core.protocols import Request
from agent.core.structured_output import Form, ask_form
from agent.machines.npc.dialogue import speech
from agent.machines.npc.dialogue.prompt import dialogue_prompt, persona_of
from agent.machines.npc.language.text import Language
from agent.machines.npc.state import NpcContext, Turn
from agent.machines.npc.truth.checking import Truth

_TRIES_WITH_A_FALSE_NUMBER = 2


def propose(
    context: NpcContext, language: Language, turns: Sequence[Turn], attempt: int, error: str | None
) -> tuple[str, str | None]:
    """The reply, and its fault. If the prompt is too long, old turns go and the persona stays."""
    while True:
        try:
            return _propose(context, language, turns, attempt, error)
        except TooLongError:
            if len(turns) == 1:
                raise
            turns = turns[len(turns) // 2 :]


def _propose(
    context: NpcContext, language: Language, turns: Sequence[Turn], attempt: int, error: str | None
) -> tuple[str, str | None]:
    strategy, names = context.strategy, context.character.names
    persona = persona_of(context, language)
    others, truth = [context.character.player_in(language)], Truth(context, language, turns)
    untruth = cache(truth.fault_in)
    shown = ""

    def fault_in(sentences: list[str]) -> str | None:
        found = (
            untruth(each.strip(), "".join(sentences[:at])) for at, each in enumerate(sentences)
        )
        return next(filter(None, found), None)

    def show(text: str) -> None:
        nonlocal shown
        if not context.options.streams:
            return
        if not text.startswith(shown):
            shown = ""
            context.emit(event("retract"))
        if text != shown:
            context.emit(event("token", text=text[len(shown) :]))
            shown = text

    def watch(so_far: str) -> bool:
        # The last word may be unfinished, so it is neither checked nor shown yet.
        text = speech.spoken(re.sub(r"\s*\S*\Z", "", so_far[-20_000:]), names, others)
        sentences, _ = speech.sentences_of(text)
        if speech.is_out_of_character(text, persona) or fault_in(sentences):
            return True
        if not speech.fault_in(ended := "".join(sentences), language, persona):
            show(ended)
        return speech.is_full(text)

    temperature = strategy.first_temperature if attempt == 1 else None
    corrects, line = attempt > 1 or bool(truth.false_claims), turns[-1]["text"]
    if attempt > _TRIES_WITH_A_FALSE_NUMBER:  # a small model can hardly help repeating one
        for claim in reversed(truth.false_claims):
            line = f"{line[: claim.start]}?{line[claim.end :]}"
    asked = [*turns[:-1], turns[-1] | {"text": line}]
    request = Request(
        dialogue_prompt(
            context, language, asked, error if strategy.shows_fault else None, corrects
        ),
        temperature=context.model.profile.temperature if temperature is None else temperature,
        attempt=len(turns) * 1000 + attempt,
        max_tokens=300 if language == "ko" else 100,
        grammar=r"root ::= [^\[]*",  # or it may copy a fact, in the prompt's own form
        is_conversation=True,
        # The embedded engine always streams, so it can be stopped at a fault for nothing.
        watch=watch if context.options.streams or context.takes_opening else None,
    )
    reply = context.model.complete(request)[0]
    text = speech.spoken(reply.text, names, others)
    sentences, rest = speech.sentences_of(text)
    fault = speech.fault_in(text, language, persona) or fault_in([*sentences, rest])
    if reply.truncated and not speech.is_full(text):
        fault = "it was cut off"
    show("" if fault else text)
    return text, fault


def emotion_of(line: str, reply: str, context: NpcContext) -> str | None:
    """One of the game's. If the model fails, it is the first, and the reply stands."""
    emotions = context.world.emotions
    if len(emotions) < 2:
        return next(iter(emotions), None)
    allowed: Any = Literal[(*emotions,)]
    form = create_model("Feeling", __base__=Form, emotion=(allowed, ...))
    values = {"emotions": emotions, "text": line, "reply": reply}
    try:
        answer: Any = ask_form(context, form, "npc/choose_emotion", values, cached=True)
    except (ModelError, BudgetError) as error:
        context.emit(warning(f"the emotion is {emotions[0]}, since {error}"))
        return emotions[0]
    return str(answer.emotion)
