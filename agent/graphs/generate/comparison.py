"""Runs the surviving scripts on further inputs, and prefers the behaviour that they share."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files

from agent.core.protocols import Job, Sandbox
from agent.core.text import clip, one_line
from agent.graphs.context import Context
from agent.graphs.generate.state import GenerateState, Invocation, Question
from agent.graphs.generate.trials import command_line, run_invocation, uncleanness
from agent.graphs.generate.variations import vary_calls, vary_invocations
from agent.graphs.mending import with_decimals

_SECONDS_FOR_A_RUN = 2.0

# For each input, what was printed or returned and which files changed. None: the script failed.
Behaviour = list[tuple[str, str] | None]


@dataclass(frozen=True)
class Comparison:
    best: str
    allies: int  # the survivors that never contradict it, itself included
    rivals: int
    dispute: str | None = None
    question: Question | None = None


def compare(
    state: GenerateState, context: Context, sources: list[str], passes: Callable[[str], bool]
) -> Comparison:
    """A repeated source has a vote each time. `passes` vouches for a script that is mended here."""
    given = [*state["invocations"], *(each for each in state["examples"] if not each["exit_code"])]
    sandbox, equipment = context.runs, context.equipment
    # A varied file name leads nowhere, and a varied address leads to a stranger.
    varies = not (equipment.samples or equipment.network)
    invocations = state["invocations"] + vary_invocations(given * varies, state["requirements"])
    calls = vary_calls(state["test"]) if state["test"] and varies else []

    def behaviour(source: str) -> Behaviour:
        ran = _on_invocations(sandbox, source, invocations, state["requirements"])
        return ran + _on_calls(sandbox, source, calls)

    behaviours = {source: behaviour(source) for source in dict.fromkeys(sources)}

    def support(source: str) -> tuple[int, int]:
        shared = sum(
            mine is not None and mine == theirs
            for other in sources
            for mine, theirs in zip(behaviours[source], behaviours[other], strict=True)
        )
        return shared, -len(source)  # the shortest has the fewest branches that no input reached

    best = max(behaviours, key=support)
    rivals = [each for each in sources if _conflicts(behaviours[best], behaviours[each])]
    dispute = question = None
    if rivals:
        place = _conflicts(behaviours[best], behaviours[rivals[0]])[0]
        name = [*map(command_line, invocations), *calls][place]
        outputs = _outputs(place, [best, *rivals], behaviours)
        shown = " or ".join(repr(clip(text, 60)) for text in outputs)
        result = f"gave {shown}" if len(outputs) > 1 else "left different files"
        dispute = f"`{one_line(name, 200)}` {result}"
        question = _first_question(invocations, [best, *sources], behaviours)

    if None in behaviours[best] and (wider := with_decimals(best)) != best and passes(wider):
        pairs = list(zip(behaviours[best], behaviour(wider), strict=True))
        if all(old in (None, new) for old, new in pairs) and any(old != new for old, new in pairs):
            best = wider
    return Comparison(best, len(sources) - len(rivals), len(rivals), dispute, question)


def _first_question(
    invocations: list[Invocation], sources: list[str], behaviours: dict[str, Behaviour]
) -> Question | None:
    for place, invocation in enumerate(invocations):
        if len(outputs := _outputs(place, sources, behaviours)) > 1:
            command = command_line(invocation)
            return Question(invocation=invocation, command=command, outputs=outputs)
    return None


def _outputs(place: int, sources: list[str], behaviours: dict[str, Behaviour]) -> list[str]:
    results = (behaviours[source][place] for source in sources)
    return list(dict.fromkeys(result[0] for result in results if result))


def _conflicts(one: Behaviour, other: Behaviour) -> list[int]:
    """Failing is no contradiction: a varied input may well be invalid."""
    pairs = enumerate(zip(one, other, strict=True))
    return [place for place, (a, b) in pairs if a and b and a != b]


def _on_invocations(
    sandbox: Sandbox, source: str, invocations: list[Invocation], requirements: str
) -> Behaviour:
    results: Behaviour = [None] * len(invocations)
    for place, invocation in enumerate(invocations):
        execution = run_invocation(sandbox, source, invocation, seconds=_SECONDS_FOR_A_RUN)
        if execution.stopped:
            break  # each further run would wait as long
        is_silent = not execution.exit_code and not execution.stdout.strip()
        if is_silent or not uncleanness(execution, invocation, requirements):
            changes = ascii(sorted(execution.changed_files.items()))
            results[place] = execution.stdout.rstrip(), changes
    return results


def _on_calls(sandbox: Sandbox, source: str, calls: list[str]) -> Behaviour:
    results: Behaviour = [None] * len(calls)
    if calls:
        harness = files("agent.graphs.generate").joinpath("call_harness.py").read_text("utf-8")
        given = {"script.py": source, "_calls.py": harness}
        job = Job(given, stdin=json.dumps(calls), entry="_calls.py", seconds=2 * _SECONDS_FOR_A_RUN)
        for place, line in enumerate(sandbox.run(job).stdout.split("\n")[: len(calls)]):
            with suppress(ValueError):
                if isinstance(value := json.loads(line), str):
                    results[place] = value, ""
    return results
