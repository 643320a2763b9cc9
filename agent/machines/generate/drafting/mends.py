"""Makes a script that reads data fit to hand over. It is checked afterwards, as it then stands."""

import ast
import re

from agent.checks.examples import expected_texts
from agent.core.source import parse
from agent.machines.generate.drafting.usage_check import with_usage_check
from agent.machines.generate.probes.data import Data
from agent.machines.shared.autofix import Fixes, bound_name, names_read
from agent.machines.shared.source_edits import (
    after_imports,
    if_it_parses,
    replace_nodes,
    with_keyword,
    without_lines,
)


def mends_for_data(opening: str, data: Data, usage: bool = True) -> Fixes:
    """`opening` is what code wrote of the script, or offered for it."""
    return {
        "removed unused reading": lambda source: _without_unused_offers(source, opening),
        "set UTF-8": lambda source: _with_encodings(source, data),
        "ended CSV lines with LF": lambda source: _with_plain_line_ends(source, data),
        "added a usage message": lambda source: with_usage_check(source, data) if usage else source,
        "tidied the imports": with_tidy_imports,
    }


def _without_unused_offers(source: str, opening: str) -> str:
    """The opening reads the data in several ways, and a script seldom wants them all."""
    offered = {ast.dump(node) for node in parse(opening).body}
    body = parse(source).body
    unused: list[ast.stmt] = []
    kept: list[ast.stmt] = []
    for node in reversed(body):
        is_offer = ast.dump(node) in offered and isinstance(node, ast.Assign | ast.With | ast.For)
        later = {name for other in kept for name in _names_taken(other)}
        (unused if is_offer and later.isdisjoint(_names_set(node)) else kept).append(node)
    trimmed = without_lines(source, unused)
    # A blank line sets what is left of the opening apart from the rest.
    ours = [node for node in parse(trimmed).body if ast.dump(node) in offered]
    end, lines = (ours[-1].end_lineno or 0) if ours else 0, trimmed.split("\n")
    if end and lines[end].strip():
        lines.insert(end, "")
    return if_it_parses("\n".join(lines), trimmed)


def _names_taken(node: ast.stmt) -> set[str]:
    """Those that it reads, apart from its own loop variables and open files."""
    own = [
        each.target if isinstance(each, ast.For | ast.comprehension) else each.optional_vars
        for each in ast.walk(node)
        if isinstance(each, ast.For | ast.comprehension | ast.withitem)
    ]
    return names_read(node) - {name.id for name in own if isinstance(name, ast.Name)}


def _names_set(node: ast.stmt) -> set[str]:
    targets = (t for each in ast.walk(node) if isinstance(each, ast.Assign) for t in each.targets)
    return {each.id for t in targets for each in ast.walk(t) if isinstance(each, ast.Name)}


def _with_encodings(source: str, data: Data) -> str:
    """Text is read as UTF-8 with or without a byte-order mark, and written without one."""
    if re.search(r"feff|BOM", source, re.IGNORECASE):  # the script is about the mark
        return source
    source = with_keyword(source, "encoding", _encoding_for)
    stated = [
        word.value
        for call in ast.walk(parse(source))
        if isinstance(call, ast.Call) and _encoding_for(call) == '"utf-8-sig"'
        for word in call.keywords
        if word.arg == "encoding" and re.fullmatch("(?i)'utf-?8'", ast.unparse(word.value))
    ]
    source = replace_nodes(source, dict.fromkeys(stated, '"utf-8-sig"'))
    reads_stdin = any(each.kind == "stdin" for each in data.inputs) and "sys.stdin" in source
    if reads_stdin and not re.search(r"stdin\.(buffer|reconfigure)", source):
        source = after_imports(source, 'sys.stdin.reconfigure(encoding="utf-8-sig")')
    return source


def _encoding_for(call: ast.Call) -> str | None:
    name = call.func.attr if isinstance(call.func, ast.Attribute) else ""
    if (name, len(call.args)) in (("read_text", 0), ("write_text", 1)):
        return '"utf-8-sig"' if name == "read_text" else '"utf-8"'
    if ast.unparse(call.func) != "open" or not 0 < len(call.args) <= 2:
        return None
    modes = [*call.args[1:], *(word.value for word in call.keywords if word.arg == "mode")]
    mode = ast.unparse(modes[0]) if modes else "'r'"
    if not re.fullmatch("'[rwaxt+]+'", mode):  # binary, or not known here
        return None
    return '"utf-8-sig"' if mode in ("'r'", "'rt'") else '"utf-8"'


def _with_plain_line_ends(source: str, data: Data) -> str:
    """The csv module ends lines with CRLF, which is wanted only where an example shows it."""
    if any("\r" in text for run in data.runs for text in expected_texts(run).values()):
        return source

    def line_end(call: ast.Call) -> str | None:
        return '"\\n"' if ast.unparse(call.func) in ("csv.writer", "csv.DictWriter") else None

    return with_keyword(source, "lineterminator", line_end)


def with_tidy_imports(source: str) -> str:
    """At the top, sorted, and only those that are used."""
    tree = parse(source)
    imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    starts = [node.lineno for node in tree.body]
    if not imports or len(set(starts)) < len(starts) or "sys.path" in source:
        return source  # their order or their lines matter
    read, lines = names_read(tree) | {"*"}, set()
    for node in imports:
        if getattr(node, "module", None) == "__future__":
            return source
        used = [alias for alias in node.names if bound_name(alias) in read]
        if isinstance(node, ast.Import):
            lines |= {ast.unparse(ast.Import([alias])) for alias in used}
        elif used:
            lines.add(ast.unparse(ast.ImportFrom(node.module, used, node.level)))
    # `import datetime` and `from datetime import datetime` bind one name, and the last wins.
    if len({line.split()[-1] for line in lines}) < len(lines):
        return source
    block = sorted(lines, key=lambda line: (line.startswith("from"), line))
    return after_imports(without_lines(source, imports), "\n".join(block))
