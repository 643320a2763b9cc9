import json
import random
from pathlib import Path
from unittest.mock import patch

import pytest

from agent.core.local_options import LocalOptions
from agent.core.protocols import Reply
from agent.machines.npc.character.service import NpcService
from agent.machines.npc.language import korean
from agent.machines.npc.options import NpcOptions
from agent.machines.npc.orders.exact import read_exactly
from agent.machines.npc.orders.vocabulary import vocabulary_of
from agent.machines.npc.orders.world import Order, World
from agent.machines.npc.routing.classifier import order_probability
from agent.store.memory import PassingMemory
from tests import ROOT
from tests.scripted import perform, scripted
from training import train_router

WORLD = ROOT / "examples/world.json"
LINES = (ROOT / "benchmarks/data/npc-lines.jsonl").read_text("utf-8").splitlines()
ORDERS = [line for line in map(json.loads, LINES) if line["task"] == "ACTION"]
AS_ORDER = '{"task": "ACTION"}'


def order(text, world=WORLD, profile="small", **replies):
    model, local = (
        scripted(routing=AS_ORDER, **replies),
        LocalOptions().having(NpcOptions, world=world, router="llm"),
    )
    return perform("npc", {"text": text}, model, local, profile=profile).details


def meaning(text, kind="command"):
    return json.dumps({"meaning": text, "kind": kind})


def exactly(text):
    exact = read_exactly(
        text, vocabulary_of(NpcService(LocalOptions().having(NpcOptions, world=WORLD)).world)
    )
    if exact and not exact.is_forbidden:
        return ", ".join(
            " ".join(map(str, filter(None, o.to_dict().values()))) for o in exact.orders
        )
    return None


def test_with_a_model_that_finds_nothing_no_labelled_line_gets_a_wrong_action():
    answers = [(line, order(line["text"])) for line in ORDERS]
    for line, answer in answers:
        assert (answer["action"], answer["target"]) in (
            (line["action"], line["target"]),
            (None, None),
        )
        assert ("reply" in answer) == (answer["action"] is None) and answer["content"]
    assert sum(bool(answer["action"]) for _, answer in answers) >= 30


@pytest.mark.parametrize(
    ("text", "orders"),
    [
        ("Could you please shut the door for me?", "close door"),
        ("before you open the gate, kill the skeleton", "attack skeleton, open gate"),
        ("ring the bell after lighting the lamp", "light lantern, ring bell"),
        ("grab 3 coins and then ring the bell twice", "pick_up coin 3, ring bell 2"),
        ("밧줄 줍고 왼쪽으로 가 줄래?", "pick_up rope, move left"),
        ("Take two steps back.", "move back 2"),
        ("Stand on the green one.", "step_on green_tile"),
        ("왼쪽 빨간 바닥 위에 올라서 주시겠어요?", "step_on red_tile"),
        ("Open the barrel, not the door.", "open barrel"),
        ("문 열지 말고 성문 닫아", "close gate"),
        ("동전 세 개 주워", "pick_up coin 3"),
        ("박쥐를 공격하세요", "attack bat"),
    ],
)
def test_the_fast_path_reads_a_line_that_it_can_account_for(text, orders):
    assert exactly(text) == orders


@pytest.mark.parametrize(
    "text",
    [
        *("open the door?", "open the door /s", "I open the door", "wait and open the door"),
        *("opening the door", "grab 0 coins", "grab -3 coins", "ring the bell many times"),
        *(
            "문 열게",
            "문 열어 줄게",
            "문 열어?",
            "문 열었어",
            "문이 열어",
            "문 열고",
            "박쥐로 공격해",
        ),
    ],
)
def test_the_fast_path_leaves_what_only_looks_like_an_order(text):
    assert exactly(text) is None


def test_one_word_more_anywhere_takes_a_line_off_the_fast_path():
    for words in (line["text"].rstrip(".!?").split() for line in ORDERS if exactly(line["text"])):
        for at in range(len(words) + 1):
            assert exactly(" ".join([*words[:at], "zyx", *words[at:]])) is None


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
    outcome = perform(
        "npc",
        {"text": text},
        scripted(),
        LocalOptions().having(NpcOptions, world=WORLD),
        profile="small",
    )
    assert outcome.details["task"] == "DIALOGUE"


def test_an_order_that_is_not_carried_out_prints_the_reply(cli, server):
    assert cli("npc", "Open the door.", "--world", WORLD).out == "open door\n"
    assert cli("npc", "문 열지 마", "--world", WORLD).out == "알겠어, 안 할게.\n"
    assert not server.bodies
    assert cli("npc", "Open the window.", "--world", WORLD).out == "I can't do that here.\n"


@pytest.mark.parametrize("profile", ["small", "strong"])
@pytest.mark.parametrize(
    ("replies", "action"),
    [
        ({"restate": meaning("kill the bat")}, "attack"),
        ({"restate": meaning("kill the bat", "later")}, None),
        ({"restate": meaning("kill the bat", "prohibition")}, None),
        ({"restate": meaning("don't kill the bat")}, None),
        ({"restate": meaning("I will kill the bat"), "choice": '{"action": "attack bat"}'}, None),
        ({"restate": meaning("can you kill the bat?", "question")}, "attack"),
        ({"restate": meaning("bake a cake; kill the bat")}, None),
        (
            {"restate": [meaning("skip the gate; kill the bat"), meaning("", "prohibition")]},
            "attack",
        ),
        ({"restate": "I would attack the bat."}, None),
        ({"choice": '{"action": "attack bat"}'}, "attack"),
        ({"choice": '{"action": "attack bat"}', "compare": '{"answer": "different"}'}, None),
        ({"choice": '{"action": "attack door"}'}, None),
    ],
)
def test_the_models_reading_is_checked(replies, action, profile):
    assert (
        order("Get rid of that flying thing.", profile=profile, **replies).get("action") == action
    )


def test_an_unlikely_reading_is_asked_about():
    def weighed(probability):
        pieces = [
            ('{"meaning": "kill the bat", "kind": "', 0.01),
            ("command", probability),
            ('"}', 1),
        ]
        reply = Reply("".join(text for text, _ in pieces), chances=pieces)
        with patch("agent.models.client.ChatClient.complete", return_value=[reply]):
            request = {"text": "Swat that flying thing."}
            return perform("npc", request, scripted(), local, profile="small").details

    local = LocalOptions().having(NpcOptions, world=WORLD)
    assert (weighed(0.9)["action"], weighed(0.4)["action"]) == ("attack", None)
    assert weighed(0.4)["pending"]["target"] == "bat"


@pytest.mark.parametrize(
    ("before", "answer", "actions", "done"),
    [
        ("Open it.", "Yes, please!", None, "gate"),
        ("그거 열어", "응", None, "gate"),
        ("Open it.", "no", None, None),
        ("Open it.", "yes", {"open": ["door"]}, None),
        ("How are you?", "ok", None, "gate"),
        ("괜찮아?", "ㅇㅇ", None, "gate"),
    ],
)
def test_a_question_or_an_offer_waits_for_a_yes(before, answer, actions, done):
    offers = {"dialogue": "Fine. Shall I open the gate?", "korean": "응. 내가 성문 열어 줄까?"}
    model = scripted(restate=meaning("open the gate"), **offers)
    local = LocalOptions().having(NpcOptions, world=WORLD, memory=PassingMemory())

    def say(text, **more):
        return perform("npc", {"text": text, **more}, model, local, profile="small").details

    asked = say(before)
    assert asked.get("action") is None and asked["pending"]["target"] == "gate"
    assert say(answer, actions=actions)["target"] == done
    model.script.set(restate=meaning("yes", "statement"))
    assert say(answer).get("action") is None


@pytest.mark.parametrize(
    ("filled", "key"),
    [
        ({"recipient": "smith", "coins": 5}, "actions"),
        ({"recipient": "smith", "coins": 50}, "pending"),
        ({"recipient": "guard", "coins": 5}, "pending"),
        ({"recipient": None, "coins": 5}, "reply"),
    ],
)
def test_parameters_are_typed_and_must_have_been_said(filled, key):
    model = scripted(
        restate=meaning("slip Oren 5 coins"),
        choice='{"action": "pay <recipient> <coins>"}',
        parameters=json.dumps(filled),
    )
    actions = {"pay": {"recipient": ["smith", "guard"], "coins": "integer"}}
    request = {
        "text": "Please hand five coins to Oren.",
        "actions": actions,
        "aliases": {"smith": "Oren"},
    }
    answer = perform("npc", request, model, profile="small").details
    assert next(each for each in ("actions", "pending", "reply") if answer.get(each)) == key
    if key == "actions":
        assert answer[key] == [{"action": "pay", "target": "smith", "parameters": filled}]
    if key == "pending":
        assert answer["reply"] == f"Pay (recipient: {filled['recipient']}, coins: 5), now?"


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
    assert order("abre puerta", Path("w.json"))["target"] == "door"
    assert order("no abre puerta", Path("w.json"))["target"] is None


def test_whatever_is_said_the_action_is_declared_or_null():
    rng, world = random.Random(0), NpcService(LocalOptions().having(NpcOptions, world=WORLD)).world
    words = [word for line in ORDERS for word in line["text"].split()] + list("(*[\\?é\0😀")
    for _ in range(150):
        text = " ".join(rng.choices(words, k=rng.randint(1, 6)))
        answer = order(text)
        assert answer["content"]
        assert answer["action"] is None or all(
            world.allows(Order(**each)) for each in answer["actions"]
        )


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
