"""Lines that lean on the turns before them."""

import pytest

from agent.core.local_options import LocalOptions
from agent.machines.npc.options import NpcOptions
from agent.store.memory import PassingMemory
from tests.machines.npc.test_orders import WORLD, meaning
from tests.scripted import perform, scripted


def last_turn(turns, restated):
    model = scripted(restate=meaning(restated), choice='{"action": "none"}')
    local = LocalOptions().having(NpcOptions, world=WORLD, memory=PassingMemory())
    for text in turns:
        answer = perform("npc", {"text": text}, model, local, profile="small").details
    return answer, "".join(model.script.prompts["restate"])


@pytest.mark.parametrize(
    ("turns", "restated", "done"),
    [
        (["성문 열어", "now close it"], "close it", [("close", "gate")]),
        (["성문 열어", "이제 닫아"], "close the door", [("close", "gate")]),
        (["open the door", "open the gate", "shut that"], "close that", [("close", "gate")]),
        (["open the gate", "go left", "close it"], "close it", [("close", "gate")]),
        (["open the gate and ring the bell", "close it"], "close it", [("close", "gate")]),
        (["open the gate and open the door", "close it"], "close the door", []),
        (["open the barrel", "close it"], "close the door", []),
        (
            ["light the campfire", "snag the lantern and light it"],
            "take the lantern; light it",
            [("pick_up", "lantern"), ("light", "lantern")],
        ),
    ],
)
def test_a_pronoun_is_the_last_named_thing_and_old_orders_are_not_shown(turns, restated, done):
    answer, prompts = last_turn(turns, restated)
    assert [(each["action"], each["target"]) for each in answer["actions"]] == done
    assert turns[0] not in prompts


@pytest.mark.parametrize(
    ("line", "restated", "done"),
    [
        ("the gate too", "open the barrel; open the gate", ["gate"]),
        ("sweet", "open the barrel", []),
        ("응", "open the barrel", []),
        ("once more", "open the barrel", ["barrel"]),
    ],
)
def test_an_order_is_not_done_again_because_the_model_copied_it(monkeypatch, line, restated, done):
    monkeypatch.setattr("agent.machines.npc.nodes.order_probability", lambda *_: 0.9)
    answer, _ = last_turn(["open the barrel", line], restated)
    assert [each["target"] for each in answer.get("actions", [])] == done
