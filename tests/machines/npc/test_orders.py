import json
import random
from pathlib import Path

import pytest

from agent.core.local_options import LocalOptions
from agent.machines.npc import korean
from agent.machines.npc.router import order_probability
from agent.machines.npc.service import NpcService
from agent.machines.npc.vocabulary import vocabulary_of
from agent.machines.npc.world import World
from tests import ROOT
from tests.scripted import perform, scripted
from training import train_router

WORLD = ROOT / "examples/world.json"
LINES = (ROOT / "benchmarks/data/npc-lines.jsonl").read_text("utf-8").splitlines()
ORDERS = [line for line in map(json.loads, LINES) if line["task"] == "ACTION"]
AS_ORDER = '{"task": "ACTION"}'


def order(text, world=WORLD, profile="small", **replies):
    model, local = scripted(routing=AS_ORDER, **replies), LocalOptions(world=world, router="llm")
    return perform("npc", {"text": text}, model, local, profile=profile).details


@pytest.mark.parametrize("line", ORDERS, ids=lambda line: line["text"])
def test_an_order_becomes_its_action_and_target_or_none(line):
    answer = order(line["text"])
    assert (answer["action"], answer["target"]) == (line["action"], line["target"])
    assert ("reply" in answer) == (line["action"] is None)
    assert 1 <= len(answer["content"].split()) <= 4


@pytest.mark.parametrize(
    ("text", "content", "action", "target"),
    [
        ("왼쪽으로", "왼쪽으로 이동", "이동", "왼쪽"),
        ("문을 열어줘.", "문 열기", "열기", "문"),
        ("왼쪽 빨간 바닥 밟아봐", "빨간 바닥 밟기", "밟기", "빨간 바닥"),
        ("Go to the left.", "move left", "move", "left"),
        ("Turn the radio off.", "turn off radio", "turn off", "radio"),
        ("Don't open the door.", "don't open door", None, None),
    ],
)
def test_with_no_world_an_order_is_free_text_and_needs_no_model(cli, text, content, action, target):
    answer = json.loads(cli("npc", text, "--json").out)
    assert (answer["task"], answer["content"], answer["model"]) == ("ACTION", content, None)
    assert (answer["action"], answer["target"]) == (action, target)


@pytest.mark.parametrize("text", ["괜찮아?", "피가 얼마나 남았어?", "Did you open the door?"])
def test_a_question_is_talk(text):
    outcome = perform("npc", {"text": text}, scripted(), LocalOptions(world=WORLD), profile="small")
    assert outcome.details["task"] == "DIALOGUE"


def test_an_order_that_is_not_carried_out_prints_the_reply(cli):
    assert cli("npc", "Open the door.", "--world", WORLD).out == "open door\n"
    assert cli("npc", "Open the window.", "--world", WORLD).out == "I can't do that here.\n"
    assert cli("npc", "문 열지 마", "--world", WORLD).out == "알겠어, 안 할게.\n"


@pytest.mark.parametrize(
    ("text", "reply", "expected"),
    [
        ("Get rid of that flying thing.", '{"action": "attack", "target": "bat"}', "attack"),
        ("Get rid of that flying thing.", '{"action": "attack", "target": "door"}', None),
        ("Get rid of that flying thing.", '{"action": "explode", "target": "bat"}', None),
        ("Get rid of that flying thing.", "I would attack the bat.", None),
        ("Don't open the door.", '{"action": "open", "target": "door"}', None),
        ("Be careful, don't open the door.", '{"action": "open", "target": "door"}', None),
    ],
)
def test_a_strong_models_choice_is_checked(text, reply, expected):
    assert order(text, profile="strong", order=reply)["action"] == expected


def test_only_the_strong_profile_asks_when_the_router_is_unsure(monkeypatch):
    for probability, profile, asked in [(0.6, "strong", 1), (0.6, "small", 0), (0.99, "strong", 0)]:
        monkeypatch.setattr(
            "agent.machines.npc.nodes.order_probability", lambda *_, p=probability: p
        )
        model = scripted()
        answer = perform("npc", {"text": "Open it."}, model, profile=profile).details
        assert len(model.script.prompts["routing"]) == asked
        assert answer["task"] == ("DIALOGUE" if asked else "ACTION")


def test_the_router_learns_the_worlds_phrases_in_any_language(cli):
    world = {
        "actions": {"open": ["door"], "ring": ["bell"]},
        "aliases": {"open": ["abre"], "door": "puerta"},
        "examples": [{"text": "They are coming!", "action": "ring", "target": "bell"}],
    }
    Path("w.json").write_text(json.dumps(world))
    assert cli("npc", "they are coming", "--world", "w.json").out == "ring bell\n"
    assert order("abre la puerta", Path("w.json"))["target"] == "door"
    assert order("no abre la puerta", Path("w.json"))["target"] is None


def test_whatever_is_said_the_action_is_declared_or_null():
    rng, world = random.Random(0), NpcService(LocalOptions(world=WORLD)).world
    words = [word for line in ORDERS for word in line["text"].split()] + list("(*[\\?é\0😀")
    for _ in range(150):
        text = " ".join(rng.choices(words, k=rng.randint(1, 6)))
        answer = order(text)
        assert answer["content"]
        assert answer["action"] is None or world.allows(answer["action"], answer["target"])


def test_korean_verbs_are_conjugated():
    stems = "열 닫 가 오 주 당기 누르 오르 따르 끄 잠그 줍 돕 걷 짓 켜 쉬 되 말하"
    forms = "열어 닫아 가 와 줘 당겨 눌러 올라 따라 꺼 잠가 주워 도와 걸어 지어 켜 쉬어 돼 말해"
    assert list(map(korean.infinitive, stems.split())) == forms.split()


def test_the_shipped_weights_are_current_and_route_their_training_lines():
    lines, vocabulary = train_router.read_lines(), vocabulary_of(World())
    shipped = json.loads(train_router.WEIGHTS.read_bytes())["trained_on"]
    assert shipped == train_router.digest(lines), "run `make router`"
    for file in {file for _, _, file in lines}:
        for is_order in (True, False):
            texts = [text for text, *labels in lines if labels == [is_order, file]]
            right = sum((order_probability(text, vocabulary) > 0.5) == is_order for text in texts)
            assert texts and right >= 0.97 * len(texts), (file, is_order, right, len(texts))
