"""A client for `agentsm serve --workflow examples/refund_desk.py`. It needs only Python.

python examples/refund_client.py CASE "My kettle arrived broken." [URL]

It plays both parts. In a real shop, only the staff's side has AGENTSM_APPROVER_TOKEN.
"""

import getpass
import json
import os
import sys
import urllib.error
import urllib.request

case_id, complaint, server = [*sys.argv[1:], "http://127.0.0.1:23456"][:3]


def ask(method, path, body=None, token="AGENTSM_SERVER_TOKEN"):
    """Each request may be repeated. The answer is the case, once it waits or has ended."""
    request = urllib.request.Request(
        f"{server}/api/v1/workflows/refund_desk/{path}?wait=60",
        body and json.dumps(body).encode(),
        {"Content-Type": "application/json", "Authorization": f"Bearer {os.getenv(token, '')}"},
        method=method,
    )
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return json.load(answer)
    except urllib.error.HTTPError as error:
        sys.exit(f"the server answered {error.code}: {json.load(error)['error']}")


case = ask("PUT", f"cases/{case_id}", {"input": complaint})
while case["status"] in ("queued", "running", "waiting"):
    if not (question := case["pending"]):
        case = ask("GET", f"cases/{case_id}")
    elif question["kind"] == "reply":
        message = {"id": question["id"], "text": input(f"{question['text']} ")}
        case = ask("POST", f"cases/{case_id}/messages", message)
    else:
        agrees = input(f"{question['text']} [y/N] ").lower() == "y"
        answer = {"answer": "approve" if agrees else "deny", "by": getpass.getuser()}
        case = ask("POST", f"questions/{question['id']}", answer, "AGENTSM_APPROVER_TOKEN")
print(f"{case['state']}: {case['text'] or case['error']}")
sys.exit(case["status"] != "success")
