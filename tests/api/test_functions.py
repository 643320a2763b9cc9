"""`select` and `npc` as functions."""

import asyncio
import json
from pathlib import Path

import pytest

from agent import AgentError, anpc, aselect, npc, select
from tests.scripted import scripted

ITEMS = {"Rope": "4.50", "Bell": "9.00", "Café": "2.25"}
ROWS = "".join(f"<li><b>{name}</b> <i>{price}</i></li>" for name, price in ITEMS.items())
PAGE = f"<h1>Shop</h1><ul>{ROWS}</ul>"


def test_select_finds_texts_and_records_and_takes_its_rule_back():
    assert select(PAGE, want=["Rope", "Bell"]).details["texts"] == [*ITEMS]
    assert select(PAGE, want="Rope").exit_code == 0
    first = asyncio.run(aselect(PAGE.encode(), fields={"name": "Rope", "price": "4.50"}))
    assert first.details["records"] == [{"name": n, "price": p} for n, p in ITEMS.items()]
    Path("rule.json").write_text(json.dumps(first.details["rule"]))
    Path("page.html").write_text(PAGE)
    for rule in (first.details["rule"], "rule.json"):
        assert select(Path("page.html"), using=rule).result == first.result


def test_select_refuses_a_page_that_is_not_in_its_charset():
    with pytest.raises(AgentError, match="charset"):
        select(f"<meta charset=utf-8>{PAGE}".encode("cp1252"), want=["Rope", "Bell"])


def test_npc_gives_what_the_command_prints_and_reads_a_changed_world(cli):
    world = Path("world.json")
    world.write_text('{"actions": {"open": ["door"]}}')
    for line in ("Open the door.", "Don't open the door."):
        printed = json.loads(cli("npc", line, "--world", world, "--json").out)
        turn = npc(line, world=world).to_dict()
        assert turn | {"usage": 0, "run_id": 0} == printed | {"usage": 0, "run_id": 0}
    world.write_text('{"actions": {"open": ["chest"]}}')
    assert npc("Open the chest.", world=world).details["target"] == "chest"
    assert npc("Open the box.", world=world, actions={"open": ["box"]}).details["target"] == "box"
    with pytest.raises(AgentError, match=r"cannot read .*lost\.json"):
        npc("Hello.", world="lost.json")


def test_turns_of_one_session_that_start_together_hear_each_other():
    lines = ["How is the weather?", "How was your day?", "Do you like the sea?"]
    model = scripted(dialogue=["It is grey today.", "Long, but good.", "I love the waves."])

    async def main():
        return await asyncio.gather(*(anpc(line, session="s", model=model) for line in lines))

    assert [turn.status for turn in asyncio.run(main())] == ["success"] * 3
    assert all(line in model.script.prompts["dialogue"][-1] for line in lines)


def test_a_listener_hears_the_reply_as_it_comes(server):
    events = []
    turn = npc("How are you?", on_event=events.append)
    assert "".join(each["text"] for each in events if each["type"] == "token") == turn.result
