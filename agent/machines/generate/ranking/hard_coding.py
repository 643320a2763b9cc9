"""Finds out by running it whether a script works only on the inputs that it was shown."""

import ast
import posixpath
import re
import string
from collections.abc import Iterator, Sequence
from itertools import chain

from agent.checks.running import behaviour, crash, input_of, run_invocation
from agent.core.checks import Invocation
from agent.core.context import Context
from agent.core.protocols import Execution
from agent.core.source import parse
from agent.core.text import one_line
from agent.machines.generate.probes.asserts import asserted_cases, function_name, literal_calls
from agent.machines.generate.probes.calls import call_results, run_of_call
from agent.machines.generate.probes.data import read_data
from agent.machines.generate.probes.on_data import data_probes
from agent.machines.generate.probes.on_values import PROBE_SECONDS, vary_calls, vary_invocations
from agent.machines.generate.ranking.lookups import Case, Lookup

_FEWEST_PROBES = 3  # with fewer, a script is given the benefit of the doubt
_MAX_LITERALS = 24
_LONGEST_TEXT = 20_000
_CONSTANT = "it {} for every input, so it only repeats one output"
_ONLY_THE_GIVEN = (
    "it only repeats the expected outputs, and looks them up by your inputs "
    "(if those are all that matter, name them in the request)"
)


def hard_coding(
    source: str, given: Sequence[Invocation], test: str | None, requirements: str, context: Context
) -> str | None:
    """For a script that did well on `given` and `test`."""
    if context.resources.network:  # a varied address leads to a stranger
        return None
    if given:
        probing = _Probing(source, [input_of(each) for each in given], requirements, context)
        return probing.constant_output() or probing.lookup()
    if not test:
        return None
    return _constant_result(source, test, context) or _lookup(source, test, requirements, context)


class _Probing:
    def __init__(
        self, source: str, given: list[Invocation], requirements: str, context: Context
    ) -> None:
        self._source, self._given, self._sandbox = source, given, context.runs
        self._requirements = requirements
        self._data = read_data(given, context.resources.data, requirements)
        self._first = self._data.runs[0]  # with the sample files

    def constant_output(self) -> str | None:
        if not all(any(input_of(run).values()) for run in self._data.runs):
            return None  # the job may take no input
        first = self._run(self._given[0])
        if first.exit_code:
            return None  # a right script refuses most probes too
        alike = 0
        for probe in chain(self._given[1:8], self._new(self._nearby(), self._far(), self._own())):
            execution = self._run(probe)
            if not crash(execution) and behaviour(execution) != behaviour(first):
                return None
            alike += not crash(execution)
        # A script that needs certain names in its data has read it.
        has_data = self._first["stdin"] or self._first["files"]
        if alike < _FEWEST_PROBES or (has_data and crash(self._run(_scrambled(self._first, 1)))):
            return None
        printed = first.stdout.strip()
        does = f"printed {one_line(printed, 80)!r}" if printed else "printed nothing"
        return _CONSTANT.format(does)

    def lookup(self) -> str | None:
        def case(run: Invocation) -> Case:
            args = [arg for arg in run["args"] if not _is_option(arg)]
            return Case(run, [args, run["stdin"], [*run["files"].values()]])

        given, probes = (
            map(case, self._given[:8]),
            map(case, self._new(self._nearby(), self._far())),
        )
        found = Lookup(self._source, self._sandbox, [*given], [*probes], self._holding)
        return _ONLY_THE_GIVEN if found.is_all_it_does(self._requirements) else None

    def _run(self, invocation: Invocation) -> Execution:
        return run_invocation(self._sandbox, self._source, invocation, PROBE_SECONDS)

    def _new(self, *probes: Iterator[Invocation]) -> Iterator[Invocation]:
        seen = [*self._given, self._first]
        for probe in chain(*probes):
            if probe not in seen:
                seen.append(probe)
                yield probe

    def _nearby(self) -> Iterator[Invocation]:
        yield from vary_invocations(self._given, self._requirements)
        yield from data_probes(self._data, self._requirements).values()

    def _far(self) -> Iterator[Invocation]:
        yield from (_scrambled(self._first, shift) for shift in (1, 2, 3))
        yield _with_texts(self._first, "x\n")
        yield _with_texts(self._first, f"{self._requirements}\n")

    def _own(self) -> Iterator[Invocation]:
        """The values that the script itself looks for."""
        return (probe for literal in _literals(self._source) for probe in self._holding(literal))

    def _holding(self, value: object) -> Iterator[Invocation]:
        first, text = self._first, _as_argument(value)
        places = [n for n, arg in enumerate(first["args"]) if not _is_fixed(arg, first)][:3]
        for place in places:
            yield {**first, "args": [*first["args"][:place], text, *first["args"][place + 1 :]]}
        yield _with_texts(first, f"{text}\n")


def _literals(source: str) -> list[str]:
    found = []
    for node in ast.walk(parse(source)):
        if isinstance(node, ast.Constant) and type(node.value) in (str, int, float):
            found.append(_as_argument(node.value))
        elif isinstance(node, ast.UnaryOp) and isinstance(node.operand, ast.Constant):
            found.append(ast.unparse(node))
    return list(dict.fromkeys(filter(None, found)))[:_MAX_LITERALS]


def _as_argument(value: object) -> str:
    return str(value)[:200].replace("\0", "").encode(errors="replace").decode()


def _is_option(arg: str) -> bool:
    return bool(re.match(r"--?[A-Za-z]", arg))


def _is_fixed(arg: str, invocation: Invocation) -> bool:
    path = posixpath.normpath(arg)
    is_path = any(f"{name}/".startswith(f"{path}/") for name in invocation["files"])
    return is_path or path == "." or _is_option(arg)


def _with_texts(invocation: Invocation, text: str) -> Invocation:
    stdin = text if invocation["stdin"] else ""
    return {**invocation, "stdin": stdin, "files": dict.fromkeys(invocation["files"], text)}


def _scrambled(invocation: Invocation, shift: int) -> Invocation:
    """Other letters and digits, in names and texts alike."""
    alphabets = string.ascii_lowercase, string.ascii_uppercase, string.digits
    table = str.maketrans("".join(alphabets), "".join(a[shift:] + a[:shift] for a in alphabets))
    files = {name: t[:_LONGEST_TEXT].translate(table) for name, t in invocation["files"].items()}
    moved = {name.translate(table): text for name, text in files.items()}
    tops = {name.partition("/")[0] for name in files}
    return Invocation(
        args=[arg if _is_option(arg) else arg.translate(table) for arg in invocation["args"]],
        stdin=invocation["stdin"][:_LONGEST_TEXT].translate(table),
        files=files | {n: t for n, t in moved.items() if n.partition("/")[0] not in tops},
        env={name: text.translate(table) for name, text in invocation.get("env", {}).items()},
    )


def _constant_result(source: str, test: str, context: Context) -> str | None:
    calls = [(function_name(call), values) for call, values in literal_calls(test) if values]
    varied = vary_calls(test)
    if len(varied) < _FEWEST_PROBES or len({name for name, _ in calls}) != 1:
        return None
    results = call_results(context.runs, source, varied)
    returned = set(results) - {None}
    if len(returned) > 1:
        return None
    given = [f"{name}({', '.join(map(repr, values))})" for name, values in calls]
    nothing = f"{calls[0][0]}({', '.join(['None'] * len(calls[0][1]))})"
    *expected, on_nothing = call_results(context.runs, source, [*given, nothing])
    if None in expected:
        return None  # it needs what the test sets up, or is no function of the script
    # A function may do its work by printing or writing, and always return the same.
    is_for_its_result = asserted_cases(test) and on_nothing != "None"
    if is_for_its_result and {*expected, on_nothing} == returned:
        return _CONSTANT.format(f"returned {one_line(str(on_nothing), 80)}")
    return None


def _lookup(source: str, test: str, requirements: str, context: Context) -> str | None:
    def cases(code: str) -> list[Case]:
        calls = [(function_name(call), values) for call, values in literal_calls(code) if values]
        return [Case(_call(name, values), [values]) for name, values in calls]

    def holding(value: object) -> Iterator[Invocation]:
        for call, values in literal_calls(test)[:1]:
            for place in range(len(values)):
                yield _call(function_name(call), [*values[:place], value, *values[place + 1 :]])

    given, probes = cases(test)[:8], cases("\n".join(vary_calls(test)))
    found = Lookup(source, context.runs, given, probes, holding)
    is_told = len(probes) >= _FEWEST_PROBES and found.is_all_it_does(requirements)
    return _ONLY_THE_GIVEN if is_told else None


def _call(name: str, values: Sequence[object]) -> Invocation:
    return run_of_call(f"{name}({', '.join(map(repr, values))})")
