"""For a job that only renames files: the model maps one name to another, and code moves them."""

import ast
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from agent.core.checks import Example
from agent.core.source import parse
from agent.core.text import words_of
from agent.data.tables.layout import fit_layout
from agent.machines.shared.source_edits import without_lines

_MAX_SHOWN = 10
_MAIN = """\
import sys
from pathlib import Path

{mapping}


def main(folder, {others}):
    moved = []
    files = sorted(path for path in Path(folder).{walk} if path.is_file())
    # All names first, so that an error leaves the folder as it was.
    targets = [path.parent / (new_name(path.name, {others}) or path.name) for path in files]
    for path, target in zip(files, targets):
        if target == path:
            continue
        if target.exists() and not target.samefile(path):
            print(f"kept {{path}}, since {{target}} exists", file=sys.stderr)
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)
        moved.append((path.relative_to(folder), target.relative_to(folder)))
{report}

if __name__ == "__main__":
    if len(sys.argv) != {count} or not Path(sys.argv[1]).is_dir():
        sys.exit(f"usage: {{sys.argv[0]}} {usage}")
    main(*sys.argv[1:])
"""


@dataclass(frozen=True)
class Renaming:
    cases: list[tuple[list[str], str]]  # the arguments of `new_name`, and what it returns
    is_recursive: bool
    report: str  # code that prints what the examples show

    @property
    def keeps_extensions(self) -> bool:
        return all(
            posixpath.splitext(old)[1] == posixpath.splitext(new)[1]
            for (old, *_), new in self.cases
        )

    def asserts(self) -> list[str]:
        """Some files that move, and some that stay."""
        lines = [
            [
                f"new_name({', '.join(map(repr, a))}) == {new!r}"
                for a, new in self.cases
                if (a[0] == new) == stays
            ]
            for stays in (False, True)
        ]
        return [line for some in lines for line in [*dict.fromkeys(some)][: _MAX_SHOWN // 2]]

    def script(self, mapping: str) -> str:
        """Only the mapping's definitions are kept: it may go on to try itself out."""
        kept = ast.Import | ast.ImportFrom | ast.FunctionDef | ast.Assign
        body = parse(mapping).body
        others = [f"argument_{n}" for n in range(1, len(self.cases[0][0]))]
        source = _MAIN.format(
            mapping=without_lines(mapping, [n for n in body if not isinstance(n, kept)]).strip(),
            others=", ".join(others),
            walk='rglob("*")' if self.is_recursive else "iterdir()",
            report=self.report,
            count=len(others) + 2,
            usage=" ".join(["folder", *others]).upper(),
        )
        source = source.replace("(folder, )", "(folder)").replace("(path.name, )", "(path.name)")
        return source if self.report else re.sub(r"(?m)^ +moved( = |\.append).*\n", "", source)


def renaming_of(examples: Sequence[Example], requirements: str) -> Renaming | None:
    """None unless each example's first argument is a folder whose files only change their names."""
    moves = [_moves(each) for each in examples]
    if not examples or None in moves or len({len(each["args"]) for each in examples}) > 1:
        return None
    moved = [[(old, new) for old, new in (some or {}).items() if old != new] for some in moves]
    deep = [old != new for some in moves for old, new in (some or {}).items() if "/" in old]
    said = re.search(r"(?i)recursive|any depth|and (in )?(all )?(of )?its sub", requirements)
    is_recursive = any(deep) or (not deep and bool(said))
    cases = [
        (
            [posixpath.basename(old), *example["args"][1:]],
            posixpath.relpath(new, posixpath.dirname(old) or "."),
        )
        for example, some in zip(examples, moves, strict=True)
        for old, new in (some or {}).items()
        if is_recursive or "/" not in old
    ]
    report = _report(moved, [each["stdout"] or "" for each in examples], words_of(requirements))
    return Renaming(cases, is_recursive, report) if any(moved) and report is not None else None


def _moves(example: Example) -> dict[str, str] | None:
    """Each file's place in the folder, before and after. Files are known by their texts."""
    before, after = example["files"], example.get("files_after", {})
    if not example["args"] or example["exit_code"] or example["stdin"]:
        return None
    new = [name for name in after if after[name] is not False and name not in before]
    moves = {}
    for name, text in sorted(before.items()):
        if after.get(name, text) is False:
            alike = [each for each in new if after[each] in (text, True)]
            if not alike:
                return None
            moves[name] = max(alike, key=lambda each: len(_letters(each) & _letters(name)))
            new.remove(moves[name])
        elif after.get(name, text) not in (text, True):
            return None
    folder = example["args"][0]
    places = {
        posixpath.relpath(name, folder): posixpath.relpath(moves.get(name, name), folder)
        for name in sorted(before)
    }
    return (
        None
        if new or any(each.startswith("..") for each in (*places, *places.values()))
        else places
    )


def _letters(name: str) -> set[str]:
    return {name.lower()[n : n + 2] for n in range(len(name))}


def _report(moved: list[list[tuple[str, str]]], outputs: list[str], words: set[str]) -> str | None:
    if not "".join(outputs).strip():
        return ""
    if (each := fit_layout(moved, outputs, words)) and each.kind == "lines":
        line = each.line.format(*(["{old}", "{new}"][place] for place in each.places))
        return f"    for old, new in moved:\n        print(f{line!r})\n"
    if (count := fit_layout([[[len(some)]] for some in moved], outputs, words)) and count.line:
        return f"    print(f{count.line.format('{len(moved)}')!r})\n"
    return None
