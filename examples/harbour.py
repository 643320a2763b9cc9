"""A small text game. Mira does what you tell her, in English or Korean, and the harbour changes.

agentsm serve --world examples/world.json --lore examples/lore
python examples/harbour.py [URL]

It needs only the standard library.
"""

import json
import os
import secrets
import sys
import urllib.error
import urllib.request

SERVER = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:23456"
SESSION = f"harbour-{secrets.token_hex(4)}"

# The game decides what a deed does: what must be so first, and what is so afterwards.
DEEDS = {
    ("open", "barrel"): ({"barrel": "closed"}, {"barrel": "open", "lantern": "in the barrel"}),
    ("pick_up", "lantern"): ({"lantern": "in the barrel"}, {"lantern": "carried, unlit"}),
    ("light", "lantern"): ({"lantern": "carried, unlit"}, {"lantern": "lit"}),
    ("attack", "skeleton"): ({"lantern": "lit", "skeleton": "at the gate"}, {"skeleton": "gone"}),
    ("open", "gate"): ({"skeleton": "gone", "gate": "closed"}, {"gate": "open"}),
    ("close", "gate"): ({"gate": "open"}, {"gate": "closed"}),
    ("ring", "bell"): ({"gate": "open"}, {"bell": "ringing"}),
}
world = {"barrel": "closed", "skeleton": "at the gate", "gate": "closed", "bell": "behind the gate"}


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
        sys.exit(f"nothing answers at {SERVER}; start `agentsm serve --world examples/world.json`")


def carry_out(order):
    needs, changes = DEEDS.get((order["action"], order["target"]), ({}, {}))
    deed = f"{order['action']} {order['target'] or ''}".strip()
    if unmet := {name: state for name, state in needs.items() if world.get(name) != state}:
        print(f"  [{deed}: it fails. It needs {listed(unmet)}]")
    else:
        world.update(changes)
        print(f"  [{deed}: {listed(changes) or 'nothing changes'}]")


def listed(states):
    return "; ".join(f"{name}: {state}" for name, state in states.items())


def play():
    print(f"Fog is coming, and the bell must ring. Tell Mira what to do.\n  [{listed(world)}]")
    while world["bell"] != "ringing":
        turn = {"text": input("> "), "session": SESSION, "facts": world}
        answer = call("POST", "llmrequest", turn | {"emotions": ["calm", "glad", "worried"]})
        for order in answer.get("actions", []):
            carry_out(order)
        if not answer.get("actions"):
            said = next(filter(None, map(answer.get, ("reply", "content", "fallback", "error"))))
            said = "".join(filter(str.isprintable, said))
            print(f"Mira ({answer.get('emotion', 'calm')}): {said}")
    print("The bell rings, and the boats come home. You win.")


try:
    play()
except (EOFError, KeyboardInterrupt):
    print()
call("DELETE", f"sessions/{SESSION}")
