"""A recorded step of a workflow, against the same step in bare LangGraph.

Both ask one scripted chat model, call one function, and write a checkpoint before the next node
starts (`durability="sync"`). LangGraph has its own checkpointer, as its documentation sets it up.
Each figure is a whole run divided by its steps, so opening and closing a run count too.
"""

import json
import operator
import os
import statistics
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Annotated, TypedDict

import typer
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import END, START, StateGraph
from pydantic import BaseModel

from agent import WorkflowAgentBuilder
from agent.core.local_options import LocalOptions
from agent.core.machine import Job
from agent.core.settings import Settings
from agent.machines.registry import load_machine
from agent.machines.workflow.agent import workflow_of
from agent.machines.workflow.machine import WorkflowRequest
from agent.machines.workflow.options import WorkflowOptions
from agent.runtime.runner import Runner
from benchmarks.stores import each_store

TARGET = 1.5
GOAL = {"role": "user", "content": "Count up."}


class Counting(BaseChatModel):
    _llm_type = "scripted"

    def _generate(self, *_, **__):
        call = json.dumps({"name": "add", "arguments": {"amount": 1}})
        usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
        reply = AIMessage(call, usage_metadata=usage)
        return ChatResult(generations=[ChatGeneration(message=reply)])


class Count(BaseModel):
    total: int = 0
    goal: int


def add(amount: int, count: Count):
    """Add to the total."""
    count.total += amount
    return f"It is {count.total}.", "DONE" if count.total == count.goal else "INIT"


class Bare(TypedDict):
    messages: Annotated[list[dict], operator.add]
    state: str
    data: dict


def _bare_graph(model: BaseChatModel, saver: object, *, one_step: bool):
    def choose(state: Bare) -> dict:
        reply = model.invoke(state["messages"])
        return {"messages": [{"role": "assistant", "content": reply.content}]}

    def call(state: Bare) -> dict:
        count = Count(**state["data"])
        text, onward = add(**json.loads(state["messages"][-1]["content"])["arguments"], count=count)
        said = {"role": "user", "content": text}
        return {"messages": [said], "state": onward, "data": count.model_dump()}

    graph = StateGraph(Bare).add_sequence([choose, call]).add_edge(START, "choose")
    graph.add_conditional_edges(
        "call", lambda s: END if one_step or s["state"] == "DONE" else "choose"
    )
    return graph.compile(checkpointer=saver)


def _their_saver(folder: str) -> AbstractContextManager:
    if url := os.environ["AGENTSM_DATABASE_URL"]:
        from langgraph.checkpoint.postgres import PostgresSaver

        return PostgresSaver.from_conn_string(url)
    from langgraph.checkpoint.sqlite import SqliteSaver

    return SqliteSaver.from_conn_string(f"{folder}/bare.sqlite3")


def contestants(saver: object, steps: int) -> dict[str, tuple[Callable[[], int], ...]]:
    """Ours and theirs. Each makes one run, and returns the total that it came to."""
    model = Counting()
    builder = WorkflowAgentBuilder().with_data(Count(goal=steps))
    builder.add_state_and_transitions("INIT", {add}).add_end_state("DONE")
    served = workflow_of(builder.build(max_steps=steps))
    local = LocalOptions().having(WorkflowOptions, file="steps.py", served=served)
    graphs = {each: _bare_graph(model, saver, one_step=each) for each in (False, True)}

    def our_run() -> int:
        job = Job(load_machine("run"), WorkflowRequest(input=GOAL["content"]))
        return (
            Runner(Settings(model_object=model), local, job=job).perform().details["data"]["total"]
        )

    def our_steps() -> int:
        agent = builder.build(model, max_steps=steps, run_id=uuid.uuid4().hex)
        agent.add_message(GOAL)
        for _ in range(steps):
            agent.step()
        return agent.data.total

    def theirs(one_step: bool) -> int:
        thread = {"configurable": {"thread_id": uuid.uuid4().hex}}
        given = {"messages": [GOAL], "state": "INIT", "data": {"goal": steps}}
        while (state := graphs[one_step].invoke(given, thread, durability="sync"))[
            "state"
        ] != "DONE":
            given = {"messages": []}
        return state["data"]["total"]

    return {
        "in a served case or `agentsm run`": (our_run, lambda: theirs(False)),
        "by step() with a run_id, against one invoke()": (our_steps, lambda: theirs(True)),
    }


def _timed(run: Callable[[], int], steps: int) -> tuple[float, float]:
    """Milliseconds for a step: by the clock, and of this process's CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    if (total := run()) != steps:
        raise RuntimeError(f"a run counted to {total}, and not to {steps}")
    return (time.perf_counter() - wall) * 1000 / steps, (time.process_time() - cpu) * 1000 / steps


def main(steps: int = 20, rounds: int = 15) -> None:
    ratios = []
    for store in each_store():
        with tempfile.TemporaryDirectory() as folder, _their_saver(folder) as saver:
            saver.setup()
            for name, pair in contestants(saver, steps).items():
                # In turns, so that a busy moment hits both. The first round only warms up.
                times = [[_timed(run, steps) for run in pair] for _ in range(rounds + 1)][1:]
                (ours, our_cpu), (bare, bare_cpu) = (
                    map(statistics.median, zip(*each, strict=True))
                    for each in zip(*times, strict=True)
                )
                ratios.append(ours / bare)
                print(
                    f"{store}, {name}: {ours:.2f} ms against {bare:.2f}, {ours / bare:.2f} times "
                    f"(CPU: {our_cpu:.2f} against {bare_cpu:.2f}, {our_cpu / bare_cpu:.2f} times)",
                    flush=True,
                )
    raise typer.Exit(max(ratios) > TARGET)


if __name__ == "__main__":
    typer.run(main)
