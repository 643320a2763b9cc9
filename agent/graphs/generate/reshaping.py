"""Changes to a script that came close. They alter its meaning, so only checks vouch for them."""

import ast
import re
from collections.abc import Iterator

from agent.graphs.generate.asserts import asserted_cases
from agent.graphs.generate.finishing import with_tidy_imports
from agent.graphs.generate.state import Example
from agent.graphs.generate.trials import Trial
from agent.graphs.replies import parse
from agent.graphs.source_edits import calls_of, replace_nodes, without_lines

_WORD = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"-?\d+(?:\.(\d+))?")


def reshaped(trial: Trial, examples: list[Example], test: str | None) -> Iterator[str]:
    source = trial.source
    tree = parse(source)
    changes = [*_of_input(source, tree, examples), *_of_returns(source, tree, test)]
    for example, (_, execution) in zip(examples, trial.runs, strict=False):
        printed, expected = execution.stdout.rstrip(), (example["stdout"] or "").rstrip()
        if expected and printed != expected and _holds(printed, expected):
            changes += _of_output(source, tree, expected)
            break
    return (each for each in dict.fromkeys(changes) if each != source)


def _of_input(source: str, tree: ast.Module, examples: list[Example]) -> Iterator[str]:
    prompts = [call.args[0] for call in calls_of("input", tree) if len(call.args) == 1]
    yield replace_nodes(source, dict.fromkeys(prompts, ""))
    if examples and examples[0]["stdin"] and not examples[0]["files"]:
        # It opens a file where the text is on stdin, which is descriptor 0.
        names = [call.args[0] for call in calls_of("open", tree) if call.args]
        if names:
            yield with_tidy_imports(replace_nodes(source, {names[0]: "0"}))


def _of_returns(source: str, tree: ast.Module, test: str | None) -> Iterator[str]:
    # The model's own expected values are often wrong.
    yield without_lines(source, [node for node in tree.body if isinstance(node, ast.Assert)])
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    kinds = {type(expected) for _, expected in asserted_cases(test)} if test else set()
    if functions and len(kinds) == 1 and (kind := kinds.pop()) in (tuple, list, set, dict):
        returned = [
            n.value for n in ast.walk(functions[-1]) if isinstance(n, ast.Return) and n.value
        ]
        yield replace_nodes(source, {n: f"{kind.__name__}({ast.unparse(n)})" for n in returned})


def _holds(printed: str, expected: str) -> bool:
    """Whether the expected output is there, in another form."""
    if number := _NUMBER.fullmatch(expected):
        places = len(number[1] or "")
        found = (float(each[0]) for each in _NUMBER.finditer(printed[:200]))
        return any(round(each, places) == float(expected) for each in found)
    return "".join(_WORD.findall(expected.lower())) in "".join(_WORD.findall(printed.lower()))


def _of_output(source: str, tree: ast.Module, expected: str) -> Iterator[str]:
    prints = [call for call in calls_of("print", tree) if call.args and not call.keywords]
    if not prints:
        return
    call = max(prints, key=lambda each: each.lineno)
    last = call.args[-1]
    value = last.value if isinstance(last, ast.Starred) else last
    forms = []
    if isinstance(value, ast.JoinedStr):
        fields = [part for part in value.values if isinstance(part, ast.FormattedValue)]
        plain = [
            ast.FormattedValue(part.value, -1, None)
            if isinstance(part, ast.FormattedValue)
            else part
            for part in value.values
        ]
        forms.append(ast.unparse(ast.JoinedStr(plain)))  # without padding
        if fields:
            forms.append(ast.unparse(ast.JoinedStr([fields[-1]])))  # without a label
            value = fields[-1].value if _NUMBER.fullmatch(expected) else value
    bare = ast.unparse(value)
    operand = ast.unparse(ast.Attribute(value, "x")).removesuffix(".x")  # in brackets if need be
    forms.append(bare)
    if number := _NUMBER.fullmatch(expected):
        # A whole number is never rounded to: 8.0 becomes 8, and 8.5 stays.
        spec = f".{len(number[1])}f" if number[1] else ".15g"
        forms.append(f'format({bare}, "{spec}")')
    else:
        forms += [f"{operand}.lower()", f"{operand}.upper()", f"{operand}.strip()"]
        forms += [f"*{operand}", f'*{operand}, sep="\\n"', f'*{operand}, sep=","']
    yield from (replace_nodes(source, {call: f"print({form})"}) for form in forms)
