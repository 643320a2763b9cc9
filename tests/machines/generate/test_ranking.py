"""Choosing among scripts: echoes, further inputs, votes, and the work that is saved."""

import ast
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent import AgentError, generate_script, retry
from agent.core.budget import Budget
from agent.machines.generate.probes.on_values import vary_calls, vary_invocations
from agent.sandbox.selection import LocalSandbox
from tests.scripted import DOUBLE, TRIPLE, fenced, role_in, scripted

SQUARE = "import sys\nprint(int(sys.argv[1])**2)\n"  # as DOUBLE for 2, and shorter
ADDED = "import sys\nn = int(sys.argv[1])\nprint(n + n)\n"
BROKEN = "f("


def generate(*sources, text="Double the number.", **options):
    events, model = [], scripted(generator=fenced(*sources))
    outcome = generate_script(text, model=model, profile="small", on_event=events.append, **options)
    return outcome, [e["message"] for e in events if e["type"] == "warning"], model.script.prompts


@pytest.mark.parametrize(
    ("source", "examples", "is_echo"),
    [
        ("print({'12': 144, '5': 25}[argv[1]])", ["12 => 144", "5 => 25"], True),
        ("print(144 if int(argv[1]) == 12 else 25)", ["12 => 144", "5 => 25"], True),
        ("print('2' if argv[1] == '1' else '4')", ["1 => 2", "2 => 4"], True),
        ("if argv[1] == '12': print(144)\nelse: print(int(argv[1]) * 3)", ["12 => 144"], True),
        ("print(3 if argv[1] == 'cat' else 5)", ["cat => 3", "horse => 5"], True),
        ("print('day' if argv[1] == '1' else 'days')", ["1 => day", "2 => days"], False),
        ("n = argv[1]\nprint('144')", ["12 => 144"], True),
        (
            "print({3: 'Mar', 4: 'Apr', 5: 'May'}.get(int(argv[1])))",
            ["3 => Mar", "4 => Apr"],
            False,
        ),
        ("print('yes' if int(argv[1]) % 7 == 3 else 'no')", ["3 => yes", "4 => no"], False),
        ("print('yes' if int(argv[1]) >= 18 else 'no')", ["18 => yes", "17 => no"], False),
        ("print('yes' if '@' in argv[1] else 'no')", ["a@b => yes"], False),
        ("print('pong' if argv[1] == 'ping' else '?')", ["ping => pong"], False),
        ("f = lambda n: 1 if n == 0 else n * f(n - 1)\nprint(f(int(argv[1])))", ["0 => 1"], False),
    ],
)
def test_runs_tell_an_echo_from_a_rule(source, examples, is_echo):
    script = f"from sys import argv\n{source}"
    outcome = generate(script, text="Answer a ping.", examples=examples)[0]
    assert ("only repeats" in str(outcome.error)) == is_echo


@pytest.mark.parametrize("profile", ["small", "strong"])
@pytest.mark.parametrize(
    ("source", "checks"),
    [
        ("print({'12': 24, '5': 10}[sys.argv[1]])", {"examples": ["12 => 24", "5 => 10"]}),
        ("def f(n):\n    return 24", {"test": "assert f(12) == 24"}),
        ("def f(n):\n    return {30: 60}[n]", {"test": "assert f(30) == 60"}),
        ("n = int(sys.argv[1])\nprint(144)", {"examples": ["12 => 144"]}),
        (
            "print({'12': 144, '-3': 9, '5': 0}[sys.argv[1]])",
            {"examples": ["12 => 144", "-3 => 9"]},
        ),
        (
            "print([3, 5][['cat', 'horse'].index(sys.argv[1])])",
            {"examples": ["cat => 3", "horse => 5"]},
        ),
    ],
)
def test_an_echo_is_rejected_though_the_model_approves(profile, source, checks):
    model = scripted(generator=fenced(source))
    outcome = generate_script("x", model=model, profile=profile, max_attempts=1, **checks)
    assert "only repeats" in outcome.error


DAYS = "['Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday', 'Sunday']"
WEEKEND = ["Saturday => True", "Sunday => True"]


@pytest.mark.parametrize(
    ("source", "examples"),
    [
        ("print(sys.argv[1] in ('Saturday', 'Sunday'))", WEEKEND),
        (f"print({DAYS}.index(sys.argv[1]) > 4)", WEEKEND),
        ("print(time.strptime(sys.argv[1], '%A').tm_wday > 4)", WEEKEND),
        ("print(int(sys.argv[1], 2))", ["101 => 5"]),
        ("print(len(input().split(',')))", [{"stdin": "a,b\n1,2\n", "stdout": "2"}]),
        ("print(json.load(sys.stdin)['name'])", [{"stdin": '{"name": "x"}', "stdout": "x"}]),
        (
            "print(Path(sys.argv[1]).suffix)",
            [{"args": "a.c", "files": {"a.c": ""}, "stdout": ".c"}],
        ),
    ],
)
def test_a_rule_that_probes_seldom_reach_is_accepted(source, examples):
    model = scripted(generator=fenced(source))
    assert generate_script("x", model=model, max_attempts=1, examples=examples).error is None


def test_a_number_in_the_request_is_probed():
    sources = [f"print(int(sys.argv[1]) {sign} 90)" for sign in (">=", ">=", ">=", ">")]
    examples = ["95 => True", "10 => False"]
    outcome, warnings, _ = generate(*sources, text="True at 90 or more.", examples=examples)
    disputed = {"input": "`python script.py 90`", "outputs": ["True", "False"]}
    assert outcome.details["disputes"] == [disputed] and disputed["input"] in warnings[0]


def test_further_inputs_pick_the_shared_behaviour_and_the_dispute_is_shown():
    outcome, warnings, _ = generate(SQUARE, DOUBLE, ADDED, TRIPLE, examples=["2 => 4"])
    assert (outcome.result, outcome.evidence) == (DOUBLE, "examples")
    assert "scripts that pass your checks disagree: `python script.py" in warnings[0]


def test_a_tests_calls_are_varied_too():
    bodies = ["n * n", "n * 2 + 0", "sum([n, n])", "n * 3"]
    sources = [f"def f(n):\n    print(n)\n    return {body}" for body in bodies]
    outcome, warnings, _ = generate(*sources, test="import script\nassert script.f(2) == 4")
    assert "n * 2" in outcome.result
    assert "`f(" in warnings[0]


def test_a_lone_survivor_gets_one_more_batch_in_the_same_attempt():
    outcome, _, prompts = generate(SQUARE, *[BROKEN] * 3, DOUBLE, examples=["2 => 4"])
    assert (outcome.result, outcome.attempts, len(prompts["generator"])) == (DOUBLE, 1, 8)
    outcome, _, prompts = generate(DOUBLE, BROKEN, examples=["2 => 4"])
    assert (outcome.result, len(prompts["generator"])) == (DOUBLE, 8)


def test_a_settled_batch_is_the_last():
    assert len(generate(DOUBLE, ADDED, BROKEN, examples=["2 => 4"])[2]["generator"]) == 4


def test_a_passing_script_is_not_risked_on_a_tight_budget(server):
    server.set(generator=fenced(DOUBLE, BROKEN))
    outcome = generate_script("x", examples=["2 => 4"], profile="small", max_tokens=85)
    assert (outcome.result, len(server.prompts["generator"])) == (DOUBLE, 4)


def test_no_job_is_run_twice(monkeypatch):
    jobs, run = [], LocalSandbox.run
    monkeypatch.setattr(LocalSandbox, "run", lambda *a: jobs.append(repr(a[1])) or run(*a))
    outcome, *_ = generate(*[TRIPLE] * 8, DOUBLE, examples=["2 => 4"], test="assert f()")
    assert outcome.attempts == 5
    assert len(jobs) == len(set(jobs))


def test_a_small_model_samples_afresh_and_is_not_shown_its_failure():
    outcome, _, prompts = generate(*[TRIPLE] * 4, DOUBLE, examples=["2 => 4"])
    assert outcome.attempts == 2
    assert not prompts["rewriter"]
    assert "expected" not in prompts["generator"][-1]


def test_two_votes_are_enough_only_when_no_more_will_come():
    two = (DOUBLE, DOUBLE, BROKEN)
    outcome = generate(*two, max_attempts=3)[0]
    assert (outcome.result, outcome.attempts) == (DOUBLE, 3)
    assert generate(TRIPLE, *two, max_attempts=1)[0].status == "max_attempts"


def test_a_stated_interface_is_kept():
    text = "Double the first argument."
    outcome, _, prompts = generate(DOUBLE, text=text)
    assert outcome.evidence == "agreement"
    assert not prompts["interface"]
    assert "sys.argv[1:] = ['4']" in prompts["generator"][0]


def test_a_proposed_input_that_no_script_can_read_is_left_out():
    events, inputs = [], ["sys.argv[1:] = ['4']", "sys.argv[1:] = ['N']", "no idea"]
    model = scripted(inputs=inputs)
    outcome = generate_script(
        "Double the argument.", model=model, profile="small", on_event=events.append
    )
    commands = [event["command"] for event in events if event["type"] == "run"]
    assert (outcome.result, outcome.attempts) == (DOUBLE, 1)
    assert "python script.py 4" in commands
    assert "python script.py N" not in commands
    assert model.script.prompts["inputs"]


@pytest.mark.parametrize("profile", ["small", "strong"])
def test_a_judge_model_gives_the_verdict_and_nothing_else(server, profile):
    server.set(judge="failed")
    options = {"judge_model": "other", "profile": profile, "max_attempts": 1}
    assert "judge rejected" in generate_script("x", examples=["2 => 4"], **options).error
    assert "judge rejected" in retry("Capital?", check="true", **options).error
    for body in server.bodies:
        is_verdict = role_in(body) == "judge"
        assert body["model"] == ("other" if is_verdict else "scripted")


def test_a_judge_that_cannot_be_set_up_is_reported_before_any_work():
    model = scripted()
    with pytest.raises(AgentError, match="needs a key"):
        generate_script("x", model=model, judge_model="openai:any")
    assert not any(model.script.prompts.values())


def test_only_the_embedded_engine_is_sent_an_opening(server):
    generate_script("x", examples=["2 => 4"], profile="small")
    assert all(b["messages"][-1]["role"] == "user" and "stop" not in b for b in server.bodies)


def test_budget_affords_work_only_with_room_to_spare():
    budget = Budget(1000, tokens=100)
    before = budget.usage
    budget.spend(20, 0)
    assert budget.affords(before)
    budget.spend(10, 0)
    assert not budget.affords(before)


@given(st.lists(st.text(max_size=12), max_size=3), st.text(max_size=40))
def test_any_input_can_be_varied_and_always_alike(args, stdin):
    example = {"args": args, "stdin": stdin, "files": {}}
    varied = vary_invocations([example], "")
    assert varied == vary_invocations([example], "")
    assert all(each != example and len(each["args"]) == len(args) for each in varied)


def test_varied_inputs_keep_their_format():
    examples = [
        {"args": ["--to", "qty"], "stdin": "name,qty\nfig,3\n", "files": {}},
        {"args": [], "stdin": '{"a": [10, 2]}', "files": {}},
    ]
    varied = vary_invocations(examples, "")
    tables = [each for each in varied if each["args"]]
    assert 0 < len(tables) < len(varied)
    assert all(e["args"] == ["--to", "qty"] and e["stdin"][:9] == "name,qty\n" for e in tables)
    assert all(json.loads(each["stdin"])["a"] for each in varied if not each["args"])


def test_a_wide_first_row_is_varied_without_hanging():
    assert vary_invocations([{"args": [], "stdin": "a," * 60 + "1\nb\n", "files": {}}], "")


def test_a_length_argument_follows_its_list():
    calls = vary_calls("assert math.isclose(f([5, 6, 7], 3), len([1]))")
    assert calls
    assert all(len(items) == n for items, n in (ast.literal_eval(call[1:]) for call in calls))
