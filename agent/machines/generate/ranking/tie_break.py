"""Runs the passing scripts on probes, and prefers the one that crashes least and agrees most."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypedDict

from agent.checks.running import NO_EFFECTS, behaviour, command_line, crash, run_invocation
from agent.core.checks import Invocation
from agent.core.context import Context
from agent.core.protocols import Sandbox
from agent.core.text import clip, one_line
from agent.machines.generate.probes.calls import call_results
from agent.machines.generate.probes.data import data_of
from agent.machines.generate.probes.old_script import old_behaviour
from agent.machines.generate.probes.on_data import data_probes
from agent.machines.generate.probes.on_values import (
    MAX_VARIATIONS,
    PROBE_SECONDS,
    vary_calls,
    vary_invocations,
)
from agent.machines.generate.state import GenerateState, Question

_BESIDE_PROBES = 3  # inputs that are varied by chance, where the data's probes do most of the work

# For each input, what was printed or returned, and the other effects. None: the script failed.
Behaviour = list[tuple[str, str] | None]


class Dispute(TypedDict):
    """A probe on which passing scripts differ."""

    input: str
    outputs: list[str]  # the chosen script's first; only one if they differ in their files


@dataclass(frozen=True)
class TieBreak:
    best: str
    allies: int  # the passing scripts that never contradict it, itself included
    rivals: int
    disputes: Sequence[Dispute] = ()
    question: Question | None = None
    crashes: Sequence[str] = ()  # the probes on which the best one crashes


def break_tie(state: GenerateState, context: Context, sources: list[str]) -> TieBreak:
    """A repeated source has a vote each time."""
    sandbox, resources, requirements = context.runs, context.resources, state["requirements"]
    given = [*state["invocations"], *(each for each in state["examples"] if not each["exit_code"])]
    # A varied file name leads nowhere, and a varied address leads to a stranger.
    varies = not (resources.data or resources.network)
    probes = {} if resources.network else data_probes(data_of(state, resources.data), requirements)
    varied = vary_invocations(given, requirements) if varies else []
    varied = varied[:_BESIDE_PROBES] + varied[MAX_VARIATIONS:] if probes else varied
    invocations = [*probes.values(), *state["invocations"], *varied]
    calls = vary_calls(state["test"], requirements) if state["test"] and varies else []
    old = old_behaviour(state, context)

    @cache
    def behaviour_of(source: str) -> Behaviour:
        called = (None if r is None else (r, "") for r in call_results(sandbox, source, calls))
        return [*_on_invocations(sandbox, source, invocations), *called]

    def crashes(source: str) -> list[str]:
        runs = zip(probes.items(), behaviour_of(source), strict=False)
        return [
            label
            for (label, probe), result in runs
            if not result and crash(run_invocation(sandbox, source, probe, PROBE_SECONDS))
        ]

    def rank(source: str) -> tuple[int, ...]:
        shared = sum(
            mine is not None and mine == theirs
            for other in sources
            for mine, theirs in zip(behaviour_of(source), behaviour_of(other), strict=True)
        )
        changes = len(old.differences(source, sandbox)) if old else 0
        # The shortest has the fewest branches that no input reached.
        return -changes, -len(crashes(source)), shared, -len(source)

    chosen = max(sources, key=rank)
    behaviours = {source: behaviour_of(source) for source in sources}
    rivals = [each for each in sources if _conflicts(behaviours[chosen], behaviours[each])]
    names = [f"`{one_line(name, 200)}`" for name in (*map(command_line, invocations), *calls)]
    names[: len(probes)] = [f"your data with {label}" for label in probes]
    places = {n for each in rivals for n in _conflicts(behaviours[chosen], behaviours[each])}
    disputes = [
        Dispute(
            input=names[place],
            outputs=[clip(text, 300) for text in _outputs(place, [chosen, *rivals], behaviours)],
        )
        for place in sorted(places)
    ]
    question = _first_question(invocations, [chosen, *sources], behaviours) if rivals else None
    allies = len(sources) - len(rivals)
    return TieBreak(chosen, allies, len(rivals), disputes, question, crashes(chosen))


def _first_question(
    invocations: list[Invocation], sources: list[str], behaviours: dict[str, Behaviour]
) -> Question | None:
    for place, invocation in enumerate(invocations):
        texts = [invocation["stdin"], *invocation["files"].values()]
        is_shown_whole = len(texts) <= 6 and max(map(len, texts)) <= 200
        # An answer gives only the output, so it would fail a script that must change files.
        only_prints = all(each[1] == NO_EFFECTS for s in sources if (each := behaviours[s][place]))
        if (
            is_shown_whole
            and only_prints
            and len(outputs := _outputs(place, sources, behaviours)) > 1
        ):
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


def _on_invocations(sandbox: Sandbox, source: str, invocations: list[Invocation]) -> Behaviour:
    results: Behaviour = [None] * len(invocations)
    for place, invocation in enumerate(invocations):
        execution = run_invocation(sandbox, source, invocation, PROBE_SECONDS)
        if execution.stopped:
            break  # each further run would wait as long
        if not execution.exit_code:
            results[place] = behaviour(execution)
    return results
