"""A served workflow, over HTTP, with its worker in this process."""

import json
import math
import os
import pty
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx2
import psycopg
import pytest
import uvicorn

from agent import AgentError, needs_approval
from agent.core.local_options import LocalOptions
from agent.core.settings import Settings
from agent.machines.workflow.options import Answer
from agent.runtime.case_worker import CaseWorker
from agent.server.app import build_app
from agent.server.guard import Access
from agent.store import cases
from agent.store.history import prune
from benchmarks.service_load import load_test
from tests import ROOT
from tests.machines.workflow.cases import at_rest, served, until, working
from tests.machines.workflow.test_pauses import DESK, KETTLE, machine, payments
from tests.scripted import agentsm, call, error

STARTER, APPROVER = "the-token-of-the-shop", "the-token-of-the-staff"
AS_APPROVER = {"Authorization": f"Bearer {APPROVER}"}
YES = {"answer": "approve", "by": "Ada", "reason": "I saw the photo."}
SMALL = """
import os
from pydantic import BaseModel, Field
from uuid import uuid4
from agent import *

class Case(BaseModel):
    ref: str = Field(default_factory=lambda: uuid4().hex)

kept = {}

def keep(order: int):
    kept["order"] = order

def use():
    return str(kept["order"]), "DONE"

def tell():
    desk.add_message({"role": "user", "content": "Told."})
    return "told", "DONE"

def leave():
    raise SystemExit(0)

@needs_approval
def pay():
    print("paid", file=open("refunds.log", "a"), flush=True)
    if os.path.exists("crash"):
        raise KeyboardInterrupt
    return "paid", "DONE"

builder = WorkflowAgentBuilder().with_data(Case).add_end_state("DONE")
desk = builder.add_state_and_transitions("INIT", {keep, use, tell, leave, pay}).build()
"""


@pytest.fixture
def serve(server):
    def serve(token=STARTER, approver_token=APPROVER):
        desk = stack.enter_context(working(DESK))
        access = Access(token=token, approver_token=approver_token)
        app = build_app(Settings(), LocalOptions(), access, 8, [desk])
        running = uvicorn.Server(uvicorn.Config(app, port=0, log_level="warning", ws="none"))
        (thread := threading.Thread(target=running.run, daemon=True)).start()
        stack.callback(thread.join)
        stack.callback(setattr, running, "should_exit", True)
        until(lambda: running.started)
        port = running.servers[0].sockets[0].getsockname()[1]
        client = httpx2.Client(
            base_url=f"http://127.0.0.1:{port}/api/v1/workflows/desk",
            headers={"Authorization": f"Bearer {token}"} if token else {},
            trust_env=False,
            timeout=120,
        )
        return stack.enter_context(client)

    server.set(call=KETTLE)
    with ExitStack() as stack:
        yield serve


def start(client, case="a", text="Order 1042 is broken."):
    return client.put(f"cases/{case}?wait=60", json={"input": text})


def answer(client, case, body=YES, headers=AS_APPROVER):
    return client.post(f"questions/{case['pending']['id']}?wait=60", json=body, headers=headers)


def test_a_case_is_started_once_approved_once_and_kept(each_store, serve, cli):
    client = serve()
    first, again, other = start(client), start(client), start(client, text="Order 1051.")
    assert [each.status_code for each in (first, again, other)] == [201, 200, 409]
    case = first.json()
    assert case == again.json() and not payments()
    assert (case["status"], case["state"], case["data"]["price"]) == ("waiting", "REFUNDABLE", 39)
    assert not [each for each in threading.enumerate() if each.name.endswith("(_work)")]

    bodies = [YES | {"by": name} for name in ("Ada", "Bob", "Cy")]
    with ThreadPoolExecutor(3) as pool:
        codes = [each.status_code for each in pool.map(lambda b: answer(client, case, b), bodies)]
    assert sorted(codes) == [200, 409, 409]
    winner = bodies[codes.index(200)]
    ended = answer(client, case, winner).json()
    assert (ended["status"], ended["text"]) == ("success", "Refunded $39 for the kettle.")
    assert [(each["by"], each["text"]) for each in ended["answers"]] == [
        (winner["by"], YES["reason"])
    ]
    assert len(ended["late_answers"]) == 2 and len(payments()) == 1
    assert [each["role"] for each in ended["messages"]][:3] == ["system", "user", "assistant"]
    assert answer(client, case, winner | {"answer": "deny"}).status_code == 409
    assert start(client).json()["status"] == "success"
    assert cli("runs", "show", "desk:a").out.count("too late:") == 3


def test_only_the_approvers_token_approves_and_it_starts_nothing(serve, server):
    client = serve()
    case = start(client).json()
    assert answer(client, case, headers={}).status_code == 403
    assert answer(client, case, headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert answer(client, case, {"answer": "approve", "by": " "}).status_code == 422
    assert answer(client, case, YES | {"answer": "happened", "result": "x"}).status_code == 422
    assert client.put("cases/b", json={"input": "x"}, headers=AS_APPROVER).status_code == 401
    assert client.get("cases/a", headers=AS_APPROVER).status_code == 200
    message = {"id": case["pending"]["id"], "text": "approve", "by": "Ada"}
    held = client.post("cases/a/messages?wait=60", json=message).json()
    assert (held["pending"], held["unread"][0]["text"]) == (case["pending"], "approve")
    assert client.post("cases/a/resume?wait=60").json()["pending"] == case["pending"]
    for token in ("", STARTER):
        refused = answer(
            serve(token, ""), case, headers={"Authorization": f"Bearer {token}".strip()}
        )
        assert refused.status_code == 403 and "AGENTSM_APPROVER_TOKEN" in refused.text
    assert answer(serve(""), case, headers={}).status_code == 401 and not payments()
    server.set(call=KETTLE[2:])
    assert answer(client, case, YES | {"answer": "deny"}).json()["state"] == "DECLINED"
    for weak in (STARTER, "short"):
        with pytest.raises(AgentError, match="AGENTSM_APPROVER_TOKEN"):
            Access(token=STARTER, approver_token=weak)


def test_an_unknown_id_is_not_found_and_creates_nothing(each_store, serve, cli):
    client = serve()
    case = start(client).json()
    asked = case["pending"]["id"]
    for unknown in ("b", "A", "%00", asked.partition(":")[2]):
        assert client.get(f"cases/{unknown}?wait=5").status_code == 404
        assert client.get(f"cases/{unknown}/events").status_code == 404
        assert client.post(f"cases/{unknown}/resume").status_code == 404
        sent = client.post(f"cases/{unknown}/messages", json={"id": "1", "text": "Hello."})
        assert sent.json()["status"] == "not_found"
    for unknown in ("desk:a", "desk:a.000000", "desk:a.%00", asked.replace(":a", ":b")):
        assert answer(client, {"pending": {"id": unknown}}).status_code == 404
    assert start(client, asked.partition(":")[2]).status_code == 422
    assert start(client, "b", " ").status_code == 422
    assert cli("resume", "desk:a", "--approve").code == 2 and not payments()
    assert len(json.loads(cli("runs", "list", "--json").out)) == 1


def test_a_case_is_read_and_gets_a_message_while_a_step_runs(each_store, serve, server):
    def hold(_):
        if len(server.bodies) == 2:
            began.set()
            may_end.wait(60)

    began, may_end, client = threading.Event(), threading.Event(), serve()
    server.intercept = hold
    server.set(call=[call("look_up", order_number=1051), call("nothing"), call("refund")])
    client.put("cases/a", json={"input": "Order 1051."})
    assert began.wait(60)
    case = client.get("cases/a").json()
    assert (case["status"], case["state"], case["data"]["item"]) == ("running", "REFUNDABLE", "mug")
    assert client.get("cases?status=running").json()["cases"][0]["data"] == case["data"]
    bodies = [{"id": "1", "text": text} for text in ("Hurry up.", "Hurry up.", "Never mind.")]
    assert [client.post("cases/a/messages", json=b).status_code for b in bodies] == [201, 200, 409]
    may_end.set()
    case = client.get("cases/a?wait=60").json()
    assert (case["status"], case["unread"]) == ("success", [])
    assert [each.count("Hurry up.") for each in server.prompts["call"]] == [0, 0, 1]
    assert client.post("cases/a/messages", json=bodies[0]).status_code == 200
    assert client.post("cases/a/messages", json={"id": "2", "text": "Thanks."}).status_code == 409


def test_a_message_is_the_reply_and_the_events_tell_the_whole_case(serve, server):
    client = serve()
    server.set(call=[call("look_up", order_number=n) for n in (None, 1051)] + [call("refund")])
    case = start(client, text="It broke.").json()
    assert case["pending"]["kind"] == "reply" and answer(client, case).status_code == 422
    lines = []
    with client.stream("GET", "cases/a/events") as stream:
        for line in stream.iter_lines():
            lines.append(line)
            if '"status": "waiting"' in line:
                client.post("cases/a/messages", json={"id": "1", "text": "It is 1051."})
    told = [json.loads(line[6:]) for line in lines if line.startswith("data: ")]
    calls = [each["function"] for each in told if each.get("type") == "call"]
    assert (calls, told[-1]["status"]) == (["look_up", "look_up", "refund"], "success")
    assert server.prompts["call"][-1].count("It is 1051.") == 1
    last = [line[4:] for line in lines if line.startswith("id: ")][-2]
    rest = client.get("cases/a/events", headers={"Last-Event-ID": last}).text
    assert rest.count("event: call") == 1


def test_cases_are_listed_in_pages_and_described_with_their_data(each_store, serve, server):
    client = serve()
    for number in range(7):
        server.set(call=[call("look_up", order_number=1077), KETTLE[2]] if number == 3 else KETTLE)
        start(client, f"c{number}")
    pages, page = [], {"next": ""}
    while page["next"] is not None:
        page = client.get(
            "cases", params={"status": "waiting", "limit": 3, "after": page["next"]}
        ).json()
        pages.append([each["id"] for each in page["cases"]])
    assert pages == [["c0", "c1", "c2"], ["c4", "c5", "c6"]]
    assert len(client.get("cases").json()["cases"]) == 7
    for wrong in ("state=waiting", "status=wating", "limit=0", "after=x"):
        assert client.get(f"cases?{wrong}").status_code == 422
    schemas = client.get(client.base_url.copy_with(path="/openapi.json")).json()["components"][
        "schemas"
    ]
    assert schemas["Case"]["properties"]["price"]["type"] == "integer"
    [whole] = [each for name, each in schemas.items() if name.startswith("WholeCase")]
    assert {"$ref": "#/components/schemas/Case"} in whole["properties"]["data"]["anyOf"]
    assert whole["properties"].keys() == client.get("cases/c0").json().keys()


def test_openapi_has_each_workflows_data_as_its_cases_do(server):
    part = "class Part(BaseModel):\n    n: int = Field(0, alias='N')\n"
    case = "class Case(BaseModel):\n    part: Part = Field(Part(), alias='Part')"
    Path("m.py").write_text(SMALL.replace("class Case(BaseModel):", part + case))
    app = build_app(Settings(), LocalOptions(), Access(), 8, [served(DESK), served("m.py", "m")])
    schemas = app.openapi()["components"]["schemas"].values()
    desk, own = sorted((e["properties"] for e in schemas if e.get("title") == "Case"), key=min)
    assert ([*desk], [*own]) == (["order_number", "item", "price"], ["part", "ref"])
    assert [*own["part"]["properties"]] == ["n"]


def test_a_server_that_is_stopped_answers_the_requests_that_wait(server):
    server.intercept = lambda _: server.closing.wait()
    command = [sys.executable, "-m", "agent", "serve", "--port=0", f"--workflow=desk={DESK}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        url = next(e for e in process.stderr if e.startswith("listening")).split()[2][:-1]
        client = httpx2.Client(base_url=f"{url}/api/v1/workflows/desk", trust_env=False, timeout=99)
        with client, ThreadPoolExecutor(1) as pool:
            try:
                starting = pool.submit(start, client)
                until(lambda: server.bodies)
            finally:
                process.terminate()
            assert starting.result().json()["status"] == "running"
        assert "Traceback" not in process.stderr.read()
    assert served(DESK).brief("a")["status"] == "queued"


def test_the_events_of_a_case_end_when_it_is_pruned(serve, server, monkeypatch):
    monkeypatch.setattr("agent.runtime.case_worker._PAUSES", ())
    client = serve()
    server.set(call=error(401, "no key"))
    assert start(client).json()["status"] == "model_error"
    with client.stream("GET", "cases/a/events") as stream:
        lines = stream.iter_lines()
        assert any('"status": "model_error"' in line for line in lines)
        until(lambda: prune(math.inf))
        assert not [line for line in lines if line.startswith("data")]
    assert client.get("cases/a/events").status_code == 404


def test_the_example_client_takes_a_case_to_its_end(server):
    server.set(call=[call("look_up", order_number=None), *KETTLE])
    env = os.environ | {"AGENTSM_APPROVER_TOKEN": APPROVER}
    command = [sys.executable, "-m", "agent", "serve", "--port=0", f"--workflow={DESK}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as process:
        try:
            url = next(e for e in process.stderr if e.startswith("listening")).split()[2][:-1]
            client = [sys.executable, ROOT / "examples/refund_client.py", "a", "It broke.", url]
            printed = subprocess.check_output(client, input="1042\ny\n", text=True, env=env)
        finally:
            process.terminate()
    assert printed.endswith("REFUNDED: Refunded $39 for the kettle.\n") and len(payments()) == 1


def test_what_was_accepted_with_no_worker_is_done_later_and_never_pruned(each_store, server, cli):
    server.set(call=KETTLE)
    served(DESK).start("a", "Order 1042.")
    assert "deleted: 0" in cli("runs", "prune", "--all").out
    with working(DESK) as desk:
        asked = at_rest(desk, "a")["pending"]["id"]
    served(DESK).answer(Answer("approve", question=asked, by="Ada"))
    assert "deleted: 0" in cli("runs", "prune", "--all").out
    assert "approved by Ada" in cli("resume", asked, "--deny", "No.", "--yes").err
    with working(DESK) as desk:
        assert at_rest(desk, "a")["status"] == "success"
    assert "deleted: 1" in cli("runs", "prune", "--all").out
    server.set(call=KETTLE)
    with working(DESK) as desk:
        assert desk.start("a", "Order 1042.") and at_rest(desk, "a")["state"] == "DECLINED"
    assert len(payments()) == 1


def test_the_command_line_answers_a_case_and_goes_on_with_it(server, cli):
    server.set(call=KETTLE)
    with working(DESK) as desk:
        desk.start("a", "Order 1042.")
        asked = at_rest(desk, "a")["pending"]["id"]
    listed = cli("runs", "list", "--waiting").out
    assert listed.startswith(f"{asked}  approval  for ") and '"price": 39' in listed
    assert cli("resume", asked, "--approve").out == "Refunded $39 for the kettle.\n"
    assert len(desk.read("a")["messages"]) == 6 and len(payments()) == 1


def test_a_case_goes_on_by_itself_after_the_model_has_failed(server, waits, monkeypatch):
    monkeypatch.setattr("agent.runtime.case_worker._PAUSES", (0, 0))
    server.set(call=error(500, "down"))
    with working(DESK) as desk:
        desk.start("a", "Order 1042.")
        case = at_rest(desk, "a")
        assert (case["status"], len(server.bodies)) == ("model_error", 3 * 4)
        server.set(call=[*[error(500, "down")] * 4, *KETTLE])
        desk.resume("a")
        assert at_rest(desk, "a")["status"] == "waiting"


def test_a_worker_that_stops_finishes_its_payment_and_leaves_the_rest(server, monkeypatch):
    server.set(call=[call("look_up", order_number=1051), call("refund"), *KETTLE])
    server.intercept = lambda _: len(server.bodies) == 3 and server.closing.wait()
    with working(DESK) as desk:
        bank = desk.workflow.gate.states["REFUNDABLE"]["refund"]._dependencies["bank"]
        began = threading.Event()
        monkeypatch.setattr(bank, "pay", lambda *_: began.set() or until(is_stopped))

        def is_stopped():
            return len(server.bodies) == 3 and desk.brief("asking")["status"] == "queued"

        desk.start("paying", "Order 1051.")
        assert began.wait(60)
        desk.start("asking", "Order 1042.")
        until(lambda: len(server.bodies) == 3)
    assert [desk.brief(name)["status"] for name in ("paying", "asking")] == ["success", "queued"]
    with working(DESK) as desk:
        assert at_rest(desk, "asking")["pending"]["kind"] == "approval"


def disconnect(url):
    with psycopg.connect(url) as own:
        own.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid != pg_backend_pid()"
        )


def test_a_case_outlasts_the_loss_of_its_connection(postgres, server):
    server.intercept = lambda _: disconnect(postgres)
    server.set(call=[call("look_up", order_number=1051), call("refund")])
    with working(DESK) as desk:
        desk.start("a", "Order 1051.")
        until(payments)
        assert at_rest(desk, "a")["status"] == "success" and len(payments()) == 1


@pytest.mark.parametrize("other_has_ended", [True, False])
def test_a_worker_that_was_cut_off_leaves_a_case_to_the_one_that_took_it(
    postgres, server, other_has_ended
):
    def hold(_):
        """The first worker has looked the order up, and asks the model what to do next."""
        if len(server.bodies) == 2:
            has_asked.set()
            may_go_on.wait(120)
            return call("decline", reason="Stale.")
        if len(server.bodies) == 3 and not other_has_ended:
            may_go_on.set()
            has_noticed.wait(120)
        return None

    def listen(happened):
        if "taken it over" in happened["message"]:
            has_noticed.set()

    has_asked, may_go_on, has_noticed = (threading.Event() for _ in range(3))
    server.intercept = hold
    server.set(call=[call("look_up", order_number=1051), call("refund")])
    with CaseWorker([desk := served(DESK)], 1, listen).working():
        desk.start("a", "Order 1051.")
        assert has_asked.wait(120)
        disconnect(postgres)
        assert agentsm("resume", "desk:a", "--yes").returncode == 0
        may_go_on.set()
        assert has_noticed.wait(120)
        case = at_rest(desk, "a")
    assert (case["status"], case["state"], len(payments())) == ("success", "REFUNDED", 1)
    assert "Stale." not in str(case)


def test_a_worker_takes_the_cases_of_its_own_workflow(postgres, server):
    server.set(call=KETTLE)
    desk, other = served(DESK), served(DESK, "other")
    other.start("a", "Order 1042.")
    desk.start("a", "Order 1042.")
    command = [sys.executable, "-m", "agent", "worker", "-q", f"--workflow=desk={DESK}"]
    with subprocess.Popen(command) as worker:
        try:
            desk.answer(Answer("approve", question=at_rest(desk, "a")["pending"]["id"], by="Ada"))
            assert at_rest(desk, "a")["status"] == "success"
        finally:
            worker.terminate()
    assert (worker.returncode, other.brief("a")["status"], len(payments())) == (0, "queued", 1)


def test_an_approval_is_not_used_twice_by_a_call_that_broke_off(server):
    Path("m.py").write_text(SMALL)
    Path("crash").touch()
    server.set(call=call("pay"))
    with working("m.py") as desk:
        desk.start("a", "Pay.")
        first = at_rest(desk, "a")["pending"]["id"]
        desk.answer(Answer("approve", question=first, by="Ada"))
        assert at_rest(desk, "a")["status"] == "interrupted"
        desk.resume("a")
        assert "may have taken effect" in at_rest(desk, "a")["pending"]["text"]
        desk.answer(Answer("approve", question=first, by="Ada"))
        with pytest.raises(AgentError, match=r"approved by Ada.*now waits at"):
            desk.answer(Answer("approve", question=first, by="Bob"))
        assert at_rest(desk, "a")["status"] == "waiting" and payments() == ["paid"]


def test_cases_share_nothing_and_one_cannot_stop_the_worker(server):
    Path("m.py").write_text(SMALL)
    calls = [call("leave"), call("tell"), call("tell"), call("keep", order=7), call("use")]
    server.set(call=calls)
    with working("m.py") as desk:
        left, one, two, kept = (desk.start(n, "Go.") and at_rest(desk, n) for n in "abcd")
    assert left["status"] == "error" and one["data"] != two["data"]
    assert [each["content"] for each in two["messages"]] == ["Go.", None, "told", "Told."]
    assert kept["status"] == "usage_error" and "variable kept" in kept["error"]


def test_a_case_that_keeps_killing_its_process_is_given_up(server):
    served(DESK).start("a", "Order 1042.")
    for _ in range(20):
        cases.take("desk:a")
    with working(DESK) as desk:
        assert "lost 20 times" in at_rest(desk, "a")["error"] and not server.bodies


def test_a_person_goes_through_the_questions_of_every_kind_of_run(server, cli):
    @needs_approval
    def pay():
        return "paid by the program", "DONE"

    (program := machine(pay).build(run_id="own")).trigger("pay", [])
    with working(DESK) as desk:
        for name in "ab":
            server.set(call=KETTLE)
            desk.start(name, "Order 1042 is broken.")
            at_rest(desk, name)
    server.set(call=KETTLE)
    assert cli("run", DESK, "Order 1042.").code == 7 and cli("runs", "answer").code == 2

    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "agent", "runs", "answer", "--by=Ada"]
    typed = [("later: ", "y"), ("Why?", "fine"), ("later: ", "n"), ("Why not?", "Dropped.")]
    with subprocess.Popen(command, stdin=theirs, stderr=theirs, stdout=theirs) as process:
        os.close(theirs)
        for prompt, line in [*typed, ("later: ", ""), *typed[:2], ("answered: 3 of 4", None)]:
            shown = b""
            while prompt.encode() not in shown:
                shown += os.read(ours, 1000)
            if line is not None:
                os.write(ours, f"{line}\n".encode())
    assert (process.returncode, len(payments()), program.run()) == (0, 1, "paid by the program")
    assert [(each["by"], each["text"]) for each in desk.read("a")["answers"]] == [
        ("Ada", "Dropped.")
    ]
    [left] = json.loads(cli("runs", "list", "--waiting", "--json").out)
    assert left["run_id"] == "desk:b"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--workflow", "none.py"], "cannot read none.py"),
        (["--workflow", DESK, "--workflow", DESK], "two workflows are called refund_desk"),
        (["--workflow", f"a b={DESK}"], "a workflow's name is"),
        (["--workflow", DESK, "--no-log"], "cases must be recorded"),
    ],
)
def test_a_workflow_that_cannot_be_served_gets_one_line(cli, flags, message):
    done = cli("serve", "--port", 0, *flags)
    assert done.code == 2 and message in done.err


def test_kills_and_races_leave_the_money_right(each_store):
    tally = load_test(cases=20, clients=5, kills=1)
    assert not [each for each in tally if "FAULT" in each]
    assert tally["kills"] == 1 and tally["payments"] == tally["case refunded"] > 5
