"""For langgraph.json: each machine that is one graph, compiled, under its name."""

from contextlib import suppress

from agent.core.local_options import LocalOptions
from agent.core.settings import Settings
from agent.machines.registry import load_machine, served_machines
from agent.runtime.runner import standalone

for name in served_machines():
    with suppress(NotImplementedError):
        globals()[name] = standalone(load_machine(name), Settings(), LocalOptions()).compile()
