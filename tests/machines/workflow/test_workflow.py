import enum
import json
import random
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import pytest
from langchain_core.messages import HumanMessage
from openai.types.chat import ChatCompletionMessage

from agent import AgentError, WorkflowAgent, WorkflowAgentBuilder, set_next_state
from tests.scripted import call, choice, error, scripted


def door(model=None, ran=None, **options):
    ran = [] if ran is None else ran

    def unlock(argument: str):
        """Turn a key.

        Parameters
        ----------
        argument : str
            Which key to use.
        """
        ran.append("unlock")
        if argument == "rusty":
            raise ValueError("it snapped")
        return f"unlocked with {argument}", "UNLOCKED"

    def knock(argument: str):
        ran.append("knock")
        return f"nobody answers {argument}", "INIT"

    def enter(argument: str):
        """Walk in."""
        ran.append("enter")
        return "inside", "DONE"

    builder = WorkflowAgentBuilder()
    builder.add_state_and_transitions("INIT", {unlock, knock})
    builder.add_state_and_transitions("UNLOCKED", {enter})
    builder.add_end_state("DONE")
    agent = builder.build(model, **options)
    agent.add_message({"role": "user", "content": "Get in."})
    return agent


def single(function, model=None, **options):
    builder = WorkflowAgentBuilder().add_state_and_transitions("INIT", {function})
    return builder.add_end_state("DONE").build(model, **options)


UNLOCK, ENTER = call("unlock", argument="brass"), call("enter", argument="")


def native(*calls):
    made = [
        {"id": f"id{n}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for n, (name, arguments) in enumerate(calls)
    ]
    return choice(None, "tool_calls", tool_calls=made)


def test_the_model_is_offered_only_this_states_functions_in_sorted_order(server):
    server.set(call=[UNLOCK, ENTER])
    agent, texts, events = door(on_event=lambda e: events.append(e)), [], []
    assert agent.run(texts.append) == "inside"
    assert texts == ["unlocked with brass", "inside"]
    assert agent.last_message["content"] == "inside"
    schemas = [b["response_format"]["json_schema"]["schema"] for b in server.bodies]
    offered = [
        [each["properties"]["name"]["enum"][0] for each in schema["properties"]["call"]["anyOf"]]
        for schema in schemas
    ]
    assert offered == [["knock", "unlock"], ["enter"]]
    first = json.dumps(server.bodies[0])
    assert "enter" not in first and "Turn a key." in first and "Which key to use." in first
    assert [e["state"] for e in events if e["type"] == "transition"] == ["INIT", "UNLOCKED", "DONE"]


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (ENTER, "Illegal function call 'enter'"),
        (call("unlock", argument="rusty"), "it snapped"),
        (call("unlock"), "'argument' is missing"),
        (call("unlock", argument="a", force=True), "'force' is unknown"),
        (native(("unlock", '{"argument": ')), "no JSON object"),
        (native(("enter", '{"argument": ""}')), "Illegal function call"),
    ],
)
def test_a_bad_call_leaves_the_state_and_goes_back_to_the_model(server, reply, told):
    server.set(call=[reply, UNLOCK])
    ran = []
    agent = door(ran=ran)
    assert told in agent.step()
    assert agent.current_state == "INIT"
    assert ran == ["unlock"] * (told == "it snapped")
    assert agent.messages[-1]["tool_call_id"] == agent.messages[-2]["tool_calls"][0]["id"]
    agent.step()
    assert told in server.bodies[-1]["messages"][-1]["content"]


def test_calls_in_one_reply_run_in_order_each_through_the_gate(server):
    names = ["enter", "unlock", "unlock", "enter", "knock"]
    server.set(call=native(*((name, '{"argument": "x"}') for name in names)))
    ran = []
    agent = door(ran=ran)
    assert agent.step() == "inside"
    assert ran == ["unlock", "enter"]
    answered = [m["tool_call_id"] for m in agent.messages if m["role"] == "tool"]
    assert answered == [f"id{n}" for n in range(5)]


@pytest.mark.parametrize("reply", ["I would unlock it.", "[]", choice(UNLOCK, "length")])
def test_an_unreadable_reply_is_asked_again_once(server, reply):
    server.set(call=reply)
    ran = []
    with pytest.raises(AgentError, match="twice gave no readable JSON"):
        door(ran=ran).step()
    assert (len(server.bodies), ran) == (2, [])


def test_trigger_uses_the_gate_and_needs_no_model():
    ran = []
    agent = door(ran=ran)
    assert "Illegal" in agent.trigger("enter", [""])
    assert "Wrong arguments" in agent.trigger("unlock", [])
    assert agent.trigger("unlock", ["brass"]) == "unlocked with brass"
    assert agent.trigger("enter", [""]) == "inside"
    assert (agent.current_state, ran) == ("DONE", ["unlock", "enter"])
    with pytest.raises(AgentError, match="end state DONE"):
        agent.step()
    with pytest.raises(AgentError, match="list of arguments"):
        agent.trigger("unlock", "brass")


def test_the_step_budget_ends_the_loop():
    agent = door(scripted(call=[call("knock", argument=str(n)) for n in range(9)]), max_steps=3)
    for _ in range(3):
        agent.step()
    with pytest.raises(AgentError, match="budget of 3 steps"):
        agent.step()


def test_a_repeated_call_is_noticed_refused_and_then_ends_the_run(server):
    server.set(call=call("knock", argument="hi"))
    ran = []
    with pytest.raises(AgentError, match="repeated the same call of knock 5 times"):
        door(ran=ran).run()
    assert ran == ["knock", "knock"]
    assert "You repeated a call" in server.prompts["call"][2]
    assert server.bodies[0]["temperature"] == 0 < server.bodies[2]["temperature"]


def test_a_repeat_with_a_new_result_is_progress():
    pages = iter(range(1, 20))

    def next_page():
        page = next(pages)
        return f"page {page}", "DONE" if page == 9 else "INIT"

    assert single(next_page, scripted(call=call("next_page"))).run() == "page 9"


def test_old_steps_are_dropped_when_the_context_is_full(server):
    server.set(call=[*(call("knock", argument=f"<{n}>") for n in range(12)), UNLOCK, ENTER])
    too_long = error(400, "exceeds the available context size", n_prompt_tokens=900, n_ctx=512)
    server.intercept = lambda body: too_long if len(body["messages"]) > 10 else None
    agent = door()
    assert agent.run() == "inside"
    assert "Get in." in server.prompts["call"][-1] and "<0>" not in server.prompts["call"][-1]
    assert len(agent.messages) == 1 + 2 * 14
    server.intercept = lambda body: too_long
    with pytest.raises(AgentError, match="900 tokens, and it holds 512"):
        door().step()


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


def test_typed_parameters_are_described_and_converted(server):
    def order(count: int, size: "Size", json: Literal["a", "b"] = "a", *, tags: list[str] = ()):
        """Order drinks.

        Args:
            count: How many cups.
        """
        return repr((count, size, json, tags)), "DONE"

    server.set(call=call("order", count="2", size="large", tags=["hot"]))
    assert single(order).step() == repr((2, Size.LARGE, "a", ["hot"]))
    sent = json.dumps(server.bodies[0]["response_format"])
    assert "How many cups." in sent and '"large"' in sent and "$ref" not in sent
    assert single(order).trigger("order", [1, "small"]) == repr((1, Size.SMALL, "a", ()))


def test_build_names_what_is_wrong():
    def go(argument: str): ...

    def needs(connection: sqlite3.Connection): ...

    def unknown(thing: "Missing"): ...  # noqa: F821

    async def later(argument: str):
        yield

    def start():
        return WorkflowAgentBuilder().add_state_and_transitions("INIT", {go})

    for broken, message in [
        (lambda: WorkflowAgentBuilder().add_end_state("DONE").build(), "no INIT"),
        (lambda: start().build(), "no end state"),
        (lambda: start().add_end_state("A").add_end_state("A").build(), "duplicate state A"),
        (lambda: start().add_state_and_transitions("B", {lambda: 1, lambda: 2}), "duplicate func"),
        (lambda: start().add_state_and_transitions("B", go), "set of functions"),
        (lambda: single(needs), "parameters of needs"),
        (lambda: single(unknown), "parameters of unknown"),
        (lambda: single(later), "generator"),
        (lambda: single(go, max_steps=0), "max_steps"),
        (lambda: single(go).add_message("hello"), "needs a role"),
    ]:
        with pytest.raises(AgentError, match=message):
            broken()


def test_a_state_that_does_not_exist_is_an_error():
    def go(argument: str):
        return "off", "DOEN"

    agent = single(go, scripted(call=call("go", argument="")))
    for act in (agent.step, lambda: agent.trigger("go", [""])):
        with pytest.raises(AgentError, match=r"go moved to the state 'DOEN'.*INIT, DONE"):
            act()
        assert agent.current_state == "INIT"


def test_a_state_that_was_set_before_an_exception_is_forgotten():
    def go(argument: str):
        if argument == "fail":
            set_next_state("DONE")
            raise KeyError("x")
        return "stayed"

    agent = single(go)
    assert agent.trigger("go", ["fail"]) == "KeyError('x')"
    assert agent.trigger("go", [""]) == "stayed"
    set_next_state("DONE")
    assert agent.current_state == "INIT"


def test_set_next_state_moves_only_its_own_agent_in_threads():
    count = 16
    all_inside = threading.Barrier(count, timeout=60)

    def play(number):
        thread = threading.get_ident()

        def go(argument: str) -> str:
            set_next_state(f"END{argument}")
            all_inside.wait()
            return str(threading.get_ident() == thread)

        builder = WorkflowAgentBuilder().add_system_message("Go.")
        builder.add_state_and_transitions("INIT", {go})
        for each in range(count):
            builder.add_end_state(f"END{each}")
        agent = builder.build(scripted(call=call("go", argument=number)))
        return agent.run(), agent.current_state

    with ThreadPoolExecutor(count) as pool:
        assert list(pool.map(play, range(count))) == [("True", f"END{n}") for n in range(count)]


def test_a_transition_may_run_another_agent_and_add_a_message():
    def delegate(argument: str):
        set_next_state("DONE")
        agent.add_message({"role": "user", "content": "noted"})
        return door(scripted(call=[UNLOCK, ENTER])).run()

    agent = single(delegate, scripted(call=call("delegate", argument="")))
    assert (agent.step(), agent.current_state) == ("inside", "DONE")
    assert [m["content"] for m in agent.messages] == [None, "inside", "noted"]


def test_the_constructor_and_message_objects_work(server):
    server.set(call=call("finish", argument="bye"))

    def done(argument):
        set_next_state("DONE")
        return argument

    agent = WorkflowAgent("Say {{ 7*7 }}.", {"INIT": {"finish": done}, "DONE": {}})
    agent.add_message(HumanMessage("one"))
    agent.add_message(ChatCompletionMessage(role="assistant", content="two"))
    agent.add_message({"role": "system", "content": "three"})
    assert agent.run() == "bye"
    sent = server.bodies[0]["messages"]
    assert [m["role"] for m in sent] == ["system", "user", "assistant", "user"]
    assert sent[0]["content"].endswith("Say {{ 7*7 }}.\n\nthree")


@pytest.mark.parametrize("seed", range(40))
def test_no_function_ever_runs_outside_its_state(seed):
    rng = random.Random(seed)
    states = ["INIT", *(f"S{n}" for n in range(rng.randint(1, 4))), "DONE"]
    names = [f"f{n}" for n in range(6)]
    allowed = {state: rng.sample(names, rng.randint(1, 3)) for state in states[:-1]} | {"DONE": []}
    true_state, runs = ["INIT"], []  # kept apart from the agent's own record

    def function_called(name):
        def function(argument: str):
            runs.append((name, true_state[0]))
            target, way = rng.choice(states[:-1] * 4 + ["DONE"]), rng.randrange(4)
            if way == 0:
                set_next_state(target)
                raise RuntimeError("failed")
            if way == 1:
                return "stayed"
            true_state[0] = target
            return set_next_state(target) if way == 2 else ("moved", target)

        function.__name__ = name
        return function

    def reply():
        name = rng.choice([*names, *names, "F0", "", "__init__", "DONE"])
        one = call(name, argument=str(rng.random()))
        many = f"[{one}, {call(rng.choice(names), argument='')}]"
        return rng.choice([one, one, one, many, many, one[:-3], name, call(name, state="DONE")])

    functions = {name: function_called(name) for name in names}
    builder = WorkflowAgentBuilder()
    for state, own in allowed.items():
        builder.add_state_and_transitions(state, {functions[name] for name in own})
    agent = builder.build(scripted(call=[reply() for _ in range(60)]))
    agent.trigger(allowed["INIT"][0], [""])
    for _ in range(20):
        try:
            agent.step() if rng.random() < 0.8 else agent.trigger(rng.choice(names), [""])
        except AgentError as failure:
            assert "readable JSON" in str(failure) or "end state" in str(failure)
        assert agent.current_state == true_state[0]
    assert runs and all(name in allowed[state] for name, state in runs)
