"""Each machine, compiled, for langgraph.json and `agentsm graph`."""

from agent.api import create_agent_executor
from agent.core.settings import load_settings
from agent.graphs.context import Context
from agent.graphs.generate.graph import build_graph
from agent.runs.runner import Run

generate = build_graph(lambda: Run(load_settings()).context(Context)).compile()
retry = create_agent_executor()

GRAPHS = {"generate": generate, "retry": retry}
