"""Keeps the user's data out of a delivered script, which may go where the data may not."""

import ast
import io
import re
import tokenize
from collections import Counter
from collections.abc import Iterator, Sequence

from agent.checks.examples import expected_texts
from agent.checks.running import behaviour, run_invocation
from agent.core.checks import Invocation, ScriptRun
from agent.core.protocols import Sandbox
from agent.core.source import parse
from agent.core.text import words_of
from agent.machines.generate.probes.data import Data
from agent.machines.shared.autofix import names_read
from agent.machines.shared.source_edits import if_it_parses, replace_nodes

_COMPARED = 20_000  # characters of each text; a model sees no more than that
_HELP = ("help", "description", "epilog", "usage")


def without_quotations(source: str, data: Data, stated: str, opening: str = "") -> str:
    """Drops the comments, docstrings, help texts and unused constants that have a word of the data.

    `stated` is what the user wrote for the script. `opening` is what code wrote of it.
    """
    tree = parse(source)
    inert = [*_inert(tree)]
    inside = {node for each in inert for node in ast.walk(each)}
    code = [_word_of(node) for node in ast.walk(tree) if node not in inside]
    private = _words(" ".join(_texts(data))) - _words(" ".join([stated, *code]))

    def quotes(node: ast.AST) -> bool:
        return any(_words(_word_of(each)) & private for each in ast.walk(node))

    helps = {each: '""' for each in inert if isinstance(each, ast.expr) and quotes(each)}
    source = replace_nodes(source, helps)
    statements = [n for n in _inert(parse(source)) if isinstance(n, ast.stmt) and quotes(n)]
    for node in sorted(statements, key=lambda n: (n.lineno, n.col_offset), reverse=True):
        source = replace_nodes(source, {node: "pass"})
        lines = source.split("\n")
        if lines.pop(node.lineno - 1).strip() == "pass":  # it stays if a block needs it
            source = if_it_parses("\n".join(lines).lstrip("\n"), source)
    return _without_comments(source, private, set(opening.split("\n")))


def quoted_value(
    source: str, data: Data, stated: str, runs: Sequence[ScriptRun], sandbox: Sandbox
) -> str | None:
    """A row or a cell in a string, if the script does just the same without it."""
    texts = [text[:_COMPARED] for run in data.runs for text in _inputs(run)]
    pieces = Counter(
        piece.strip()
        for text in dict.fromkeys(texts)
        for line in text.splitlines()[1:]
        for piece in {line, *re.split(r'[,;\t|"]', line)}
    )
    # What recurs is a label or a format, and a single word may be anybody's.
    known = words_of(stated)
    values = [v for v, n in pieces.items() if n == 1 and len(words_of(v) - known) > 1 < len(v) - 5]
    tree = parse(source)
    for node in (each for each in ast.walk(tree) if isinstance(each, ast.Constant)):
        text = node.value
        if isinstance(text, str) and (value := next((v for v in values if v in text), None)):
            node.value = text.replace(value, "~")
            altered, node.value = ast.unparse(tree), text
            again = (run_invocation(sandbox, altered, given) for given, _ in runs)
            if [*map(behaviour, again)] == [behaviour(done) for _, done in runs]:
                return "it holds a row or a value of your data, which it does not need"
    return None


def _inert(tree: ast.Module) -> Iterator[ast.stmt | ast.expr]:
    """The text that does not affect what a script does."""
    read = names_read(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            yield node
        elif isinstance(node, ast.keyword) and node.arg in _HELP and _is_literal(node.value):
            yield node.value
    for node in tree.body:
        targets = node.targets if isinstance(node, ast.Assign) and _is_literal(node.value) else []
        if targets and all(isinstance(each, ast.Name) and each.id not in read for each in targets):
            yield node


def _is_literal(node: ast.expr) -> bool:
    return not any(isinstance(each, ast.Name) for each in ast.walk(node))


def _word_of(node: ast.AST) -> str:
    if isinstance(node, ast.Constant):
        return str(node.value)
    return " ".join(
        str(getattr(node, field, None) or "") for field in ("id", "attr", "name", "arg")
    )


def _words(text: str) -> set[str]:
    """A comment may spell a line break or a letter as an escape."""
    spelled = re.sub(r"\\u([0-9a-fA-F]{4})", lambda found: chr(int(found[1], 16)), text)
    return words_of(text) | words_of(re.sub(r"\\[nrt]", " ", spelled))


def _inputs(run: Invocation) -> list[str]:
    return [run["stdin"], *run["files"].values()]


def _texts(data: Data) -> Iterator[str]:
    for run in data.runs:
        yield from (*run["args"], *run["files"])
        yield from (t[:_COMPARED] for t in (*_inputs(run), *expected_texts(run).values()))


def _without_comments(source: str, private: set[str], ours: set[str]) -> str:
    try:
        tokens = list(tokenize.generate_tokens(io.StringIO(source).readline))
    except (tokenize.TokenError, SyntaxError):
        return source
    lines = source.split("\n")
    for comment in reversed([token for token in tokens if token.type == tokenize.COMMENT]):
        row, column = comment.start
        is_shebang = comment.string.startswith("#!") and row == 1
        if comment.string in ours or (_words(comment.string) & private and not is_shebang):
            if before := lines[row - 1][:column].rstrip():
                lines[row - 1] = before
            else:
                del lines[row - 1]
    return if_it_parses("\n".join(lines), source)
