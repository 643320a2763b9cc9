"""The scripts that are one edit from a near miss. Only examples can tell which is right."""

import ast
import difflib
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from agent.checks.examples import Examples
from agent.core.checks import Example
from agent.core.context import Context
from agent.core.source import parse
from agent.core.text import one_line
from agent.machines.shared.sampling import Candidate
from agent.machines.shared.source_edits import replace_nodes

_MAX_EDITS = 30  # of each script; one takes about a twentieth of a second to run
_LEAST_LIKENESS = 0.6
_COMPARISONS = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}
_OTHER_METHODS = {"glob": "rglob", "rglob": "glob", "match": "search", "split": "rsplit"}


def passing_edits(
    candidates: Sequence[Candidate], examples: Sequence[Example], context: Context
) -> list[Candidate]:
    """One at most for each candidate."""
    found = []
    for candidate in {
        each["source"]: each for each in candidates if not each.get("fault")
    }.values():
        source = candidate["source"]
        missed = _missed(source, examples, context)
        edits = _edits(parse(source), _formats(examples)) if missed else ()
        for node, text in islice(edits, _MAX_EDITS):
            edited = replace_nodes(source, {node: text})
            checks = (Examples(some) for some in (missed[:1], examples))
            if not any(each.run(edited, context.runs).faults for each in checks):
                change = f"{one_line(ast.unparse(node), 60)} became {one_line(text, 60)}"
                mended = [
                    *candidate.get("mended", []),
                    f"made one edit to fit the examples: {change}",
                ]
                found.append(Candidate(source=edited, mended=mended))
                break
    return found


def _missed(source: str, examples: Sequence[Example], context: Context) -> list[Example]:
    """The examples that it fails, if it ends cleanly on each and prints nearly the right text."""
    missed = []
    for example in examples[:8]:
        verdict = Examples([example]).run(source, context.runs)
        [(_, execution)] = verdict.runs
        texts = execution.stdout[:1000], (example["stdout"] or execution.stdout)[:1000]
        is_near = difflib.SequenceMatcher(None, *texts, autojunk=False).ratio() >= _LEAST_LIKENESS
        if execution.exit_code != example["exit_code"] or not is_near:
            return []
        missed += [example] if verdict.faults else []
    return missed


def _formats(examples: Sequence[Example]) -> list[str]:
    """The format specifiers that the expected numbers could have come from."""
    text = " ".join(f"{each['stdout']} {each.get('files_after')}" for each in examples)
    decimals = (f".{len(digits)}f" for digits in re.findall(r"\d\.(\d{1,6})\b", text))
    padded = (f"0{len(digits)}d" for digits in re.findall(r"(?<![\d.])0\d{1,5}(?!\d)", text))
    return [*islice(dict.fromkeys([*decimals, *padded]), 3), "", ".0f"]


def _edits(tree: ast.Module, formats: list[str]) -> Iterator[tuple[ast.expr, str]]:
    """The likeliest kinds first. Inside an f-string, nodes have no sure place in the source."""
    strings = [node for node in ast.walk(tree) if isinstance(node, ast.JoinedStr)]
    inside = {id(n) for each in strings for value in each.values for n in ast.walk(value)}
    nodes = [n for n in ast.walk(tree) if isinstance(n, ast.expr) and id(n) not in inside]
    for kind in (_reformatted, _reordered, _shifted):
        for node in nodes:
            yield from ((node, text) for text in kind(node, formats) if text != ast.unparse(node))


def _copy(node: ast.expr) -> ast.expr:
    return ast.parse(f"({ast.unparse(node)})", mode="eval").body


def _reformatted(node: ast.expr, formats: list[str]) -> Iterator[str]:
    for place, value in enumerate(node.values if isinstance(node, ast.JoinedStr) else ()):
        for form in formats if isinstance(value, ast.FormattedValue) else ():
            copy = _copy(node)
            specifier = ast.JoinedStr([ast.Constant(form)]) if form else None
            vars(vars(copy)["values"][place])["format_spec"] = specifier
            yield ast.unparse(copy)
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "print" and not node.keywords:
        for place, value in enumerate(node.args):
            for form in filter(None, formats if not isinstance(value, ast.JoinedStr) else ()):
                arguments = [*map(ast.unparse, node.args)]
                arguments[place] = f'format({arguments[place]}, "{form}")'
                yield f"print({', '.join(arguments)})"


def _reordered(node: ast.expr, _: list[str]) -> Iterator[str]:
    if isinstance(node, ast.Call) and re.fullmatch(r"sorted|.*\.sort", ast.unparse(node.func)):
        kept = [ast.unparse(each) for each in (*node.args, *node.keywords)]
        others = [each for each in kept if not each.startswith("reverse=")]
        arguments = others if others != kept else [*kept, "reverse=True"]
        yield f"{ast.unparse(node.func)}({', '.join(arguments)})"
    if isinstance(node, ast.Lambda):
        keys = node.body.elts if isinstance(node.body, ast.Tuple) else [node.body]
        for place, key in enumerate(keys):
            texts = [*map(ast.unparse, keys)]
            texts[place] = texts[place][1:] if isinstance(key, ast.UnaryOp) else f"-{texts[place]}"
            body = f"({', '.join(texts)})" if len(keys) > 1 else texts[0]
            yield f"lambda {ast.unparse(node.args)}: {body}"


def _shifted(node: ast.expr, _: list[str]) -> Iterator[str]:
    if isinstance(node, ast.Compare) and (other := _COMPARISONS.get(type(node.ops[0]))):
        yield ast.unparse(ast.Compare(node.left, [other(), *node.ops[1:]], node.comparators))
    if isinstance(node, ast.Attribute) and node.attr in _OTHER_METHODS:
        yield ast.unparse(ast.Attribute(node.value, _OTHER_METHODS[node.attr]))
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "enumerate" and node.args:
        is_plain = len(node.args) + len(node.keywords) == 1
        yield f"enumerate({ast.unparse(node.args[0])}{', 1' if is_plain else ''})"
