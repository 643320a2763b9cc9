"""Intents, events and saves."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from agent import AgentError, aload_session, asave_session, load_session, save_session
from agent.core.paths import store_file
from agent.store import close_stores
from tests import ROOT
from tests.machines.npc.game import Game
from tests.scripted import serving

INTENTS = {
    "accept_quest": {"means": "The player takes the job.", "when": {"trust": 1}},
    "insult": "The player is rude.",
    "password": {"phrases": ["red herring", "청어"]},
}


@pytest.mark.parametrize(
    ("line", "labelled", "facts", "heard"),
    [
        ("How are you?", "none", {}, []),
        ("I am your man, fool.", "accept quest, insult", {}, ["accept_quest", "insult"]),
        ("I am your man.", "accept quest", {"trust": 0}, []),
        ("Is it RED  Herring?", "none", {}, ["password"]),
        ("Is it a tired herring?", "password", {}, []),
        ("암호는 청어야?", "none", {}, ["password"]),
        ("Jump in a lake.", "insult", {}, ["insult"]),
    ],
)
def test_intents_come_beside_the_reply(line, labelled, facts, heard):
    game = Game(intents=INTENTS)
    game.script.set(intents=labelled)
    answer = game.say(line, facts)
    assert (answer["task"], answer["intents"]) == ("DIALOGUE", heard)


def test_a_plain_order_asks_no_model_for_intents_and_a_failed_turn_has_them():
    game = Game(intents=INTENTS)
    assert game.say("Open the gate.")["intents"] == [] and not game.prompts
    game.script.set(intents="insult", dialogue="")
    failed = game.say("You are a fool.", max_attempts=1)
    assert failed["intents"] == ["insult"] and "fallback" in failed


def test_an_event_is_remembered_or_remarked_on():
    game = Game()
    assert game.say(event="The player stole a coin.") == {"task": "EVENT", "content": ""}
    assert not game.prompts
    assert game.say(event="A bell rang.", remark=True)["content"] == "I am well. And you?"
    assert (
        "[you saw this happen: The player stole a coin.]\n[you saw this happen: A bell rang.]"
        in game.prompts
    )
    game.say("괜찮아?")
    assert game.say(event="It rains.", remark=True)["content"] == "괜찮아. 너는?"
    for wrong in ({"event": "It rains.", "session": None}, {"text": "Hi.", "remark": True}):
        with pytest.raises(AgentError, match="pass a"):
            game.say(**wrong)


def test_an_event_is_remembered_though_its_remark_fails():
    game = Game()
    game.script.set(dialogue=["", "Fine."])
    assert "fallback" in game.say(event="A bell rang.", remark=True, max_attempts=1)
    game.say("How are you?")
    assert "A bell rang." in game.script.prompts["dialogue"][-1]


def test_an_event_of_long_ago_is_recalled_as_one():
    game = Game()
    game.say(event="The player stole a coin.")
    save = save_session("s")
    (turns,) = save["characters"].values()
    turns += [turns[0] | {"event": "It rained."}] * 50
    load_session("s", save)
    game.say("Do you recall that coin?")
    assert "[you saw this happen: The player stole a coin.]" in game.prompts


def test_loading_a_save_forgets_what_came_after(each_store):
    game = Game("")
    game.say("I like plums.")
    del game.files["character"]
    game.say("Give me some arrows.")
    save = json.loads(json.dumps(save_session("s")))
    assert save["version"] == 1 and len(save["characters"]) == 2
    game.say("I like quinces.")
    for session in ("s", "other"):
        load_session(session, save)
        assert save_session(session) == save
        assert game.say("3", session=session)["target"] == "arrow"
        game.say("What do I like?", session=session)
        assert "quinces" not in game.script.prompts["dialogue"][-1]
    close_stores()
    assert each_store == "postgres" or b"quinces" not in store_file().read_bytes()
    asyncio.run(aload_session("s", asyncio.run(asave_session("unused"))))
    assert save_session("s")["characters"] == {}


TURN = {"text": "Hi.", "task": "DIALOGUE", "content": "Hm.", "reply": None, "facts": {}, "lore": []}


@pytest.mark.parametrize(
    ("save", "message"),
    [
        ({"version": 2, "other": 1}, "upgrade agentsm"),
        ({"characters": {}}, "'version' is missing"),
        ({"version": 1, "characters": {"a": [TURN, TURN | {"lore": 3}]}}, "a.1.lore"),
        ({"version": 1, "characters": {"a": [TURN | {"vector": "?"}]}}, "vector"),
        ([], "in bad.json"),
    ],
)
def test_the_command_saves_and_loads_and_a_bad_save_changes_nothing(cli, server, save, message):
    cli("npc", "I like plums.", "--session", "s")
    assert cli("npc", "--session", "s", "--save", "good.json").code == 0
    Path("bad.json").write_text(json.dumps(save))
    refused = cli("npc", "--session", "s", "--load", "bad.json")
    assert refused.code == 2 and message in refused.err
    good = Path("good.json").read_text()
    assert save_session("s") == json.loads(good)
    assert "loaded: 1" in cli("npc", "--session", "t", "--load", "-", stdin=good).err
    assert cli("npc", "--session", "t", "--event", "It rains.", "--remark").code == 0
    assert all(each in server.prompts["dialogue"][-1] for each in ("plums", "It rains."))


def test_an_order_in_a_save_is_still_held_to_the_world():
    game = Game()
    game.say("Hello there.")
    save = save_session("s")
    for amount in (-3, "all", True):
        order = {"action": "give", "parameters": {"item": "arrow", "amount": amount}}
        next(iter(save["characters"].values()))[0]["pending"] = [order]
        load_session("s", save)
        assert game.say("yes")["actions"] == []


def test_the_quest_can_be_won(server):
    quest = ROOT / "examples/quest"
    server.set(intents=["promise", "none"], emotion='{"emotion": "glad"}')
    lines = """I will help you.|/save|/steal|What is the password?|/load|What is the password?
    |Attack the bat.|Ring the bell.|Open the barrel.|Take the lantern.|Buy some candles.|four
    |Buy a candle.|Light the lantern and attack the skeleton.|yes|It is herring moon.
    |Open the gate.|Ring the bell."""
    with serving("--world", quest / "world.json", "--character", quest / "mira.toml") as url:
        played = subprocess.check_output(
            [sys.executable, quest.with_name("harbour.py"), url],
            input="\n".join(map(str.strip, lines.split("|"))),
            text=True,
        )
    for line in (
        "That bat has done",
        "behind the gate.",
        "How many",
        "haven't the gold",
        "You win",
    ):
        assert line in played
    _, after_stealing, after_loading, *_ = server.prompts["dialogue"]
    assert "stole" in after_stealing and "herring" not in after_stealing
    assert "stole" not in after_loading and "herring" in after_loading
