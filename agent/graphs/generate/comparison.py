"""Runs the surviving scripts on further inputs, and prefers the sturdiest and most shared."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from agent.core.protocols import Job, Sandbox
from agent.core.text import clip, one_line
from agent.graphs.context import Context
from agent.graphs.generate.data.inputs import data_of
from agent.graphs.generate.data.probes import data_probes
from agent.graphs.generate.state import GenerateState, Invocation, Question
from agent.graphs.generate.trials import command_line, run_invocation, uncleanness
from agent.graphs.generate.variations import vary_calls, vary_invocations
from agent.graphs.mending import with_decimals
from agent.graphs.programs import crash

_SECONDS_FOR_A_RUN = 2.0
_BESIDE_PROBES = 3  # inputs that are varied by chance, where probes do most of the work

# For each input, what was printed or returned and which files changed. None: the script failed.
Behaviour = list[tuple[str, str] | None]


@dataclass(frozen=True)
class Comparison:
    best: str
    allies: int  # the survivors that never contradict it, itself included
    rivals: int
    dispute: str | None = None
    question: Question | None = None
    crashes: Sequence[str] = ()  # the probes on which the best one crashes


def compare(
    state: GenerateState, context: Context, sources: list[str], passes: Callable[[str], bool]
) -> Comparison:
    """A repeated source has a vote each time. `passes` vouches for a script that is mended here."""
    sandbox, equipment, requirements = context.runs, context.equipment, state["requirements"]
    given = [*state["invocations"], *(each for each in state["examples"] if not each["exit_code"])]
    # A varied file name leads nowhere, and a varied address leads to a stranger.
    varies = not (equipment.samples or equipment.network)
    data = data_of(state, equipment.samples)
    probes = {} if equipment.network else data_probes(data, requirements)
    varied = vary_invocations(given * varies, requirements)[: _BESIDE_PROBES if probes else None]
    invocations = [*probes.values(), *state["invocations"], *varied]
    calls = vary_calls(state["test"]) if state["test"] and varies else []

    @cache
    def behaviour(source: str) -> Behaviour:
        ran = _on_invocations(sandbox, source, invocations, requirements)
        return ran + _on_calls(sandbox, source, calls)

    def with_wider_numbers(source: str) -> str:
        if None in behaviour(source) and (
            wider := next(filter(passes, with_decimals(source)), None)
        ):
            pairs = list(zip(behaviour(source), behaviour(wider), strict=True))
            if all(old in (None, new) for old, new in pairs) and any(
                old != new for old, new in pairs
            ):
                return wider
        return source

    def crashes(source: str) -> list[str]:
        runs = zip(probes.items(), behaviour(source), strict=False)
        return [
            label
            for (label, probe), result in runs
            if not result and _crashes(sandbox, source, probe)
        ]

    if probes:  # first, so that a script doesn't lose for a crash that can be mended
        sources = list(map(with_wider_numbers, sources))

    def rank(source: str) -> tuple[int, int, int]:
        shared = sum(
            mine is not None and mine == theirs
            for other in sources
            for mine, theirs in zip(behaviour(source), behaviour(other), strict=True)
        )
        # The shortest has the fewest branches that no input reached.
        return -len(crashes(source)), shared, -len(source)

    best = max(sources, key=rank)
    behaviours = {source: behaviour(source) for source in sources}
    rivals = [each for each in sources if _conflicts(behaviours[best], behaviours[each])]
    dispute = question = None
    if rivals:
        place = _conflicts(behaviours[best], behaviours[rivals[0]])[0]
        names = [f"`{one_line(name, 200)}`" for name in (*map(command_line, invocations), *calls)]
        names[: len(probes)] = [f"your data with {label}" for label in probes]
        outputs = _outputs(place, [best, *rivals], behaviours)
        shown = " or ".join(repr(clip(text, 60)) for text in outputs)
        dispute = (
            f"{names[place]} {f'gave {shown}' if len(outputs) > 1 else 'left different files'}"
        )
        question = _first_question(invocations, [best, *sources], behaviours)
    best = with_wider_numbers(best)
    return Comparison(
        best, len(sources) - len(rivals), len(rivals), dispute, question, crashes(best)
    )


def _crashes(sandbox: Sandbox, source: str, probe: Invocation) -> bool:
    return bool(crash(run_invocation(sandbox, source, probe, seconds=_SECONDS_FOR_A_RUN)))


def _first_question(
    invocations: list[Invocation], sources: list[str], behaviours: dict[str, Behaviour]
) -> Question | None:
    for place, invocation in enumerate(invocations):
        texts = [invocation["stdin"], *invocation["files"].values()]
        is_shown_whole = len(texts) <= 6 and max(map(len, texts)) <= 200
        if is_shown_whole and len(outputs := _outputs(place, sources, behaviours)) > 1:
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
