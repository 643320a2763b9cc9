"""Each machine, compiled, for langgraph.json and `agentsm graph`."""

from agent.api import create_agent_executor
from agent.graphs.context import Context
from agent.graphs.generate import graph as generate_graph
from agent.graphs.npc import graph as npc_graph
from agent.graphs.npc.state import NpcContext
from agent.runs.characters import read_character
from agent.runs.runner import start_run

generate = generate_graph.build_graph(lambda: start_run(None).context(Context)).compile()
retry = create_agent_executor()
npc = npc_graph.build_graph(
    lambda: start_run(None).context(NpcContext, character=read_character(None))
).compile()

GRAPHS = {"generate": generate, "retry": retry, "npc": npc}
