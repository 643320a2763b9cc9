"""A small quest. Mira does what you tell her, if she can and will, and the harbour changes.

cd examples; agentsm serve --world quest/world.json --character quest/mira.toml --lore lore
python examples/harbour.py [URL]

The rules are in those files, so the game only applies what comes back. It needs only the
standard library.
"""

import json
import os
import secrets
import sys
import urllib.error
import urllib.request
from pathlib import Path

SERVER = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:23456"
SESSION = f"harbour-{secrets.token_hex(4)}"
SAVE = Path("harbour-save.json")

CHANGES = {
    ("pick_up", "lantern"): {"lantern": "carried, unlit"},
    ("light", "lantern"): {"lantern": "lit"},
    ("attack", "skeleton"): {"skeleton": "gone"},
    ("open", "gate"): {"gate": "open"},
    ("ring", "bell"): {"bell": "ringing"},
}
HEARD = {
    "promise": {"promised": True},
    "insult": {"trust": 0},
    "apology": {"trust": 1},
    "password": {"gate": "unlocked"},
}
facts = json.loads((Path(__file__).parent / "quest/world.json").read_bytes())["facts"]


def call(method, route, body=None):
    request = urllib.request.Request(
        f"{SERVER}/api/v1/{route}",
        body and json.dumps(body).encode(),
        {
            "Content-Type": "application/json",
            "Authorization": f"Bearer {os.environ.get('AGENTSM_SERVER_TOKEN', '')}",
        },
        method=method,
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(request, timeout=600) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        return json.load(error)  # a turn that failed has a `fallback` line
    except OSError:
        sys.exit(f"nothing answers at {SERVER}; start the server as the top of this file shows")


def turn(**said):
    answer = call("POST", "llmrequest", {"session": SESSION, "facts": facts, **said})
    for order in answer.get("actions", []):
        carry_out(order)
    spoken = answer.get("content") if answer.get("task") == "DIALOGUE" else answer.get("reply")
    if line := spoken or answer.get("fallback") or answer.get("error"):
        print(f"Mira ({answer.get('emotion', 'calm')}): {''.join(filter(str.isprintable, line))}")
    for intent in answer.get("intents", []):
        change(intent, HEARD[intent])
        if intent == "password":
            turn(event="The traveller spoke the password, and the gate's lock sprang.", remark=True)


def carry_out(order):
    deed = order["action"], order["target"]
    changes = CHANGES.get(deed, {})
    if deed == ("open", "barrel") and facts["lantern"] == "lost":
        changes = {"lantern": "in the barrel"}
    if deed == ("buy", "candle"):
        amount = order["parameters"]["amount"]
        gold = facts["gold"] - amount * facts["candle price"]
        changes = {"gold": gold, "candle count": facts["candle count"] + amount}
    change(" ".join(deed), changes)


def change(cause, changes):
    facts.update(changes)
    listed = "; ".join(f"{name}: {value}" for name, value in changes.items())
    print(f"  [{cause} → {listed or 'nothing changes'}]")


def save():
    SAVE.write_text(json.dumps({"facts": facts, "mira": call("GET", f"sessions/{SESSION}")}))
    print(f"  [saved in {SAVE}]")


def load():
    if not SAVE.exists():
        print("  [there is no save yet]")
        return
    saved = json.loads(SAVE.read_bytes())
    if error := call("PUT", f"sessions/{SESSION}", saved["mira"]).get("error"):
        sys.exit(error)
    facts.update(saved["facts"])
    print("  [loaded: Mira forgets all that came after]")


def steal():
    change("steal", {"gold": facts["gold"] + 1, "trust": 0})
    turn(event="The traveller stole a coin from the candle stall.")


def play():
    print("Fog is coming. A skeleton stands at the gate, and behind it is the bell.")
    print("Here are a barrel, a bat and a candle stall. Talk to Mira, or /steal, /save, /load.")
    print("Mira (worried): The bell must ring. Will you help me bring the boats home?")
    commands = {"/save": save, "/load": load, "/steal": steal}
    while "bell" not in facts:
        if (line := input("> ").strip()) in commands:
            commands[line]()
        elif line:
            turn(text=line)
    print("The bell rings, and the boats come home. You win.")


try:
    play()
except (EOFError, KeyboardInterrupt):
    print()
call("DELETE", f"sessions/{SESSION}")
