"""Where a script moves files, names that collide must not cost one of them."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from agent.checks.running import input_of
from agent.core.checks import SCRIPT, Invocation, ScriptRun, check_file_names
from agent.core.context import Context
from agent.core.protocols import Execution, SandboxJob
from agent.core.text import sha256_of

_MAX_MOVES, _MAX_RUNS = 4, 3


def lost_file(source: str, runs: Sequence[ScriptRun], context: Context) -> str | None:
    """`runs` are those that the script has passed. An example may ask for a file to be replaced."""
    shared = {name: file.text for name, file in context.resources.input_files.items()}
    moving = [
        (given, moves)
        for given, execution in runs
        if (moves := _moves(shared | given["files"], execution))
    ]
    if context.resources.network:
        return None

    def lost(run: Invocation) -> Sequence[str]:
        files, env = {**run["files"], SCRIPT: source}, run.get("env", {})
        job = SandboxJob(files, run["args"], run["stdin"], env=env, finds_losses=True)
        return context.runs.run(job).lost

    if any("files_after" in given and lost(given) for given, _ in moving):
        return None
    for given, moves in moving[:_MAX_RUNS]:
        files = shared | given["files"]
        for names in (_targets(moves), _lookalikes(moves)):
            probe = input_of(given)
            probe["files"] = probe["files"] | dict(_unlike(names, files))
            if losses := lost(probe):
                return (
                    f"where names collide, {losses[0]}; "
                    "before each move, check that nothing is at the new path"
                )
    return None


def _moves(files: Mapping[str, str], execution: Execution) -> list[tuple[str, str]]:
    """By content where it can, though a script may also edit what it moves."""
    gone = [
        name for name, text in execution.changed_files.items() if text is None and name in files
    ]
    by_digest = {sha256_of(files[name]): name for name in gone}
    made = execution.digests.items() if gone else ()
    moves = [(by_digest[digest], name) for name, digest in made if digest in by_digest]
    created = [name for name in execution.created if name in execution.digests]
    return (moves or [*zip(gone, created, strict=False)])[:_MAX_MOVES]


def _targets(moves: list[tuple[str, str]]) -> dict[str, str]:
    """Each new name is taken already. By name, the file that it is like."""
    return {new: old for old, new in moves}


def _lookalikes(moves: list[tuple[str, str]]) -> dict[str, str]:
    """Names that may be turned into the same one."""
    names: dict[str, str] = {}
    for old, _ in moves:
        folder, name = posixpath.split(old)
        stem, suffix = posixpath.splitext(name)
        stems = (stem.swapcase(), stem.replace(" ", "_"), stem.replace("_", " "), f"{stem} ")
        others = [each + suffix for each in stems] + [stem + suffix.swapcase(), f"more/{name}"]
        names |= {posixpath.join(folder, each): old for each in others}
    return names


def _unlike(names: Mapping[str, str], files: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each gets a text of its own, so that its loss shows, in the form of the one it is like."""
    taken = dict(files)
    for name, old in names.items():
        try:
            check_file_names([*taken, name])
        except ValueError:
            continue
        if name not in taken:
            texts = (files[old] + "\n" * n for n in count(1))
            taken[name] = next(text for text in texts if text not in taken.values())
            yield name, taken[name]
