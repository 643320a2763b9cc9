"""Finds out whether a script only looks its examples up, by running it with a constant altered."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from agent.checks.running import behaviour, crash, run_invocation
from agent.core.checks import Invocation
from agent.core.protocols import Execution, Sandbox
from agent.core.source import parse
from agent.machines.generate.probes.on_values import PROBE_SECONDS
from agent.machines.shared.source_edits import replace_nodes

_MAX_CONSTANTS = 24
_BASE_CASES = {"0", "1", "2"}


class Case(NamedTuple):
    run: Invocation
    parts: Sequence[Any]  # such as its arguments and its stdin; a script may know it by any one


@dataclass(frozen=True)
class Lookup:
    source: str
    sandbox: Sandbox
    given: Sequence[Case]
    probes: Sequence[Case]
    holding: Callable[[Any], Iterable[Invocation]]  # inputs like the given, with this value

    def is_all_it_does(self, requirements: str) -> bool:
        """A real table has further keys, and a value that the request states belongs in one."""
        constants = dict(_compared_constants(parse(self.source)))
        inputs = {word for case in self.given for word in words_in(case.parts)}
        if not any(_is_known(case, words_in(constants.values())) for case in self.given):
            return False
        ours = {node: value for node, value in constants.items() if words_in(value) <= inputs}
        keys = words_in(value for node, value in ours.items() if self._is_a_key(node, ours))
        blind = self._altered(node for node, value in ours.items() if words_in(value) <= keys)
        known = [c for c in self.given if _is_known(c, keys) and self._differs(blind, c.run)]
        if not known or all(_is_stated(key, requirements) for key in keys):
            return False
        outputs = {behaviour(self._run(case.run)) for case in known}
        rest = [self._run(case.run) for case in self.given if case not in known]
        elsewhere = [self._run(case.run) for case in self.probes if not _is_known(case, keys)]
        computes = len({behaviour(each) for each in elsewhere if not each.exit_code}) > 1
        if keys == {"0"} or (computes and (rest or keys <= _BASE_CASES)):
            return False  # special cases beside a rule
        if keys == {"1"} and not any(_is_a_number(printed) for printed, _ in outputs):
            return False  # a singular
        are_numbers = all(map(_is_a_number, keys))
        if len(keys) > 1 and not are_numbers:
            # A class of names, such as the days of a weekend; or a list with a stated default.
            defaults = [each.exit_code or _is_stated(each.stdout, requirements) for each in rest]
            if len(outputs) == 1 < len(known) or (defaults and all(defaults)):
                return False
        others = [each for each in constants.items() if each[0] not in ours][:_MAX_CONSTANTS]
        # A table that crashes on all else has to be a whole one: a few names, or more numbers.
        needed = 1 if not all(map(crash, elsewhere)) else 3 if are_numbers else 2
        return sum(self._is_a_further_key(*each) for each in others) < needed

    def _is_a_key(self, node: ast.expr, constants: dict[ast.expr, Any]) -> bool:
        """A constant of a rule matters to other inputs too."""
        altered, words = self._altered([node]), words_in(constants.values())
        outputs = {behaviour(self._run(case.run)) for case in self.given}
        return any(self._differs(altered, case.run) for case in self.given) and all(
            _is_known(case, words) and behaviour(self._run(case.run)) in outputs
            for case in self.probes
            if self._differs(altered, case.run)
        )

    def _is_a_further_key(self, node: ast.expr, value: Any) -> bool:
        altered = self._altered([node])
        others = (case.run for case in self.given if not words_in(value) & words_in(case.parts))
        return (
            str(value) not in ("0", "1")
            and not any(self._differs(altered, run) for run in others)
            and any(self._differs(altered, run) for run in self.holding(value))
        )

    def _altered(self, nodes: Iterable[ast.expr]) -> str:
        values = {node: ast.literal_eval(node) for node in nodes}
        texts = {n: repr(v + ("~" if isinstance(v, str) else 987_654)) for n, v in values.items()}
        return replace_nodes(self.source, texts)

    def _run(self, run: Invocation, source: str | None = None) -> Execution:
        return run_invocation(self.sandbox, source or self.source, run, PROBE_SECONDS)

    def _differs(self, altered: str, run: Invocation) -> bool:
        return behaviour(self._run(run)) != behaviour(self._run(run, altered))


def words_in(value: Any) -> set[str]:
    if isinstance(value, dict):
        return words_in(value.items())
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return {word for each in value for word in words_in(each)}
    return {re.sub(r"^(-?\d+)\.0+$", r"\1", word) for word in str(value).lower().split()}


def _is_a_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-\d.]+", text))


def _is_known(case: Case, keys: set[str]) -> bool:
    return any(words and words <= keys for words in map(words_in, case.parts))


def _is_stated(text: str, requirements: str) -> bool:
    pattern = rf"(?<!\w){re.escape(text.strip())}(?!\w)"
    return bool(text.strip() and re.search(pattern, requirements, re.IGNORECASE | re.ASCII))


def _compared_constants(tree: ast.Module) -> Iterator[tuple[ast.expr, Any]]:
    """Those that could single an input out. Inside an f-string, nodes have no sure place."""
    skipped = {n for s in ast.walk(tree) if isinstance(s, ast.JoinedStr) for n in ast.walk(s)}
    for node in (each for each in ast.walk(tree) if each not in skipped):
        parts: Sequence[ast.expr | None] = ()
        if isinstance(node, ast.Dict):
            parts = node.keys
        elif isinstance(node, ast.List | ast.Tuple | ast.Set):
            parts = node.elts
        elif isinstance(node, ast.MatchValue):
            parts = [node.value]
        # `n % 7 == 3` and `len(word) == 3` hold for inputs that no probe may come to.
        elif isinstance(node, ast.Compare) and not re.search(
            r"__name__|%|len\(", ast.unparse(node)
        ):
            parts = [node.left, *node.comparators]
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("swith"):
            parts = node.args
        for part in filter(None, parts):
            with suppress(ValueError, TypeError):
                if type(value := ast.literal_eval(part)) in (int, float, str) and words_in(value):
                    yield part, value
