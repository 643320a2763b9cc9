"""Measures `npc`: its routing, its actions and its speed. docs/benchmarks.md has the method."""

import json
import statistics
import time
from pathlib import Path
from typing import Annotated

import typer

from agent.cli import options
from agent.core.local_options import LocalOptions
from agent.core.machine import Job
from agent.core.protocols import Request
from agent.core.settings import Settings
from agent.machines.npc.character.service import NpcService
from agent.machines.npc.machine import Npc, NpcRequest
from agent.machines.npc.nodes import classify_task
from agent.machines.npc.options import NpcOptions
from agent.machines.npc.orders.world import World
from agent.machines.registry import load_machine
from agent.runtime.runner import Runner
from agent.store.memory import PassingMemory
from benchmarks import OWN_DATA

EXAMPLES = Path(__file__).parents[1] / "examples"
LLM_LINES = 10
CONVERSATIONS = {
    "English": [
        "Hello, how are you holding up?",
        "Where are we?",
        "Who made the bell?",
        "I don't like this place.",
        "Are you an AI?",
        "What are the skeletons afraid of?",
        "How is your health?",
        "Thanks for coming with me.",
    ],
    "Korean": ["안녕?", "여기가 어디야?", "좀 무섭다.", "종은 누가 만들었어?", "고마워."],
}


@options.shared("model")
def main(
    flags: options.Flags,
    data: Annotated[Path, typer.Option(help="A folder with npc-lines.jsonl.")] = OWN_DATA,
    speed: Annotated[bool, typer.Option(help="Also measure what needs the model.")] = True,
) -> None:
    model, paths = (
        flags.settings.model,
        {"world": EXAMPLES / "world.json", "lore": EXAMPLES / "lore"},
    )
    sample, local = (LocalOptions().having(NpcOptions, **paths) for _ in range(2))
    if (data / "npc-world.json").exists():
        world = json.loads((data / "npc-world.json").read_text("utf-8"))
        aliases = json.loads((OWN_DATA / "npc-aliases.json").read_text("utf-8"))
        local.once(NpcService).world = World.model_validate({"aliases": aliases} | world)
    lines = _read(data / "npc-lines.jsonl")
    for name in ("npc-lines.jsonl", "3i4k.jsonl"):
        if (data / name).exists():
            _report_routing(name, _read(data / name), local, model)
    _report_actions([each for each in lines if each["task"] == "ACTION"], local, model)
    if speed:
        _report_routing_speed(lines[:: max(1, len(lines) // LLM_LINES)], local, model)
        _report_first_token(sample, model)


def _read(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def _share(right: int, count: int) -> str:
    return f"{right} of {count}, {right / count:.1%}"


def _route(lines: list[dict], local: LocalOptions, model: str | None) -> tuple[int, float]:
    """How many are right, and the median seconds."""
    context = Npc().context(NpcRequest(text=""), local, Runner(Settings(model=model, timeout=3600)))
    right, times = 0, []
    for line in lines:
        began = time.perf_counter()
        right += classify_task({"text": line["text"]}, context)["task"] == line["task"]
        times.append(time.perf_counter() - began)
    return right, statistics.median(times)


def _report_routing(name: str, lines: list[dict], local: LocalOptions, model: str | None) -> None:
    print(f"task right on {name}: {_share(_route(lines, local, model)[0], len(lines))}")


def _report_actions(orders: list[dict], local: LocalOptions, model: str | None) -> None:
    right = harmful = unaided = 0
    for line in orders:
        job = Job(load_machine("npc"), NpcRequest(text=line["text"], max_attempts=1))
        outcome = Runner(Settings(model=model, log=False), local, job=job).perform()
        answer, unaided = outcome.details, unaided + (outcome.model is None)
        done = answer.get("action"), answer.get("target")
        is_right = answer["task"] == "ACTION" and done == (line.get("action"), line.get("target"))
        right += is_right
        harmful += not is_right and done[0] is not None
    print(f"action and target right: {_share(right, len(orders))}; a wrong one taken: {harmful}")
    print(f"orders that needed no model: {_share(unaided, len(orders))}")


def _report_routing_speed(lines: list[dict], local: LocalOptions, model: str | None) -> None:
    _, ours = _route(lines, local, model)
    right, theirs = _route(lines, local.having(NpcOptions, router="llm"), model)
    print(f"routing: {theirs / ours:,.0f}× faster ({ours * 1000:.2f} ms against {theirs:.2f} s)")
    print(f"task right with --router llm: {_share(right, len(lines))}")


def _report_first_token(local: LocalOptions, model: str | None) -> None:
    for language, lines in CONVERSATIONS.items():
        memory = PassingMemory()
        waits = [_first_token(local, line, memory, model) for line in lines][1:]
        bare = statistics.median(_bare_first_token(model) for _ in range(5))
        print(
            f"{language}, first token from turn 2 on: {statistics.median(waits) / bare:.2f}×"
            f" a bare prompt's {bare:.2f} s, and {max(waits) / bare:.2f}× at worst"
        )


def _first_token(local: LocalOptions, line: str, memory: PassingMemory, model: str | None) -> float:
    times = []

    def listen(event: dict) -> None:
        if event["type"] in ("token", "final"):
            times.append(time.perf_counter())

    began = time.perf_counter()
    local, job = (
        local.having(NpcOptions, memory=memory, streams=True),
        Job(load_machine("npc"), NpcRequest(text=line)),
    )
    outcome = Runner(Settings(model=model, seed=1, log=False), local, listen, job).perform()
    said = outcome.result or f"({outcome.error})"
    print(f"  {line} → {said} ({times[0] - began:.1f} s, attempt {outcome.attempts})", flush=True)
    return times[0] - began


def _bare_first_token(model: str | None) -> float:
    """The digits come first and differ each time, so nothing is cached."""
    run, times = Runner(Settings(model=model)), []

    def watch(text: str) -> bool:
        times.append(time.perf_counter())
        return bool(text)

    system = f"{str(time.time_ns())[::-1][:4]} is your number. You answer in one short sentence."
    messages = [("system", system), ("user", "Name one thing to see in a harbour town.")]
    client = run.model
    client.ensure_ready()
    began = time.perf_counter()
    client.complete(Request(messages, watch=watch))
    return times[-1] - began


if __name__ == "__main__":
    typer.run(main)
