"""Works out from a script's example runs what it reads: which files and folders, in what format."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from agent.core.checks import Invocation
from agent.core.protocols import InputFile
from agent.core.text import words_of
from agent.data.texts.detection import detect
from agent.data.texts.formats import Lines
from agent.machines.generate.state import GenerateState

MAX_RUNS = 8
_MAX_INPUTS = 6
# Where every run has as many files, only the wording tells whether there may be more.
_PLURAL = {"files", "logs", "paths"}
_COUNTED = {"two", "three", "both", "second"}


@dataclass(frozen=True)
class Input:
    """`paths` and `texts` have an entry for each run: its files' names, and their beginnings."""

    kind: Literal["file", "files", "folder", "stdin"]
    place: int | None  # in sys.argv; None for stdin, and for a name that no argument gives
    paths: list[list[str]]
    format: Lines | None = None  # None for a folder, and for a file that is not text
    texts: Sequence[list[str]] = ()


@dataclass(frozen=True)
class Data:
    runs: list[Invocation]  # each with the sample files that it can see
    inputs: list[Input]
    own: Sequence[set[str]] = ()  # for each run, the names of the files that it brings itself


def data_of(state: GenerateState, input_files: Mapping[str, InputFile]) -> Data:
    """The user's own data. Inputs that a model made up show nothing about it."""
    examples = [each for each in state["examples"] if not each["exit_code"]]
    runs = examples or (state["invocations"] if input_files else [])
    return read_data(runs, input_files, state["requirements"])


def read_data(
    runs: Sequence[Invocation], input_files: Mapping[str, InputFile], requirements: str
) -> Data:
    shared = {name: file.text for name, file in input_files.items()}
    runs = [run.copy() for run in runs[:MAX_RUNS]]
    own = [set(run["files"]) for run in runs]
    for run in runs:
        run["files"] = shared | run["files"]
    if not runs:
        return Data([], [])
    words = words_of(requirements)
    inputs = _from_arguments(runs, words) or _from_the_working_folder(runs, requirements)
    if any(run["stdin"] for run in runs):
        found = detect("", [run["stdin"] for run in runs], words)
        if found:
            texts = [[text] for text in found[1]]
            inputs.append(Input("stdin", None, [[] for _ in runs], found[0], texts))
    return Data(runs, inputs[:_MAX_INPUTS], own)


def _from_arguments(runs: list[Invocation], words: set[str]) -> list[Input]:
    inputs: list[Input] = []
    for place in range(min(_MAX_INPUTS, *(len(run["args"]) for run in runs))):
        rests = [[posixpath.normpath(arg) for arg in run["args"][place:]] for run in runs]
        paired = list(zip(rests, runs, strict=True))
        if all(path in run["files"] for rest, run in paired for path in rest):
            counts = {len(rest) for rest in rests}
            suffixes = {posixpath.splitext(path)[1] for rest in rests for path in rest}
            may_be_more = words & _PLURAL and ("more" in words or not words & _COUNTED)
            is_open = len(suffixes) == 1 and counts != {1} and may_be_more
            several = _files("files", place + 1, rests, runs, words)
            if len(counts) > 1 or (is_open and _start_alike(several)):
                return [*inputs, several]
        if all(rest[0] in run["files"] for rest, run in paired):
            inputs.append(_files("file", place + 1, [rest[:1] for rest in rests], runs, words))
        elif all(listed := [_inside(rest[0], run) for rest, run in paired]):
            inputs.append(Input("folder", place + 1, listed))
    return inputs


def _start_alike(files: Input) -> bool:
    """Tables with different headers are inputs of their own, and not more of one."""
    is_table = files.format and files.format.kind == "table"
    return not is_table or len({text.partition("\n")[0] for text in files.texts[0]}) == 1


def _from_the_working_folder(runs: list[Invocation], requirements: str) -> list[Input]:
    named = [
        name
        for name in runs[0]["files"]
        if name in requirements and all(name in run["files"] for run in runs)
    ]
    if named:
        words = words_of(requirements)
        return [_files("file", None, [[name]] * len(runs), runs, words) for name in named]
    is_given = any(arg in run["files"] or _inside(arg, run) for run in runs for arg in run["args"])
    listed = [sorted(run["files"]) for run in runs]
    return [Input("folder", None, listed)] if all(listed) and not is_given else []


def _inside(folder: str, run: Invocation) -> list[str]:
    return sorted(name for name in run["files"] if folder == "." or name.startswith(f"{folder}/"))


def _files(
    kind: Literal["file", "files"],
    place: int | None,
    paths: list[list[str]],
    runs: list[Invocation],
    words: set[str],
) -> Input:
    whole = [run["files"][path] for some, run in zip(paths, runs, strict=True) for path in some]
    if not (found := detect(paths[0][0], whole, words)):
        return Input(kind, place, paths)
    heads = iter(found[1])
    return Input(kind, place, paths, found[0], [[next(heads) for _ in some] for some in paths])
