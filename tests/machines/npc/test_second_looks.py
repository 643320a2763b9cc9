"""What a small model's second look at a line adds: an order to offer, and a check on an intent."""

import json
from unittest.mock import patch

import pytest

from agent.core.local_options import LocalOptions
from agent.core.protocols import Reply
from agent.core.settings import Settings
from agent.machines.npc.character.service import NpcService
from agent.machines.npc.dialogue.intents import intents_in
from agent.machines.npc.orders.guessing import guess
from agent.machines.npc.orders.restating import read
from agent.machines.npc.orders.world import World
from agent.machines.npc.state import NpcContext
from agent.runtime.runner import Runner
from tests.machines.npc.game import WORLD, Game
from tests.scripted import role_of, scripted


def meaning(text, kind="command"):
    return json.dumps({"meaning": text, "kind": kind})


def test_an_order_that_matched_nothing_is_offered_and_never_done():
    game = Game()
    game.script.set(restate=meaning("get the gate out of my way"), guess="open gate")
    asked = game.say("Get that gate out of my way.")
    assert (asked["action"], asked["pending"]["target"]) == (None, "gate")
    assert game.say("Yes.")["target"] == "gate"


@pytest.mark.parametrize("label", ["talk", "other", "open chest", "open window"])
def test_a_guess_is_of_a_thing_that_the_line_names(label):
    game = Game()
    game.script.set(restate=meaning("get the gate out of my way"), guess=label)
    assert "pending" not in game.say("Get that gate out of my way.")


def test_a_guess_is_held_to_the_rules():
    game = Game(rules=[{"action": "open", "requires": {"trust": 3}, "reason": "Not yet."}])
    game.script.set(restate=meaning("get the gate out of my way"), guess="open gate")
    answer = game.say("Get that gate out of my way.")
    assert answer["refused"]["reason"] == "Not yet." and "pending" not in answer


def test_a_line_that_the_router_took_for_talk_is_only_offered():
    game, line = Game(), "I think that gate was better open."
    game.script.set(restate=meaning("open the gate"))
    assert game.say(line)["task"] == "DIALOGUE" and not game.script.prompts["restate"]
    game.script.set(guess="open gate")
    answer = game.say(line)
    assert (answer["action"], answer["pending"]["target"]) == (None, "gate")


@pytest.mark.parametrize(
    ("line", "amount"),
    [("A swig of potion.", 1), ("Hook me up, 3 arrows.", 3), ("A bundle of arrows.", None)],
)
def test_a_guess_has_the_players_amount(line, amount):
    label = "give potion" if "potion" in line else "give arrow"
    order = guess(line, [], context_with(scripted(guess=label)))
    assert order.parameters.get("amount") == amount


def context_with(model, **world):
    runner = Runner(Settings(model_object=model, profile="small", log=False))
    runner.is_embedded = True
    runner.budget.start_clock()
    character = NpcService(LocalOptions()).character
    return runner.context(NpcContext, character=character, world=World(**WORLD | world))


def weighing(**replies):
    """Stands in for the embedded engine. Each role has its replies, as pieces with chances."""

    def complete(_, request):
        pieces = replies[role_of([text for _, text in request.messages])].pop(0)
        return [Reply("".join(text for text, _ in pieces), chances=pieces)]

    return patch("agent.models.client.ChatClient.complete", complete)


@pytest.mark.parametrize(
    ("kind", "of_the_kind", "of_the_guess", "verdict"),
    [
        ("statement", 0.6, 0.9, "ask"),
        ("statement", 0.6, 0.7, "talk"),
        ("statement", 0.99, 0.99, "talk"),
        ("prohibition", 0.6, 0.99, "forbidden"),
    ],
)
def test_only_a_likely_guess_outweighs_an_unsure_reading(kind, of_the_kind, of_the_guess, verdict):
    restated = [('{"meaning": "it is shut", "kind": "', 1), (kind, of_the_kind), ('"}', 1)]
    with weighing(restate=[restated], guess=[[("open gate", of_the_guess)]]):
        reading = read("Pity about that gate.", [], "en", True, context_with(scripted()))
    assert reading.verdict == verdict


@pytest.mark.parametrize(
    ("glance", "label", "heard"),
    [
        (("ins", 0.5), ("insult", 0.9), ["insult"]),
        (("ins", 0.1), None, []),  # and the model is not asked again
        (("ins", 0.9), ("none", 0.9), []),
        (("ins", 0.9), ("insult", 0.6), []),
        (("bribe", 0.9), ("insult", 0.9), []),
    ],
)
def test_both_looks_must_hear_an_intent(glance, label, heard):
    context = context_with(scripted(), intents={"insult": "An insult.", "bribe": "A bribe."})
    explained = [[("The player mocks me", 0.2), (":", 1), label]] if label else []
    with weighing(intents=[[glance], *explained]):
        assert intents_in("You oaf.", [], True, context) == heard
