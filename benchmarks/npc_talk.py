"""Prints a character's replies to 30 lines in each language, for a reader to label."""

import json
from pathlib import Path
from typing import Annotated

import typer

from agent.cli import options
from agent.core.local_options import LocalOptions
from agent.core.settings import Settings
from agent.machines.npc.options import NpcOptions
from agent.store.memory import PassingMemory
from benchmarks import OWN_DATA
from benchmarks.npc_orders import say

EXAMPLES = Path(__file__).parents[1] / "examples"


@options.shared("model")
def main(
    flags: options.Flags, language: Annotated[str, typer.Option(help="en or ko.")] = "ko"
) -> None:
    settings = Settings(model=flags.settings.model, seed=1, log=False)
    local = LocalOptions().having(NpcOptions, world=EXAMPLES / "world.json", lore=EXAMPLES / "lore")
    for conversation in json.loads((OWN_DATA / "npc-talk.json").read_bytes())[language]:
        talk = local.having(NpcOptions, memory=PassingMemory())
        for line in conversation:
            outcome = say(line, settings, talk)
            reply = outcome.details.get("reply") or outcome.result or f"({outcome.error})"
            print(f"{line} → {reply} ({outcome.usage.seconds:.1f} s)", flush=True)


if __name__ == "__main__":
    typer.run(main)
