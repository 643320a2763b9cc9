"""The rules that a request states, each with a small input, for what the examples leave out.

The model also says what each input should give. That may be wrong, so it rejects no script. Where
a script gives the same, two routes agree, and the script has shown that it follows the rule.
"""

import json
import posixpath
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from agent.checks.running import NO_EFFECTS, behaviour, command_line, input_of, run_invocation
from agent.core.checks import Example, Invocation, check_file_names
from agent.core.context import Context
from agent.core.events import note
from agent.core.protocols import Execution, Request
from agent.core.replies import json_text
from agent.core.structured_output import before_the_request, closed_object
from agent.core.text import clip, one_line
from agent.machines.generate.probes.on_values import PROBE_SECONDS
from agent.machines.generate.state import GenerateState, Question, Rule

_MAX_RULES = 3
_MAX_SHOWN = 3  # files, and lines of each text. A small model copies all that it is shown
_LEAD = 2  # scripts, by which one output must be ahead where nothing else settles a rule
_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT, "maxItems": 8}
_FILES = {"type": "object", "additionalProperties": _TEXT}


def list_rules(state: GenerateState, context: Context) -> list[Rule]:
    """None for a model whose single script the judge reads, or where inputs cannot be made up."""
    examples = [each for each in state["examples"] if not each["exit_code"]]
    if not examples or context.samples == 1 or context.resources.data or context.resources.network:
        return []
    example = min(examples, key=lambda each: len(str(each)))
    shown = _as_a_test(example)
    forms = {"args": _TEXTS, "files": _FILES, "files_after": _FILES, "files_left": _TEXTS}
    test = closed_object({"rule": _TEXT, **{key: forms.get(key, _TEXT) for key in shown}})
    tests = {"type": "array", "items": test, "minItems": 2, "maxItems": _MAX_RULES}
    messages = context.prompts.render(
        "generate/evaluator_rules", requirements=state["requirements"], example=shown
    )
    request = Request(
        messages,
        schema=closed_object({"tests": tests}),
        max_tokens=300,
        constant=before_the_request(messages),
    )
    rules = []
    for each in _tests_in(context.model.complete(request)[0].text):
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            rule = _rule(each, example)
            if rule["invocation"] not in map(input_of, examples):
                rules.append(rule)
    for rule in rules[:_MAX_RULES]:
        context.emit(note(f"rule: {rule['text']}"))
    return rules[:_MAX_RULES]


def _tests_in(reply: str) -> list[Any]:
    """Those that are whole, even if the reply was cut off."""
    text, tests = json_text(reply).partition("[")[2], []
    with suppress(ValueError, RecursionError):
        while True:
            test, end = json.JSONDecoder().raw_decode(text := text.lstrip(", \n\t"))
            tests.append(test)
            text = text[end:]
    return tests


def _as_a_test(example: Example) -> dict[str, Any]:
    given: Any = example
    test = {key: given[key] for key in ("args", "stdin", "files", "stdout") if given[key]}
    after = example.get("files_after", {})
    if any(isinstance(t, str) and t not in example["files"].values() for t in after.values()):
        test["files_after"] = {name: text for name, text in after.items() if isinstance(text, str)}
    elif after:  # files only come and go, so their names say all
        names = example["files"] | after
        test["files_left"] = [name for name in names if names[name] is not False]
        shown = [*example["files"]][:_MAX_SHOWN]
        test["files"] = {name: example["files"][name][:20] for name in shown}
    return {key: value if key == "args" else _start_of(value) for key, value in test.items()}


def _start_of(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _start_of(value[name]) for name in [*value][:_MAX_SHOWN]}
    if isinstance(value, list):
        return value[:_MAX_SHOWN]
    return "".join(value.splitlines(keepends=True)[:_MAX_SHOWN])[:300]


def _rule(test: dict[str, Any], example: Example) -> Rule:
    files = {posixpath.normpath(name): str(text) for name, text in test.get("files", {}).items()}
    check_file_names([*files, *test.get("files_after", ())])
    args = [str(each).replace("\0", "") for each in test.get("args", ())]
    invocation = Invocation(args=args, stdin=str(test.get("stdin", "")), files=files)
    json.dumps(invocation, ensure_ascii=False).encode()  # raises at half of a surrogate pair
    if example.get("env"):
        invocation["env"] = example["env"]
    expected = {key: test[key] for key in test if key not in ("rule", *invocation)}
    return Rule(text=one_line(test["rule"], 200), invocation=invocation, expected=expected)


def _is_expected(rule: Rule, execution: Execution) -> bool:
    expected = rule["expected"]
    files = {**rule["invocation"]["files"], **execution.changed_files}
    left = {name: text for name, text in files.items() if text is not None}
    after = expected.get("files_after", {})
    return (
        execution.stdout.split() == str(expected.get("stdout", execution.stdout)).split()
        and {*left} == {*expected.get("files_left", left)}
        and all(left.get(name, "").split() == str(after[name]).split() for name in after)
    )


@dataclass
class Findings:
    """What the rules' inputs show about the scripts that pass the user's checks."""

    kept: list[str]  # those that are on the right side of every rule that could be settled
    unshown: list[Rule] = field(default_factory=list)  # no script gave what the model expects
    dispute: str | None = None  # about the first rule that could not be settled
    question: Question | None = None


def weigh(rules: Sequence[Rule], scripts: list[str], context: Context) -> Findings:
    """A repeated script has a vote each time."""
    findings = Findings(scripts)
    for rule in rules:
        invocation = rule["invocation"]
        runs = {s: run_invocation(context.runs, s, invocation, PROBE_SECONDS) for s in scripts}
        outcomes = {s: behaviour(run) for s, run in runs.items() if not run.exit_code}
        votes = Counter(outcomes[each] for each in scripts if each in outcomes)
        shown = {outcomes[each] for each in outcomes if _is_expected(rule, runs[each])}
        if not shown:
            findings.unshown.append(rule)
            # A made-up input that a third of the scripts refuse is likely invalid.
            if len(votes) < 2 or 3 * votes.total() <= 2 * len(scripts):
                continue
        votes.update(dict.fromkeys(shown, _LEAD))
        (best, most), (_, rival), *_ = [*votes.most_common(2), (None, 0)]
        kept = [each for each in findings.kept if outcomes.get(each) == best]
        if kept and most - rival >= _LEAD:
            findings.kept = kept
        elif not findings.dispute:
            findings.dispute = _dispute(rule, [*votes])
            if all(effects == NO_EFFECTS for _, effects in votes) and len(votes) > 1:
                outputs = [printed for printed, _ in votes]
                command = command_line(invocation)
                findings.question = Question(
                    invocation=invocation, command=command, outputs=outputs
                )
            if shown:
                findings.unshown.append(rule)
    return findings


def _dispute(rule: Rule, outcomes: list[tuple[str, str]]) -> str:
    printed = [*dict.fromkeys(repr(clip(text, 80)) for text, _ in outcomes)]
    how = f"printed {' or '.join(printed)}" if len(printed) > 1 else "had different effects"
    return (
        f"scripts that pass your examples disagree on the rule {rule['text']!r}: "
        f"`{command_line(rule['invocation'])}` {how}; add an example with that input"
    )
