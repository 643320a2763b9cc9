"""Many clients use the served refund desk while its server is killed. Then the books are checked.

It counts faults, and not time. A scripted model stands in, since the subject is the service. On
PostgreSQL, an `agentsm worker` runs beside the server.
"""

import os
import random
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import httpx2
import typer

from benchmarks import busy_desk
from benchmarks.stores import each_store

ROOT = Path(__file__).parents[1]
APPROVERS = ("ada", "bob", "cy")
_PATIENCE_SECONDS = 900  # for one case


class Service:
    """A server that is killed and started again, each time on a free port."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.is_up = folder, threading.Event()
        self.tokens = {name: secrets.token_hex(16) for name in ("SERVER", "APPROVER")}
        self._client = httpx2.Client(trust_env=False, timeout=120, limits=httpx2.Limits())

    def run(self, *arguments: str) -> subprocess.Popen:
        command = [
            sys.executable,
            "-m",
            "agent",
            *arguments,
            f"--workflow=desk={busy_desk.__file__}",
        ]
        env = os.environ | {f"AGENTSM_{name}_TOKEN": each for name, each in self.tokens.items()}
        # The desk has its own model. This one is for the other machines, and is never asked.
        env |= {"PYTHONPATH": str(ROOT), "AGENTSM_MODEL": "openai:unused", "OPENAI_API_KEY": "-"}
        with (self.folder / f"{arguments[0]}.log").open("w") as log:
            return subprocess.Popen(command, cwd=self.folder, env=env, stderr=log)

    def start(self) -> None:
        self._process, log = self.run("serve", "--port=0"), self.folder / "serve.log"
        while "/cases\n" not in (said := log.read_text()):
            if self._process.poll() is not None:
                raise RuntimeError(said)
            time.sleep(0.05)
        self._url = said.partition("desk: ")[2].partition("/cases")[0]
        self.is_up.set()

    def kill(self) -> None:
        self.is_up.clear()
        self._process.kill()
        self._process.wait()

    def ask(self, method: str, path: str, body: dict | None = None, role: str = "SERVER"):
        """Repeats the request until it is answered, as a client of a server that dies has to."""
        headers = {"Authorization": f"Bearer {self.tokens[role]}"}
        while self.is_up.wait(_PATIENCE_SECONDS):
            with suppress(httpx2.TransportError):
                return self._client.request(
                    method, f"{self._url}/{path}", json=body, headers=headers
                )
            time.sleep(0.05)
        raise TimeoutError("the server did not come back")

    def payments(self) -> list[tuple[int, float]]:
        ledger = self.folder / busy_desk.LEDGER
        lines = (
            [each.split() for each in ledger.read_text().splitlines()] if ledger.exists() else []
        )
        return [(int(order), float(when)) for order, _, when in lines]


class Trial:
    def __init__(self, service: Service, cases: int, seed: int) -> None:
        self._service, self._seed = service, seed
        # Of each five cases, the last two are for one order.
        self.orders = [1000 + number - (number % 5 == 4) for number in range(cases)]
        self.ended: list[str] = []
        self._notes: list[str] = []
        self._approved_from: dict[int, float] = {}  # by case: when the winning approval was sent
        self._winners: dict[str, tuple[str, str]] = {}  # by question: who was told that they won

    def client(self, number: int) -> None:
        ask, path = self._service.ask, f"cases/c{number}"
        text = f"Order {self.orders[number]} is broken."
        ask("PUT", path, {"input": "It is broken." if number % 7 == 0 else text}).raise_for_status()
        until = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < until:
            answer = ask("GET", f"{path}?wait=20")
            if answer.is_error or (case := answer.json())["status"] not in (
                "queued",
                "running",
                "waiting",
            ):
                break
            if (question := case["pending"]) and question["kind"] == "reply":
                ask("POST", f"{path}/messages", {"id": "number", "text": text}).raise_for_status()
            elif question:
                self._answer(number, question)
        self.ended.append(path)

    def _answer(self, number: int, question: dict) -> None:
        ask, path = self._service.ask, f"questions/{question['id']}"
        if ask("POST", path, {"answer": "approve", "by": "the starter"}).status_code != 403:
            self._notes.append("FAULT: the starter's token was not refused")
        rng = random.Random(f"{self._seed} {number}")
        bodies = [{"answer": "approve" if rng.random() < 0.85 else "deny"} for _ in APPROVERS]
        if question["next_states"]:  # each looks at the books, as the question asks them to
            is_paid = self.orders[number] in dict(self._service.payments())
            body = (
                {"answer": "happened", "result": "Paid."} if is_paid else {"answer": "not_happened"}
            )
            bodies = [body] * len(APPROVERS)
        sent = time.time()

        def send(by: str, body: dict) -> int:
            return ask("POST", path, body | {"by": by}, "APPROVER").status_code

        with ThreadPoolExecutor(len(APPROVERS)) as racing:
            codes = list(racing.map(send, APPROVERS, bodies))
        if sorted(codes) != [200, 409, 409]:
            self._notes.append(f"FAULT: racing answers got {sorted(codes)}")
            return
        by, answer = APPROVERS[codes.index(200)], bodies[codes.index(200)]["answer"]
        self._winners[question["id"]] = by, answer
        self._notes.append(f"answer: {answer}")
        if answer == "approve":
            self._approved_from.setdefault(number, sent)

    def audit(self) -> Counter:
        """The bank's ledger and what the clients were told, against what the server says now."""
        tally, paid, refunded = Counter(self._notes), defaultdict(list), defaultdict(list)
        for order, when in self._service.payments():
            paid[order].append(when)
        listed, page = set(), {"next": ""}
        while page["next"] is not None:
            page = self._service.ask("GET", f"cases?after={page['next']}").json()
            listed |= {each["id"] for each in page["cases"]}
        is_owed = set()
        for number, order in enumerate(self.orders):
            case = self._service.ask("GET", f"cases/c{number}").json()
            if f"c{number}" not in listed or case.get("state") not in ("REFUNDED", "DECLINED"):
                tally[f"FAULT: lost (c{number}: {case['status']}, {case['error']})"] += 1
                continue
            tally[f"case {case['state'].lower()}"] += 1
            refunded[order] += [number] if case["state"] == "REFUNDED" else []
            answers = [each for each in case["answers"] if each["answer"] != "say"]
            for each in answers:
                losers = {late["by"] for late in case["late_answers"] if late["id"] == each["id"]}
                is_right = self._winners.get(each["id"]) == (each["by"], each["answer"])
                if not is_right or {each["by"], *losers} != {*APPROVERS}:
                    tally["FAULT: the trail is not what the approvers were told"] += 1
            said = {each["answer"] for each in answers}
            is_young = busy_desk.order_of(order).days_old <= busy_desk.refund_desk.DAYS_TO_RETURN
            # A case may be refused while its twin has the key, which the twin then gives back.
            if is_young and not said & {"deny", "not_happened"}:
                is_owed.add(order)
            elif "not_happened" in said and "deny" in said:
                refunded[-order] = []
        for order in set(self.orders):
            times, cases = paid[order], refunded[order]
            tally["payments"] += len(times)
            tally["FAULT: paid twice"] += len(times) > 1
            tally["FAULT: the case and the bank disagree"] += len(times) != len(cases)
            tally["FAULT: owed and not paid"] += order in is_owed and not (
                times or -order in refunded
            )
            if times and busy_desk.order_of(order).price > busy_desk.refund_desk.APPROVAL_ABOVE:
                is_approved = any(self._approved_from.get(n, times[0]) < times[0] for n in cases)
                tally["FAULT: paid without approval"] += not is_approved
        return +tally


def load_test(cases: int, clients: int, kills: int, seed: int = 0) -> Counter:
    """Every other kill comes as a payment is made, which is a tiny part of the time."""
    with ExitStack() as stack:
        service = Service(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        trial, killed = Trial(service, cases, seed), 0
        service.start()
        stack.callback(service.kill)
        if os.environ.get("AGENTSM_DATABASE_URL"):
            stack.callback(stack.enter_context(service.run("worker", "--jobs=2")).kill)
        with ThreadPoolExecutor(clients) as pool:
            running = [pool.submit(trial.client, number) for number in range(cases)]

            def wait_until(condition) -> bool:
                while not (is_over := all(each.done() for each in running)) and not condition():
                    time.sleep(0.005)
                return not is_over

            for kill in range(kills):
                due, before = max(0, cases - clients) * kill // kills, len(trial.ended)
                wait_until(lambda: len(trial.ended) >= max(due, before + bool(kill)))  # noqa: B023
                paid = len(service.payments())
                if not wait_until(lambda: kill % 2 or len(service.payments()) > paid):  # noqa: B023
                    break
                service.kill()
                killed += 1
                service.start()
            for each in running:
                each.result()
        return trial.audit() + Counter(kills=killed)


def main(
    cases: int = 500,
    clients: int = 50,
    kills: Annotated[int, typer.Option(help="Of the server, by SIGKILL.")] = 20,
    seed: int = 0,
) -> None:
    faults = 0
    for name in each_store():
        tally = load_test(cases, clients, kills, seed)
        faults += (found := sum(n for note, n in tally.items() if note.startswith("FAULT")))
        print(f"{name}: {found} faults; {dict(sorted(tally.items()))}", flush=True)
    raise typer.Exit(bool(faults))


if __name__ == "__main__":
    typer.run(main)
