"""The checks that a run's scripts must pass."""

import re
from collections.abc import Iterator

from agent.checks.examples import Examples
from agent.checks.running import command_line, input_of, run_invocation
from agent.checks.tests import TEST_FILE, Tests
from agent.checks.unchanged import Unchanged
from agent.core.checks import Check, Invocation
from agent.core.context import Context
from agent.core.text import one_line
from agent.machines.generate.calls import calls_for_comparison
from agent.machines.generate.csv_width import broken_csv
from agent.machines.generate.data.inputs import MAX_RUNS, data_of, read_data
from agent.machines.generate.data.probes import data_probes
from agent.machines.generate.hard_coding import hard_coding
from agent.machines.generate.quotations import quoted_value
from agent.machines.generate.state import GenerateState, stated_text
from agent.machines.generate.trials import Trial
from agent.machines.generate.variations import vary_invocations

_OPTION = re.compile(r"--?[A-Za-z][\w-]*")


def given_checks(state: GenerateState, context: Context) -> list[Check]:
    """The cheapest first."""
    checks: list[Check] = [Examples(state["examples"])] if state.get("examples") else []
    test = state.get("test")
    # A graph that is invoked directly has its test only in the state.
    if test is not None and not any(isinstance(each, Tests) for each in context.checks):
        checks.append(Tests({TEST_FILE: test}, context.resources.modules))
    return [*checks, *context.checks]


def all_checks(state: GenerateState, context: Context) -> list[Check]:
    kept = old_behaviour(state, context) if state.get("keep_behaviour") else None
    return given_checks(state, context) + ([kept] if kept else [])


def old_behaviour(state: GenerateState, context: Context) -> Unchanged | None:
    """The script of --from, on the examples' inputs without the new options, and on probes."""
    old, resources, requirements = state.get("start"), context.resources, state["requirements"]
    if not old:
        return None

    def works(invocation: Invocation) -> bool:
        return not run_invocation(context.runs, old, invocation).exit_code

    given = [*state["examples"], *state["invocations"]][:MAX_RUNS]
    bases = [next(filter(works, _without_new_options(each, old)), None) for each in given]
    plain = [each for each in bases if each]
    inputs = {f"`{one_line(command_line(each), 200)}`": each for each in plain}
    if not resources.network:
        probes = data_probes(read_data(plain, resources.data, requirements), requirements)
        inputs |= {f"your data with {label}": each for label, each in probes.items()}
        for each in [] if resources.data else vary_invocations(plain, requirements):
            inputs[f"`{one_line(command_line(each), 200)}`"] = each
    asked = [input_of(each) for each in state["examples"]]
    inputs = {name: each for name, each in inputs.items() if each not in asked}
    return Unchanged(old, inputs | calls_for_comparison(state["test"]))


def observed_fault(
    trial: Trial, given: list[Invocation], state: GenerateState, context: Context
) -> str | None:
    """What further runs show to be wrong with a script that did well on `given`."""
    source, requirements = trial.source, state["requirements"]
    data = data_of(state, context.resources.data)
    stated = stated_text(state)
    # A password such as "admin" or "test" may be in any script by chance.
    if any(s not in stated and not s.isalpha() for s in context.masks.found_in(source)):
        return "it holds a secret of your data"
    return (
        hard_coding(source, given, state["test"], requirements, context)
        or broken_csv(source, trial.runs, requirements, context)
        or quoted_value(source, data, stated, trial.runs, context.runs)
    )


def _without_new_options(given: Invocation, old: str) -> Iterator[Invocation]:
    """The word after an option may be its value, so it is tried both ways."""
    args = given["args"]
    options = {n: found[0] for n, arg in enumerate(args) if (found := _OPTION.match(arg))}
    new = {n for n, option in options.items() if not re.search(rf"(?<![\w-]){option}\b", old)}
    values = {n + 1 for n in new if "=" not in args[n] and n + 1 not in options}
    values -= {n for n, arg in enumerate(args) if arg in given["files"]}
    for left_out in (new | values, *(new | {n} for n in sorted(values)), new, set()):
        yield {**input_of(given), "args": [a for n, a in enumerate(args) if n not in left_out]}
