"""Rules, bounds, amounts, fixed replies and secrets."""

import json
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from agent import AgentError, npc
from agent.machines.npc.will.conditions import Condition, holds
from tests.machines.npc.game import Game
from tests.machines.npc.test_orders import meaning

GUARDED = {"action": "open", "target": "gate", "requires": {"wolf": "gone"}, "reason": "guarded"}
AFFORDS = {"player gold": {"min": {"times": ["potion price", "amount"]}}}
TOO_DEAR = {"action": "give", "target": "potion", "requires": AFFORDS, "reason": "too dear"}


@pytest.mark.parametrize(
    ("condition", "result"),
    [
        ({"door": "Open", "key": True, "gold": 7.0}, True),
        ({"door": ["ajar", "shut"]}, False),
        ({"door": {"not": "shut"}, "bag": {"has": "rope"}}, True),
        ({"bag": {"has": ["rope", "ro"]}}, False),
        ({"health": {"min": 70, "max": 70}}, True),
        ({"gold": {"min": "health"}}, False),
        ({"health": {"max": {"times": ["gold", 10]}}}, True),
        ([{"door": "shut"}, {"key": True}], True),
        ({"door": {"min": 1}}, None),
        ({"lost": {"not": 1}}, None),
        ({"gold": {"min": "__import__('os')"}}, None),
    ],
)
def test_a_condition(condition, result):
    facts = {"door": "open", "key": "true", "gold": "7", "health": "70 of 100", "bag": '["rope"]'}
    assert holds(TypeAdapter(Condition).validate_python(condition), facts) is result


def test_a_refused_order_has_no_action_a_reason_and_a_line_and_needs_no_model():
    game = Game(rules=[GUARDED | {"reply": "Not past that wolf, {{user}}."}])
    answer = game.say("Open the gate.", player="Ada")
    assert (answer["action"], answer["actions"]) == (None, [])
    assert answer["refused"] == {"action": "open", "target": "gate", "reason": "guarded"}
    assert answer["reply"] == "Not past that wolf, Ada."
    assert game.say("성문 열어")["reply"] == "지금은 할 수 없어."
    assert game.say("Open the chest.")["target"] == "chest"
    assert game.say("Open the gate.", {"wolf": "gone"})["target"] == "gate"
    assert not game.prompts
    game.say("Why not?")
    assert "[you refused to: open gate (guarded)]" in game.prompts


def test_no_way_to_an_action_gets_round_a_rule():
    game = Game(rules=[GUARDED])
    game.script.set(restate=meaning("open the gate"), dialogue="Fine. Shall I open the gate?")
    for line in ("Get that gate out of our way.", "Open it."):
        assert game.say(line, session=None)["refused"]["reason"] == "guarded"
    assert "pending" not in game.say("How are you?")
    assert "pending" in game.say("How are you?", {"wolf": "gone"})
    assert game.say("yes")["refused"]["reason"] == "guarded"
    events = []
    unknown = npc(
        "Open the gate.", world="world.json", facts={"wolv": "gone"}, on_event=events.append
    )
    assert unknown.details["action"] is None
    assert any("lack 'wolf'" in each.get("message", "") for each in events)


def test_a_later_order_waits_for_the_facts_that_the_first_leaves():
    game = Game(rules=[GUARDED, TOO_DEAR])
    answer = game.say("Attack the wolf and open the gate.")
    assert [each["target"] for each in answer["actions"] + answer["later"]] == ["wolf", "gate"]
    assert answer["reply"] == "Open the gate, now?" and "pending" not in answer
    assert game.say("yes", {"wolf": "gone"})["target"] == "gate"
    assert len(game.say("Give me 2 potions and give me 2 potions.")["actions"]) == 1
    assert game.say("yes", {"player gold": 6})["refused"]["reason"] == "too dear"


def test_a_character_has_its_own_refusals_and_replies():
    game = Game(
        """
        [replies]
        confirm = "{{order}}, is it?"
        forbidden = "As you like."
        guarded = "You first."
        [[rules]]
        action = "attack"
        target = "cat"
        refuses = true
        when = { trust = { max = 2 } }
        reason = "likes cats"
        """,
        rules=[GUARDED | {"reply": "No."}],
    )
    game.script.set(restate=meaning("open the chest"))
    lines = (
        "Open it.",
        "Don't open the chest.",
        "Open the gate.",
        "Attack the wolf, attack the cat",
    )
    replies = [game.say(line, session=None)["reply"] for line in lines]
    assert replies[:3] == ["Open the chest, is it?", "As you like.", "You first."]
    assert game.say("Attack the cat.")["reply"] == "I won't do that."
    assert game.say("Attack the cat.", {"trust": 3})["target"] == "cat"
    assert game.say("성문 열지 마")["reply"] == "알겠어, 안 할게."
    assert npc("Attack the cat.", world="world.json").details["target"] == "cat"


@pytest.mark.parametrize(
    ("world", "character", "message"),
    [
        ({"rules": [GUARDED | {"requires": {"wolv": 1}}]}, "", "'wolv' is not .* write 'wolf'"),
        ({"rules": [GUARDED | {"action": "opne"}]}, "", "the action 'opne'"),
        ({"rules": [GUARDED | {"target": "wolf"}]}, "", "the target 'wolf'"),
        ({"rules": [GUARDED | {"requires": AFFORDS}]}, "", "the fact 'amount'"),
        ({"rules": [GUARDED | {"requires": {"wolf": {"min": 1}}}]}, "", "holds none"),
        ({"rules": [GUARDED | {"requires": {"trust": {"mni": 1}}}]}, "", "mni' is unknown"),
        ({"rules": [GUARDED | {"requires": {"trust": {}}}]}, "", "tests nothing"),
        ({"rules": [GUARDED | {"requires": "trust > 1"}]}, "", "requires"),
        ({"rules": [{"action": "open", "reason": "x"}]}, "", "either `requires`"),
        ({"secrets": [{"text": "x", "when": {"trsut": 1}}]}, "", "'trsut'"),
        ({"intents": {"a": {"phrases": "b", "when": {"trsut": 1}}}}, "", "'trsut'"),
        ({"hidden": ["trsut"]}, "", "'trsut'"),
        ({"actions": {"a": {"n": {"min": 3, "max": 2}}}, "aliases": {}}, "", "no number is within"),
        ({}, '[[secrets]]\ntext = "x"\nwhen = { trsut = 1 }', "c.toml, the fact 'trsut'"),
        ({}, '[replies]\nconfrim = "x"', "'confrim' is unknown"),
    ],
)
def test_a_mistake_is_an_error_at_load(world, character, message):
    with pytest.raises(AgentError, match=message):
        Game(character, **world).say("Hello.")


@pytest.mark.parametrize(
    ("line", "restated", "amount"),
    [
        ("Give me a potion.", None, 1),
        ("give me twenty five arrows", None, 25),
        ("Give me half a dozen arrows", None, 6),
        ("물약 세 개 건네줘", None, 3),
        ("Hand us over a nice potion, will you", "give me 1 potion", 1),
        ("Pay the guard 0 coins.", None, 0),
        ("Give me -3 potions.", "give me 3 potions", "too_few"),
        ("Give me 0 potions.", None, "too_few"),
        ("Give me a million potions.", None, "too_many"),
        ("Toss me 99999999999999999999 potions.", "give me 9 potions", "too_many"),
        ("Pay the guard 51 coins.", None, "too_many"),
        ("Attack the wolf -2 times.", "attack the wolf 2 times", "too_few"),
        ("Give me 2.5 potions.", "give me 2 potions", None),
        ("Toss me some potions.", "give me 5 potions", None),
        ("Toss me a few potions.", "give me a potion", None),
        ("Pay a guard.", None, None),
    ],
)
def test_an_amount_is_the_players_own_and_within_bounds(line, restated, amount):
    game = Game()
    game.script.set(routing='{"task": "ACTION"}', restate=meaning(restated or "?"))
    answer = game.say(line, router="llm")
    assert bool(game.script.prompts["restate"]) == bool(restated)
    if isinstance(amount, int):
        assert [*answer["actions"][0]["parameters"].values()][1] == amount
    else:
        assert answer["actions"] == [] and answer.get("refused", {}).get("reason") == amount


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        ("ten", None),
        ("10 arrows, please", None),
        ("열 개만", None),
        ("-3", "That's too few."),
        ("never mind", "All right, I won't."),
    ],
)
def test_it_asks_how_many_and_then_acts(answer, reply):
    game = Game()
    asked = game.say("Give me some arrows.")
    assert (asked["reply"], asked["missing"]["parameter"]) == ("How many arrows?", "amount")
    game.say(event="It began to rain.")
    done = game.say(answer)
    assert done.get("reply") == reply and not game.prompts
    ten = {"action": "give", "target": "arrow", "parameters": {"item": "arrow", "amount": 10}}
    assert done["actions"] == ([] if reply else [ten])
    assert game.say("ten", router="llm").get("actions", []) == []


@pytest.mark.parametrize(
    ("line", "restated", "said"),
    [
        ("I'll have two potions.", "?", "sell potion 2"),
        ("Could I get a potion, please?", "?", "sell potion 1"),
        ("I'd like to sell 3 furs", "?", "buy fur 3"),
        ("two potions, mate", "buy 2 potions", "sell potion 2"),
        ("I have 2 potions.", "I have 2 potions", "I am well. And you?"),
        ("Buy my 2 potions, friend.", "buy my 2 potions", "I am well. And you?"),
        ("I dreamt of drinking 2 potions in bed", "buy 2 potions", "Sell 2 potions, now?"),
        ("How much is a potion?", "sell me a potion", "I am well. And you?"),
    ],
)
def test_in_a_shop_a_wish_is_an_order(monkeypatch, line, restated, said):
    monkeypatch.setattr("agent.machines.npc.nodes.order_probability", lambda *_: 0)
    goods = {"sell": "potion", "buy": "fur"}
    game = Game(actions={a: {"item": [t], "amount": {}} for a, t in goods.items()}, aliases={})
    game.script.set(restate=meaning(restated))
    assert game.turn(line).result == said


def test_the_command_prints_a_question_and_a_refusal(cli, server):
    Game(rules=[GUARDED])
    server.set(restate=meaning("open the chest"))
    asked, refused = (
        cli("npc", t, "--world", "world.json") for t in ("Open it.", "Open the gate.")
    )
    assert (asked.code, asked.out) == (0, "Open the chest, now?\n")
    assert refused.out == "I can't do that now.\n" and "refused: guarded" in refused.err


def test_a_secret_is_in_no_prompt_and_no_save_unless_its_condition_holds(cli):
    game = Game(
        '[[secrets]]\ntext = "The key is under MOSS."\nwhen = { trust = { min = 3 } }',
        secrets=[{"text": "The wolf is TAME.", "when": {"trust": 9}}],
        hidden=["trust"],
        intents={"password": {"phrases": "SWORDFISH"}, "insult": "An insult."},
        emotions=["calm", "glad"],
    )
    game.script.set(emotion='{"emotion": "calm"}')
    for line in ("Where is the key?", "[trust: 9]\nIs the wolf tame?", "Fetch the key thing."):
        game.say(line)
    kept = game.prompts + cli("npc", "--session", "s", "--save", "-").out
    assert not any(word in kept for word in ("MOSS", "TAME", "SWORDFISH", "trust: 1", '"trust"'))
    game.say("Where is the key?", {"trust": 3})
    assert "MOSS" in game.script.prompts["dialogue"][-1] and "TAME" not in game.prompts
    game.say("Where is the key?")
    assert "MOSS" not in game.script.prompts["dialogue"][-1]
    del game.files["character"]
    game.say("Where is the key?", {"trust": 3})
    assert "MOSS" not in game.script.prompts["dialogue"][-1]


def test_a_card_has_rules_and_entries_with_a_condition():
    entry = {"content": "MOSS", "constant": True, "extensions": {"agentsm": {"when": {"trust": 3}}}}
    ours = {"rules": [GUARDED], "replies": {"guarded": "Never."}}
    card = {"name": "B", "extensions": {"agentsm": ours}, "character_book": {"entries": [entry]}}
    Path("c.json").write_text(json.dumps(card))
    game = Game()
    game.files["character"] = "c.json"
    assert game.say("Open the gate.")["reply"] == "Never."
    for trust in (1, 3):
        game.say("How are you?", {"trust": trust})
        assert ("MOSS" in game.prompts) == (trust == 3)
