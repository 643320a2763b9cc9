import base64
import json
import sqlite3
import unicodedata
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image, PngImagePlugin

from agent.core.local_options import LocalOptions
from agent.core.paths import store_file
from agent.machines.npc.options import NpcOptions
from agent.store import close_stores
from agent.store.memory import StoredMemory
from tests import ROOT
from tests.scripted import choice, error, perform, scripted

EXAMPLES = ROOT / "examples"
FINE = "I am well. And you?"
CARD = {
    "spec": "chara_card_v2",
    "data": {
        "name": "Brann",
        "description": "{{char}} owes {{User}} {{ 7*7 }} coins.",
        "personality": None,
        "creator_notes": "SECRET NOTES",
        "mes_example": "<START>\n{{user}}: Nice boat.\n{{char}}: She floats.",
        "post_history_instructions": "Stay gruff.",
        "character_book": {
            "entries": [
                {"keys": ["river"], "content": "<BOT> fears the river.", "enabled": True},
                {"keys": ["moon"], "content": "MOON LORE", "enabled": True},
                {"keys": ["river"], "content": "DISABLED", "enabled": False},
                {"keys": [], "content": "It always rains.", "constant": True},
            ]
        },
    },
}


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ("That'll do. (grins) It is late.", "That'll do. It is late."),
        ("Well. Good! And you? Tell me.", "Well. Good! And you?"),
        ('"(sighs) Fine."', "Fine."),
        ("Fine. Old Brann: She lies.", "Fine."),
        ("Fine! the traveller: good to hear. Mira: Yes.", "Fine!"),
        ('"Fine." **Player:** "Good."', "Fine."),
        ("Fine. Mira: And you?", "Fine. And you?"),
        ("Fine. Listen: the tide turns. [mood: calm]", "Fine. Listen: the tide turns."),
        ('Mira: *smiles* "Well... fine. And you?"\nPlayer: Good.', "Well... fine. And you?"),
        ("<think>As an AI, I should...</think>Fine. And you?", "Fine. And you?"),
    ],
)
def test_a_reply_is_cut_to_what_the_character_says(cli, server, reply, said):
    server.set(dialogue=reply)
    assert cli("npc", "How are you?").out == f"{said}\n"


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        ("As an AI, I feel nothing.", "out of character"),
        ("I'm just a character in this game.", "out of character"),
        ("I'm just a character. Is that bad?", "out of character"),
        ("잘 지내. 너는?", "not in English"),
        ("", "said nothing"),
        (choice("I am well. But the", "length"), "cut off"),
    ],
)
def test_a_reply_that_fails_a_check_is_never_printed(cli, server, reply, fault):
    server.set(dialogue=[reply, FINE])
    done = cli("npc", "How are you?", "--debug")
    assert (done.code, done.out) == (0, f"{FINE}\n") and fault in done.err
    server.set(dialogue=reply)
    done = cli("npc", "How are you?", "--max", 2)
    assert (done.code, done.out) == (1, "")


@pytest.mark.parametrize(("reply", "code"), [("", 1), (error(400, "no"), 3)])
def test_a_failed_turn_keeps_its_status_and_has_a_fallback(cli, server, reply, code):
    Path("b.toml").write_text('name = "B"\npersona = "A ferryman."\nfallback = "Eh, {{user}}?"')
    server.set(dialogue=reply)
    done = cli("npc", "How are you?", "--character", "b.toml", "--player", "Ada", "--json")
    assert (done.code, json.loads(done.out)["fallback"]) == (code, "Eh, Ada?")


@pytest.mark.parametrize(("named", "emotion"), [("sad", "sad"), ("smug", "calm")])
def test_an_emotion_is_always_one_of_the_games(named, emotion):
    model = scripted(emotion=json.dumps({"emotion": named}))
    request = {"text": "How are you?", "emotions": ["calm", "sad"], "player": "Ada"}
    assert perform("npc", request, model).details == {
        "task": "DIALOGUE",
        "content": FINE,
        "emotion": emotion,
    }
    assert "travels with Ada" in model.script.prompts["dialogue"][0]


def test_korean_gets_the_korean_prompt_and_checks(cli, server):
    server.set(korean=["I am fine.", "나는 AI야.", "괜찮아. 너는?"])
    assert cli("npc", unicodedata.normalize("NFD", "괜찮아?")).out == "괜찮아. 너는?\n"
    assert "미라" in server.prompts["korean"][0]


def test_facts_and_the_lore_that_fits_reach_the_prompt(cli, server):
    server.set(dialogue="The smith Oren did, and my health is 70. Why?")
    scene = ["--world", EXAMPLES / "world.json", "--lore", EXAMPLES / "lore"]
    assert cli("npc", "Who made the bells?", *scene).code == 0
    prompt = server.prompts["dialogue"][0]
    assert "health: 70 of 100" in prompt and "smith Oren" in prompt and "drowned" not in prompt
    cli("npc", "종은 누가 만들었어?", *scene)
    assert "오렌" in server.prompts["korean"][0]


@pytest.mark.parametrize("name", ["brann.json", "brann.png"])
def test_a_character_card_is_used(cli, server, name):
    if name.endswith(".png"):
        chunks = PngImagePlugin.PngInfo()
        chunks.add_text("chara", base64.b64encode(json.dumps(CARD).encode()).decode())
        Image.new("RGB", (2, 2)).save(name, pnginfo=chunks)
    else:
        Path(name).write_text(json.dumps(CARD), "utf-8-sig")
    assert cli("npc", "How is the River?", "--character", name, "--player", "Ada").code == 0
    prompt = server.prompts["dialogue"][0]
    used = [
        "Brann owes Ada {{ 7*7 }}",
        "Brann fears the river",
        "rains",
        "She floats",
        "Stay gruff",
    ]
    assert [each for each in used if each not in prompt] == []
    assert not any(each in prompt for each in ("SECRET", "MOON", "DISABLED"))


@pytest.mark.parametrize(
    ("flag", "name", "content", "message"),
    [
        ("--character", "c.toml", 'name = "A"\npersonna = "x"', "'personna' is unknown"),
        ("--character", "c.toml", "name = A", "not TOML"),
        ("--character", "c.json", "[]", "in c.json"),
        ("--character", "c.png", "text", "no PNG"),
        ("--character", "c.yaml", "", "use a .toml"),
        ("--world", "w.json", '{"actions": {"open": "door"}}', "'actions.open.targets' is wrong"),
        ("--world", "w.json", '{"actions": {"a": [], "a": ["b"]}}', "the key 'a' twice"),
        ("--world", "w.json", '{"actions": {}, "aliases": {"dor": ["x"]}}', "'dor' has aliases"),
        ("--world", "w.json", '{\n"actions": {},}', "line 2"),
        ("--lore", "missing", None, "no folder"),
    ],
)
def test_a_bad_file_gets_one_line(cli, flag, name, content, message):
    if content is not None:
        Path(name).write_text(content)
    done = cli("npc", "Hello.", flag, name)
    assert (done.code, done.out) == (2, "")
    assert message in done.err and done.err.count("\n") == 1


def test_memory_is_per_session_and_character_and_can_be_erased(cli, server):
    Path("b.toml").write_text('name = "Brann"\npersona = "A ferryman."')

    def remembers(*flags):
        cli("npc", "What do I like?", *flags)
        return "I like plums." in server.prompts["dialogue"][-1]

    cli("npc", "I like plums.", "--session", "one")
    assert remembers("--session", "one")
    assert not remembers() and not remembers("--session", "two")
    assert not remembers("--session", "one", "--character", "b.toml")
    assert store_file().stat().st_mode & 0o777 == 0o600
    assert "erased: 2" in cli("npc", "--session", "one", "--forget").err
    assert b"plums" not in store_file().read_bytes()
    assert not remembers("--session", "one")


def test_after_500_turns_the_persona_is_in_the_prompt_and_the_store_grew_evenly():
    model, memory = scripted(), StoredMemory("long", "mira")
    sizes = []
    for number in range(500):
        turn = {"text": f"line {number:03}", "task": "DIALOGUE", "content": FINE, "reply": None}
        memory.add(turn | {"facts": {}, "lore": []})
        if number in (0, 249, 499):
            close_stores()
        sizes.append(store_file().stat().st_size)
    perform(
        "npc", {"text": "How are you?"}, model, LocalOptions().having(NpcOptions, memory=memory)
    )
    prompt = model.script.prompts["dialogue"][0]
    assert "You are Mira" in prompt and "line 499" in prompt and "line 400" not in prompt
    assert sizes[-1] - sizes[249] <= 1.3 * (sizes[249] - sizes[0])


def test_each_prompt_only_adds_to_the_last(cli, server):
    scene = ["--world", EXAMPLES / "world.json", "--lore", EXAMPLES / "lore", "--session", "s"]
    for line in ("Who made the bell?", "Open the door.", "Is the bell old?", "How are you?"):
        cli("npc", line, *scene)
    first, second, third = server.prompts["dialogue"]
    assert second.startswith(first) and third.startswith(second)
    assert (third.count("smith Oren"), third.count("70 of 100"), third.count("open door")) == (
        1,
        1,
        1,
    )


def test_when_the_context_is_full_old_turns_go(cli, server):
    for number in range(6):
        cli("npc", f"I saw {number} ships.", "--session", "s")
    server.intercept = lambda b: error(400, "context length") if len(b["messages"]) > 11 else None
    assert cli("npc", "How are you?", "--session", "s").code == 0
    prompt = server.prompts["dialogue"][-1]
    assert "You are Mira" in prompt and "5 ships" in prompt and "0 ships" not in prompt


@pytest.mark.parametrize("damage", ["garbage", "newer"])
def test_a_store_that_cannot_be_used_is_left_alone_and_the_reply_still_comes(cli, server, damage):
    cli("npc", "Hello there.", "--session", "s")
    if damage == "garbage":
        store_file().write_bytes(b"not a database" * 100)
    else:
        with closing(sqlite3.connect(store_file())) as database, database:
            database.execute("UPDATE agentsm_format SET version = 99")
    before = store_file().read_bytes()
    done = cli("npc", "How are you?", "--session", "s")
    assert (done.code, done.out) == (0, f"{FINE}\n") and "not remembered" in done.err
    assert store_file().read_bytes() == before


def test_a_streamed_slip_is_never_shown_and_a_broken_stream_is_repeated(cli, server, waits):
    server.set(dialogue=["Well. I am an AI model. Sorry.", iter(["Hm. ", "I ", "am ", None]), FINE])
    events = [json.loads(line) for line in cli("npc", "How are you?", "--events").out.splitlines()]
    shown = "".join(e.get("text", "|") for e in events if e["type"] in ("token", "retract"))
    assert shown == f"Well.|Hm.|{FINE}"
