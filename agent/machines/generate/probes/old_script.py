"""The inputs on which a changed script is compared with that of --from."""

import re
from collections.abc import Iterator

from agent.checks.running import command_line, input_of, run_invocation
from agent.checks.unchanged import Unchanged
from agent.core.checks import Invocation
from agent.core.context import Context
from agent.core.text import one_line
from agent.machines.generate.probes.calls import calls_for_comparison
from agent.machines.generate.probes.data import MAX_RUNS, read_data
from agent.machines.generate.probes.on_data import data_probes
from agent.machines.generate.probes.on_values import vary_invocations
from agent.machines.generate.state import GenerateState

_OPTION = re.compile(r"--?[A-Za-z][\w-]*")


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


def _without_new_options(given: Invocation, old: str) -> Iterator[Invocation]:
    """The word after an option may be its value, so it is tried both ways."""
    args = given["args"]
    options = {n: found[0] for n, arg in enumerate(args) if (found := _OPTION.match(arg))}
    new = {n for n, option in options.items() if not re.search(rf"(?<![\w-]){option}\b", old)}
    values = {n + 1 for n in new if "=" not in args[n] and n + 1 not in options}
    values -= {n for n, arg in enumerate(args) if arg in given["files"]}
    for left_out in (new | values, *(new | {n} for n in sorted(values)), new, set()):
        yield {**input_of(given), "args": [a for n, a in enumerate(args) if n not in left_out]}
