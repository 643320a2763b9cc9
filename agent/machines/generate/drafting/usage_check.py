"""Gives a script a usage message for wrong arguments, in place of a traceback."""

import ast
import re
from collections.abc import Mapping

from agent.core.source import parse
from agent.machines.generate.probes.data import Data
from agent.machines.shared.source_edits import after_imports

_NAMES = {"file": "FILE", "files": "FILE...", "folder": "FOLDER"}
_OWN_HANDLING = re.compile(r"len\(sys\.argv|argparse|getopt|\bexcept\b(?! \(?(Value|Key)Error)")


def with_usage_check(source: str, data: Data) -> str:
    """A script that looks after its arguments itself is left alone."""
    tree = parse(source)
    uses = [node for node in ast.walk(tree) if _is_argv(node)]
    if not uses or _OWN_HANDLING.search(source):
        return source
    subscripts = [
        node.slice
        for node in ast.walk(tree)
        if isinstance(node, ast.Subscript) and _is_argv(node.value)
    ]
    places = [int(text) for each in subscripts if (text := ast.unparse(each)).isdecimal()]
    counts = {len(run["args"]) for run in data.runs}
    inputs = {each.place: each.kind for each in data.inputs if each.place}
    is_fixed = len(places) == len(uses) and len(counts) == 1 and max(places) <= min(counts)
    count = min(counts) if is_fixed else min(*counts, max([*places, *inputs], default=0))
    if not count:
        return source
    names = _variable_names(tree) | {place: _NAMES[kind] for place, kind in inputs.items()}
    usage = " ".join(names.get(place, "VALUE") for place in range(1, count + 1))
    more = "" if is_fixed or usage.endswith("...") else " ..."
    lines = [
        f"if len(sys.argv) {'!=' if is_fixed else '<'} {count + 1}:",
        f'    sys.exit(f"usage: {{sys.argv[0]}} {usage}{more}")',
    ]
    if not re.search(r"(exists|isfile|isdir)\(sys\.argv|argv\[\d\]\)\.(exists|is_)", source):
        lines += _path_checks(inputs)
    imports = ["import os", "import sys"]  # the caller drops what is unused or repeated
    return after_imports(source, "\n".join([*imports, *lines]))


def _is_argv(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and ast.unparse(node) == "sys.argv"


def _variable_names(tree: ast.Module) -> dict[int, str]:
    """What the script calls each argument."""
    names = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign):
            target, value = node.targets[0], node.value
            pairs = [(target, value)]
            if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
                pairs = list(zip(target.elts, value.elts, strict=False))
            for name, given in pairs:
                found = re.fullmatch(r"(?:\w+\()?sys\.argv\[(\d+)\]\)?", ast.unparse(given))
                if found and isinstance(name, ast.Name):
                    names[int(found[1])] = name.id.upper()
    return names


def _path_checks(inputs: Mapping[int, str]) -> list[str]:
    """Not isfile, which would refuse a pipe."""
    lines = []
    files = [f"sys.argv[{place}]" for place, kind in inputs.items() if kind == "file"]
    rests = [f"sys.argv[{place}:]" for place, kind in inputs.items() if kind == "files"]
    for paths in rests + ([f"({', '.join(files)})"] if len(files) > 1 else []):
        lines += [
            f"for name in {paths}:",
            "    if not os.path.exists(name):",
            '        sys.exit(f"{name}: no such file")',
        ]
    if len(files) == 1:
        lines += [
            f"if not os.path.exists({files[0]}):",
            f'    sys.exit(f"{{{files[0]}}}: no such file")',
        ]
    for folder in (f"sys.argv[{place}]" for place, kind in inputs.items() if kind == "folder"):
        lines += [
            f"if not os.path.isdir({folder}):",
            f'    sys.exit(f"{{{folder}}}: no such folder")',
        ]
    return lines
