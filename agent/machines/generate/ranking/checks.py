"""Builds the checks that a candidate must pass, and gives it a verdict."""

import ast
import re
from contextlib import suppress
from functools import cache

from agent.checks.examples import Examples
from agent.checks.running import behaviour, command_line, crash, failure, run_invocation
from agent.checks.tests import TEST_FILE, Tests
from agent.core.checks import Check, Invocation, Verdict, run_checks
from agent.core.context import Context
from agent.core.protocols import Sandbox
from agent.core.source import parse
from agent.machines.generate.drafting.quotations import quoted_value
from agent.machines.generate.probes.data import data_of
from agent.machines.generate.probes.old_script import old_behaviour
from agent.machines.generate.ranking.collisions import lost_file
from agent.machines.generate.ranking.csv_width import broken_csv
from agent.machines.generate.ranking.hard_coding import hard_coding
from agent.machines.generate.state import GenerateState, has_checks, stated_text
from agent.machines.shared.sampling import Candidate
from agent.machines.shared.scripts.header import with_dependencies

NEEDS = {"network": "the network", "screen": "a full-screen terminal or a window"}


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


class Checker:
    def __init__(self, state: GenerateState, context: Context) -> None:
        self._state, self._context = state, context
        self._checks = all_checks(state, context)
        self.check = cache(self._check)

    def verdict_on(self, candidate: Candidate) -> Verdict:
        source, fault = candidate["source"], candidate.get("fault")
        return Verdict(source, [fault]) if fault else self.check(source)

    def vote_of(self, source: str) -> str:
        """What it does on the invocations. Empty if a second run does something else."""
        again = try_out(self._context.runs, source, self._state["invocations"], repeat=1)
        first, second = ([behaviour(run) for _, run in v.runs] for v in (self.check(source), again))
        return ascii(first) if first == second else ""

    def _check(self, source: str) -> Verdict:
        state, sandbox = self._state, self._context.runs
        # Old checks that it still passes would not show that the change is missing.
        if (start := state.get("start")) and _is_the_same(source, start):
            return Verdict(source, ["it is the script that you gave, unchanged"])
        verdict = run_checks(self._checks, source, sandbox)
        if not verdict.faults:
            tried = try_out(sandbox, source, state["invocations"])
            verdict.faults += tried.faults
            verdict = verdict if has_checks(state) else tried
        if not verdict.faults and (fault := self._further_fault(verdict)):
            verdict.faults.append(fault)
            verdict.passed = verdict.passed if has_checks(state) else 0
        return verdict

    def _further_fault(self, passed: Verdict) -> str | None:
        state, context, source = self._state, self._context, passed.text
        requirements, stated = state["requirements"], stated_text(state)
        # A password such as "admin" or "test" may be in any script by chance.
        if any(s not in stated and not s.isalpha() for s in context.masks.found_in(source)):
            return "it holds a secret of your data"
        given, data = (
            [*state["examples"], *state["invocations"]],
            data_of(state, context.resources.data),
        )
        return (
            hard_coding(source, given, state["test"], requirements, context)
            or broken_csv(source, passed.runs, requirements, context)
            or lost_file(source, passed.runs, context)
            or quoted_value(source, data, stated, passed.runs, context.runs)
        )


def try_out(
    sandbox: Sandbox, source: str, invocations: list[Invocation], repeat: int = 0
) -> Verdict:
    """A run may print anything or nothing, and refuse some inputs. It may not crash."""
    verdict = Verdict(source)
    for invocation in invocations:
        execution = run_invocation(sandbox, source, invocation, repeat=repeat)
        fault, refused = crash(execution), execution.refused
        if refused and not fault:  # it may have caught the refusal, and printed "offline"
            fault = f"ran without {NEEDS[refused]}, which shows nothing"
        verdict.add(Verdict.of(fault and f"`{command_line(invocation)}` {fault}", refused))
        verdict.runs.append((invocation, execution))
        if execution.stopped:
            return verdict  # each further run would wait as long
    if verdict.runs and all(execution.exit_code for _, execution in verdict.runs):
        invocation, execution = verdict.runs[0]
        verdict.faults = verdict.faults or [f"`{command_line(invocation)}` {failure(execution)}"]
        verdict.passed = 0
    return verdict


def _is_the_same(source: str, start: str) -> bool:
    def comments(text: str) -> set[str]:
        return set(re.findall(r"#[^!\n]*", with_dependencies(text, ())))

    with suppress(SyntaxError):
        is_same_code = ast.dump(parse(source)) == ast.dump(parse(start))
        return is_same_code and comments(source) <= comments(start)
    return source.split() == start.split()
