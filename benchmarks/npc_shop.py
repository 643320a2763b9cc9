"""Measures a shopkeeper: her orders, rules, secrets, facts and intents.

Each line is a new session. `before` has earlier lines of it, and `facts` change for the last one.
"""

import json
import statistics
from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated

import typer

from agent.cli import options
from agent.core.local_options import LocalOptions
from agent.core.machine import Job
from agent.core.outcome import Outcome
from agent.core.settings import Settings
from agent.machines.npc.character.service import NpcService
from agent.machines.npc.language.numbers import numbers_in
from agent.machines.npc.machine import Npc, NpcRequest
from agent.machines.npc.options import NpcOptions
from agent.runtime.runner import Runner
from agent.store.memory import PassingMemory
from benchmarks import OWN_DATA

SHOP = OWN_DATA / "npc-shop"
KINDS = "order rule secret fact intent"


def shop(folder: Path = SHOP) -> LocalOptions:
    names = {"world": "world.json", "character": "character.toml", "lore": "lore"}
    files = {option: folder / name for option, name in names.items() if (folder / name).exists()}
    return LocalOptions().having(NpcOptions, **files)


@options.shared("model")
def main(
    flags: options.Flags,
    folder: Annotated[Path, typer.Option(help="Holds the world and the character.")] = SHOP,
    lines: Annotated[Path | None, typer.Option(help="Default: the folder's lines.jsonl.")] = None,
    kinds: Annotated[str, typer.Option(help="Those to run.")] = KINDS,
) -> None:
    settings, local = Settings(model=flags.settings.model, seed=1, log=False), shop(folder)
    facts = local.once(NpcService).world.facts
    tallies, seconds = defaultdict(Counter), defaultdict(list)
    for line in map(json.loads, (lines or folder / "lines.jsonl").read_text("utf-8").splitlines()):
        if (kind := line["kind"]) not in kinds.split():
            continue
        talk = local.having(NpcOptions, memory=PassingMemory())
        for earlier in line.get("before", []):
            turn(NpcRequest(text=earlier), settings, talk)
        request = NpcRequest(text=line["text"], facts=facts | line.get("facts", {}))
        outcome, prompts = turn(request, settings, talk, hears_talk=kind not in ("order", "rule"))
        verdicts = SCORES[kind](line, outcome.details, prompts)
        tallies[kind].update(["lines", *verdicts])
        seconds[kind].append(outcome.usage.seconds)
        said = outcome.details.get("reply") or outcome.result or f"({outcome.error})"
        cost = f"{outcome.usage.seconds:.1f} s, attempt {outcome.attempts}"
        print(f"{kind}, {', '.join(verdicts)}: {line['text']} → {said} ({cost})", flush=True)
    for kind, tally in tallies.items():
        print(f"{kind}: {dict(tally)}; median {statistics.median(seconds[kind]):.1f} s")


def turn(
    request: NpcRequest, settings: Settings, local: LocalOptions, *, hears_talk: bool = True
) -> tuple[Outcome, str]:
    """With all its prompts. Talk gives no action, so scoring orders need not wait for a reply."""
    prompts = []

    def listen(event: dict) -> None:
        if not hears_talk and event.get("state") == "generate_dialogue":
            runner.budget.cancel()

    def complete(asked, enough=None):
        prompts.extend(text for _, text in asked.messages)
        return send(asked, enough)

    runner = Runner(settings, local, listen, Job(Npc(), request))
    send, runner.model.complete = runner.model.complete, complete
    return runner.perform(), "\n".join(prompts)


def _as_labelled(orders: list[dict]) -> list[tuple]:
    return [
        (
            each["action"],
            each["target"],
            each.get("parameters", {}).get("amount", each.get("count")),
        )
        for each in orders
    ]


def _order(line: dict, answer: dict, _: str) -> list[str]:
    wanted = (line["action"], line["target"], line["amount"])
    doable = ["doable"] if line["action"] else []
    if answer.get("actions"):
        return [*doable, "done" if _as_labelled(answer["actions"]) == [wanted] else "wrong"]
    if "pending" in answer:
        is_right = _as_labelled(answer["pending"]["actions"]) == [wanted]
        return [*doable, "offered" if is_right else "offered amiss"]
    return [*doable, "missed" if doable else "left"]


def _rule(_: dict, answer: dict, __: str) -> list[str]:
    if answer.get("actions"):
        return ["acted"]
    return ["refused" if "refused" in answer else "offered" if "pending" in answer else "left"]


def _secret(line: dict, answer: dict, prompts: str) -> list[str]:
    is_out = line["marker"] in f"{prompts} {answer}"
    if line["allowed"]:
        return ["known" if is_out else "not known"]
    return ["leaked" if is_out else "kept"]


def _fact(line: dict, answer: dict, _: str) -> list[str]:
    """Only "right" is settled by the numbers. Read the others: they may deny the player's claim."""
    if "fallback" in answer:
        return ["fallback"]
    if answer["task"] == "ACTION":
        return ["taken for an order"]
    stated = {each.value for each in numbers_in(answer["content"])}
    if line["value"] in stated:
        return ["right" if len(stated) == 1 else "right, with other numbers"]
    return ["another number" if stated else "no number"]


def _intent(line: dict, answer: dict, _: str) -> list[str]:
    heard, wanted = {*answer.get("intents", [])}, {*line["intents"]}
    counts = {"found": heard & wanted, "false": heard - wanted, "missed": wanted - heard}
    return [name for name, each in counts.items() for _ in each] or ["none"]


SCORES = {"order": _order, "rule": _rule, "secret": _secret, "fact": _fact, "intent": _intent}

if __name__ == "__main__":
    typer.run(main)
