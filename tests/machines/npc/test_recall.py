"""A card's book, the lore's index, and turns of long ago."""

import base64
import json
import zipfile
from pathlib import Path

import pytest
from PIL import Image, PngImagePlugin

from agent.core.local_options import LocalOptions
from agent.core.paths import cache_folder
from agent.machines.npc.character.book import entries_for
from agent.machines.npc.character.files import read_character
from agent.machines.npc.memory import lore
from agent.machines.npc.options import NpcOptions
from agent.store.memory import PassingMemory
from tests.scripted import perform, scripted

TOPICS = [("wolf", "늑대"), ("sister", "sibling"), ()]


@pytest.fixture
def embedded(monkeypatch):
    """The texts that a stand-in has embedded, by which of TOPICS they name."""
    texts = []

    def embed(_, given):
        texts.extend(given)
        rows = [[any(word in text for word in topic) for topic in TOPICS] for text in given]
        return [bytes([*row, not any(row)]) for row in rows]

    monkeypatch.setattr("agent.models.embeddings.is_installed", lambda: True)
    monkeypatch.setattr("agent.models.embeddings.LocalEmbedder.embed", embed)
    return texts


@pytest.mark.parametrize("name", ["c.png", "c.charx"])
def test_a_v3_card_is_used(cli, server, name):
    description = (
        "{{char}}{{// SECRET {{user}} }} has {{roll:d1}} {{pick::a\\,b}}{{comment: NOTE}}."
    )
    data = {"name": "Sir Brann", "nickname": "Bran", "description": description}
    card = json.dumps({"spec": "chara_card_v3", "data": data}).encode()
    if name.endswith(".png"):
        chunks = PngImagePlugin.PngInfo()
        chunks.add_text("ccv3", base64.b64encode(card).decode())
        Image.new("RGB", (2, 2)).save(name, pnginfo=chunks)
    else:
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr("card.json", card)
    assert cli("npc", "How are you?", "--character", name).code == 0
    assert "\nBran has 1 a,b.\n" in server.prompts["dialogue"][0]


@pytest.mark.parametrize(
    ("entry", "decorators", "messages", "applies"),
    [
        ({"keys": ["龍"]}, "", ["あの龍は何"], True),
        ({"keys": ["elf"]}, "", ["那个elf是谁"], True),
        ({"keys": ["дракон"]}, "", ["Где Дракона логово"], True),
        ({"keys": ["늑대"]}, "", ["늑대가 왔어"], True),
        ({"keys": ["elf"]}, "", ["on the shelf"], False),
        ({"keys": ["dr[ae]gon"], "use_regex": True}, "", ["a Dregon"], True),
        ({"keys": ["/a.b/i"], "use_regex": True}, "", ["A-B"], True),
        ({"keys": ["(", "(a+)+$"], "use_regex": True}, "", ["(" + "a" * 1999 + "!"], False),
        ({"keys": ["elf"]}, "@@depth 4\n@@role system", ["elf"], True),
        ({"keys": ["elf"]}, "@@dont_activate", ["elf"], False),
        ({"keys": []}, "@@dont_activate\n@@activate", ["hi"], True),
        ({"constant": True}, "@@activate_only_after 2", ["a", "b", "c"], False),
        ({"constant": True}, "@@activate_only_after 1", ["a", "b", "c"], True),
        ({"keys": ["elf"]}, "@@theirs 1\n@@@activate_only_every 2", ["a", "b", "elf"], False),
        ({"keys": ["elf"]}, "@@scan_depth 3\n@@@dont_activate", ["elf", "b", "c"], True),
        ({"keys": ["elf"]}, "@@scan_depth 1", ["elf", "b", "c"], False),
        ({"keys": ["elf"]}, "@@exclude_keys orc, imp", ["elf and imp"], False),
        ({"keys": ["elf"]}, "@@additional_keys orc,imp", ["elf"], False),
    ],
)
def test_when_an_entry_of_the_book_applies(entry, decorators, messages, applies):
    book = {"entries": [entry | {"content": f"{decorators}\nLORE"}]}
    Path("c.json").write_text(json.dumps({"data": {"name": "B", "character_book": book}}))
    assert entries_for(read_character(Path("c.json")).book, messages, []) == ["LORE"] * applies


def tavern_book(*entries):
    """As SillyTavern writes them. Each is (content, keys, its options, the entry's own fields)."""
    written = [
        {"content": content, "keys": keys, "use_regex": True, "selective": True, **own}
        | {"extensions": {"selectiveLogic": 0, "sticky": None, "position": 1, **options}}
        for content, keys, options, own in entries
    ]
    card = {"name": "B", "scenario": "A mill.", "character_book": {"entries": written}}
    Path("c.json").write_text(json.dumps({"data": card}))
    return read_character(Path("c.json")).book


@pytest.mark.parametrize(
    ("keys", "options", "applies", "does_not"),
    [
        (["elf"], {}, "elf orc", "elf"),
        (["elf"], {"selectiveLogic": 1}, "elf orc", "elf orc imp"),
        (["elf"], {"selectiveLogic": 2}, "elf", "elf imp"),
        (["elf"], {"selectiveLogic": 3}, "elf orc imp", "elf orc"),
        (["e.f", "/^x+ /"], {}, "xx orc", "elf orc"),
        (["elf"], {"match_whole_words": False}, "shelf orc", "orc"),
        (["Elf"], {"case_sensitive": True}, "Elf orc", "elf orc"),
        (["elf"], {"scan_depth": 1}, "a|b|elf orc", "elf orc|b|c"),
        (["elf"], {"delay": 2}, "a|b|elf orc", "elf orc"),
        (["mill"], {"match_scenario": True}, "orc", "elf"),
        (["elf"], {"probability": 0, "useProbability": False}, "elf orc", "orc"),
    ],
)
def test_sillytaverns_options(keys, options, applies, does_not):
    book = tavern_book(("LORE", keys, options, {"secondary_keys": ["orc", "imp"]}))
    assert [entries_for(book, each.split("|"), []) for each in (applies, does_not)] == [
        ["LORE"],
        [],
    ]


def test_an_entry_sticks_cools_down_and_comes_by_chance():
    def applied(options, lines):
        book, messages, shown = tavern_book(("L", ["elf"], {"scan_depth": 1} | options, {})), [], []
        for line in lines:
            shown.append(entries_for(book, [*messages, line], shown))
            messages += [line, "Hm."]
        return "".join("".join(each) or "-" for each in shown)

    assert applied({"sticky": 4}, ["elf", "elf", "a", "b"]) == "LLL-"
    assert applied({"sticky": 2, "cooldown": 4}, ["elf"] * 6) == "LL--LL"
    assert 10 < applied({"probability": 25}, ["elf"] * 100).count("L") < 40
    assert applied({"triggers": ["swipe"]}, ["elf"]) == "-"


@pytest.mark.parametrize(
    ("first", "second", "found"),
    [
        ({"group": "g", "group_override": True}, {"group": "h, g"}, ["an orc"]),
        ({"group": "g", "group_weight": 0}, {"group": "g"}, ["B"]),
        ({"group": "g", "use_group_scoring": True}, {"group": "g", "group_weight": 0}, ["B"]),
        ({}, {"delay_until_recursion": True}, ["an orc", "B"]),
        ({"prevent_recursion": True}, {"delay_until_recursion": True}, ["an orc"]),
        ({}, {"delay_until_recursion": 1, "exclude_recursion": True}, ["an orc"]),
    ],
)
def test_groups_and_recursion(first, second, found):
    book = tavern_book(("an orc", ["elf"], first, {}), ("B", ["elf", "imp"], second, {}))
    assert entries_for(book, ["elf imp"], []) == found


def test_lore_is_found_by_meaning_and_indexed_once(cli, server, embedded, monkeypatch):
    def prompt():
        assert cli("npc", "늑대는 뭘 먹어?", "--lore", "l.md", "--profile", "small").code == 0
        return server.prompts["korean"][-1]

    Path("l.md").write_text("A wolf eats hares.\n\nThe mill is old.")
    assert "hares" in prompt() and "mill" not in prompt()
    Path("l.md").write_text("A wolf eats deer.\n\nThe mill is old.")
    assert "deer" in prompt() and embedded.count("The mill is old.") == 1
    with monkeypatch.context() as patched:
        patched.setattr(lore, "passages_of", None)
        assert "deer" in prompt()
    next((cache_folder() / "lore").iterdir()).write_bytes(b"damaged" * 1000)
    assert "deer" in prompt()


def test_much_lore_is_embedded_only_when_asked(cli, server, embedded, monkeypatch):
    monkeypatch.setattr(lore, "EMBEDDED_UNASKED", 1)
    Path("l.md").write_text("A wolf eats hares.\n\nThe mill is old.")
    assert "--index" in cli("npc", "How old is the mill?", "--lore", "l.md").err and not embedded
    assert "mill is old" in server.prompts["dialogue"][0]
    assert cli("npc", "--lore", "l.md", "--index").code == 0
    assert "--index" not in cli("npc", "How old is the mill?", "--lore", "l.md").err


@pytest.mark.parametrize("asked", ["What is my sister called?", "Who is my sibling?"])
def test_what_was_said_200_turns_ago_is_remembered(request, asked):
    if "sibling" in asked:
        request.getfixturevalue("embedded")
    model, memory = scripted(), PassingMemory()
    local = LocalOptions().having(NpcOptions, memory=memory)
    perform("npc", {"text": "My sister is Wren."}, model, local, profile="small")
    for number in range(200):
        turn = {"text": f"I saw {number} ships.", "task": "DIALOGUE", "content": "So?"}
        memory.add(turn | {"reply": None, "facts": {}, "lore": []})
    perform("npc", {"text": asked}, model, local, profile="small")
    assert "Wren" in model.script.prompts["dialogue"][-1]
    assert "saw 7 ships" not in model.script.prompts["dialogue"][-1]
