"""A script's PEP 723 header, from which `uv run` installs packages."""

import ast
import json
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from agent.core.source import parse

# The pattern in the specification.
_BLOCK = re.compile(r"(?m)^# /// script[ \t]*\n(?:^#(?: .*)?\n)*?^# ///[ \t]*$\n*")
_EMPTY = "# /// script\n# ///"


def with_dependencies(source: str, requirements: Sequence[str], users_script: str = "") -> str:
    """The model's own header goes, since it may name a made-up package. The user's stays."""
    while found := _header(source):
        source = source[: found.start()] + source[found.end() :]
    kept = _header(users_script)
    if not (kept or requirements):
        return source
    header = _with_requirements(kept[0].rstrip() if kept else _EMPTY, requirements)
    shebang = source[: source.find("\n") + 1] if source.startswith("#!") else ""
    return f"{shebang}{header}\n\n{source.removeprefix(shebang)}"


def _header(source: str) -> re.Match[str] | None:
    """One inside a string is the script's data."""
    strings: list[ast.expr] = []
    if "# /// script" in source:
        with suppress(SyntaxError):
            nodes = ast.walk(parse(source))
            strings = [node for node in nodes if isinstance(node, ast.Constant | ast.JoinedStr)]
    for found in _BLOCK.finditer(source):
        line = source.count("\n", 0, found.start()) + 1
        if not any(node.lineno < line <= (node.end_lineno or 0) for node in strings):
            return found
    return None


def unmet_dependencies(source: str, requirements: Sequence[str]) -> list[str]:
    """Those of its header that apply on this computer, and are not among `requirements`."""
    with suppress(ValueError, TypeError):
        if header := _header(source.replace("\r\n", "\n")):
            given = set(map(_name_of, requirements))
            listed = map(Requirement, _dependencies(header[0].rstrip()) or ())
            needed = (each.name for each in listed if not each.marker or each.marker.evaluate())
            return [name for name in needed if canonicalize_name(name) not in given]
    return []


def _name_of(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def _dependencies(header: str) -> list[str] | None:
    lines = header.split("\n")[1:-1]
    return tomllib.loads("\n".join(line[2:] for line in lines)).get("dependencies")


def _with_requirements(header: str, requirements: Sequence[str]) -> str:
    first, *lines, last = header.split("\n")
    try:
        listed = _dependencies(header)
        names = set(map(_name_of, listed or ()))
    except (ValueError, TypeError):
        return header  # it is the user's to mend
    if not (new := [each for each in requirements if _name_of(each) not in names]):
        return header
    if listed is None:
        return "\n".join([first, f"# dependencies = {json.dumps(new)}", *lines, last])
    added = json.dumps(new)[1:-1] + (", " if listed else "")
    return re.sub(r"(?m)^# +dependencies *= *\[", lambda found: found[0] + added, header, count=1)
