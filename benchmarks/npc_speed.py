"""Times a character's talk against that of another checkout, in turns, on the same engine."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import OWN_DATA

ROOT = Path(__file__).parents[1]
# It runs in either checkout. The first turn also pays for imports, so it is left out.
PLAYER = """
import json, secrets, sys, time
from pathlib import Path
from agent.core.local_options import LocalOptions
from agent.core.machine import Job
from agent.core.settings import Settings
from agent.machines.npc.machine import Npc, NpcRequest
from agent.machines.npc.options import NpcOptions
from agent.runtime.runner import Runner
world, lore, model, *lines = sys.argv[1:]
local = LocalOptions().having(NpcOptions, world=Path(world), lore=Path(lore))
session, seconds = secrets.token_hex(4), []
for line in lines:
    began, job = time.perf_counter(), Job(Npc(), NpcRequest(text=line, session=session))
    Runner(Settings(model=model or None, seed=1), local, job=job).perform()
    seconds.append(time.perf_counter() - began)
print(json.dumps(seconds[1:]))
"""


def main(
    against: Annotated[Path, typer.Option(help="The other checkout.")],
    model: Annotated[str, typer.Option()] = "",
) -> None:
    plain = ROOT / "examples/world.json"
    intents = json.loads((OWN_DATA / "npc-shop/world.json").read_bytes())["intents"]
    with tempfile.TemporaryDirectory() as folder:
        listening = Path(folder, "world.json")
        listening.write_text(json.dumps(json.loads(plain.read_bytes()) | {"intents": intents}))
        sides = {"other": (against, plain), "this": (ROOT, plain), "intents": (ROOT, listening)}
        seconds = {name: [] for name in sides}
        for lines in json.loads((OWN_DATA / "npc-talk.json").read_bytes())["en"]:
            for name, (checkout, world) in sides.items():
                command = [sys.executable, "-c", PLAYER, world, ROOT / "examples/lore", model]
                store = {"XDG_DATA_HOME": f"{folder}/{name}", "PYTHONPATH": str(checkout.resolve())}
                played = subprocess.check_output(
                    [*command, *lines], cwd=checkout, env=os.environ | store
                )
                seconds[name] += json.loads(played)
                print(f"{name}: {', '.join(f'{s:.1f}' for s in json.loads(played))}", flush=True)
    medians = {name: statistics.median(each) for name, each in seconds.items()}
    for name, median in medians.items():
        print(f"{name}: {median:.2f} s, {median / medians['other']:.2f}×, of {len(seconds[name])}")


if __name__ == "__main__":
    typer.run(main)
