"""A client for `agentsm serve --world examples/world.json`. It needs only the standard library.

python examples/npc_client.py "Open the gate." [URL]
"""

import json
import os
import sys
import urllib.error
import urllib.request


def say(server, text, facts):
    request = urllib.request.Request(
        f"{server}/api/v1/llmrequest",
        json.dumps({"text": text, "session": "player-1", "facts": facts}).encode(),
        {
            "Content-Type": "application/json",
            "Authorization": f"Bearer {os.environ.get('AGENTSM_SERVER_TOKEN', '')}",
        },
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(request, timeout=120) as response:
        return json.load(response)


server = sys.argv[2] if len(sys.argv) > 2 else "http://127.0.0.1:23456"
try:
    answer = say(server, sys.argv[1], facts={"location": "the harbour", "health": "70 of 100"})
except urllib.error.HTTPError as error:
    sys.exit(f"the server answered {error.code}: {error.read().decode()}")

if answer["task"] == "DIALOGUE":
    print("say:", answer["content"])
elif answer["action"] is None:
    print("say:", answer["reply"])
else:
    for order in answer["actions"]:
        print("do:", order["action"], order["target"])  # always one that the world declares
