"""Measures what `npc` does with hard lines: wrong actions, and doable orders done unasked."""

import json
import statistics
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from agent.cli import options
from agent.core.local_options import LocalOptions
from agent.core.machine import Job
from agent.core.outcome import Outcome
from agent.core.settings import Settings
from agent.machines.npc.machine import NpcRequest
from agent.machines.npc.options import NpcOptions
from agent.machines.registry import load_machine
from agent.runtime.runner import Runner
from agent.store.memory import PassingMemory
from benchmarks import OWN_DATA


@options.shared("model")
def main(
    flags: options.Flags,
    lines: Annotated[Path, typer.Option()] = OWN_DATA / "npc-farm-lines.jsonl",
    world: Annotated[Path, typer.Option()] = OWN_DATA / "npc-farm.json",
) -> None:
    """A line may have `before`, turns that are said first, and `actions`, all to come back."""
    settings, local = (
        Settings(model=flags.settings.model, seed=1, log=False),
        LocalOptions().having(NpcOptions, world=world),
    )
    tally, seconds = Counter(), []
    for line in map(json.loads, lines.read_text("utf-8").splitlines()):
        talk = local.having(NpcOptions, memory=PassingMemory())
        for earlier in line.get("before", "").splitlines():
            say(earlier, settings, talk)
        outcome = say(line["text"], settings, talk)
        answer, verdict = outcome.details, _verdict(line, outcome.details)
        tally.update([verdict, "lines"])
        tally["doable"] += bool(line.get("action"))
        tally["task right"] += answer.get("task") == line["task"]
        tally["no model"] += verdict == "done" and not outcome.usage.model_calls
        if outcome.usage.model_calls and answer.get("task") == "ACTION":
            seconds.append(outcome.usage.seconds)
        print(
            f"{verdict}: {line['text']} → {answer.get('reply') or answer.get('content')}",
            flush=True,
        )
    print(dict(tally))
    print(
        f"median seconds for an order that the model reads: {statistics.median(seconds or [0]):.1f}"
    )


def say(text: str, settings: Settings, local: LocalOptions) -> Outcome:
    return Runner(settings, local, job=Job(load_machine("npc"), NpcRequest(text=text))).perform()


def _verdict(line: dict, answer: dict) -> str:
    wanted = line.get("action"), line.get("target")
    if answer.get("action"):
        is_whole = answer["actions"] == line.get("actions", answer["actions"])
        return "done" if (answer["action"], answer["target"]) == wanted and is_whole else "wrong"
    if pending := answer.get("pending") if answer.get("task") == "ACTION" else None:
        return "asked" if (pending["action"], pending["target"]) == wanted else "asked amiss"
    return "missed" if line.get("action") else "left"


if __name__ == "__main__":
    typer.run(main)
