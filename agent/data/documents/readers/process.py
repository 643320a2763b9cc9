"""Runs a reader in a process of its own.

Compiled code cannot be interrupted, PDFium cannot share a process between threads, and a bad
file can make either library crash or ask for all the memory there is.
"""

import os
import pickle
import resource
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib import import_module

from agent.core.errors import UsageError
from agent.data.documents.readers.part import (
    MAX_CHARACTERS,
    MAX_UNZIPPED,
    Content,
    Part,
    Reader,
    Text,
    Tick,
)

MAX_MEMORY = 2 << 30


def in_a_process(module: str) -> Reader:
    def read(part: Part, tick: Tick) -> Content:
        with tempfile.TemporaryFile() as given:
            pickle.dump(part, given)
            given.seek(0)
            with subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, module],
                stdin=given,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                start_new_session=True,  # or Ctrl-C would pass for a damaged file
            ) as process:
                try:
                    output = _output_of(process, tick)
                finally:
                    process.kill()
        if process.returncode:
            cause = f"is damaged, or takes over {MAX_MEMORY >> 30} GiB to read"
            raise part.unreadable(cause, "save it again")
        if isinstance(content := pickle.loads(output), Exception):
            raise content
        yield from content

    return read


def _output_of(process: "subprocess.Popen[bytes]", tick: Tick) -> bytes:
    while True:
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=0.1)[0]
        tick()


def _content(read: Reader, part: Part) -> list[Text | Part]:
    content, characters, size = [], 0, 0
    for each in read(part, lambda: None):
        content.append(each)
        if isinstance(each, Text) and (characters := characters + len(each.text)) > MAX_CHARACTERS:
            raise part.too_long()
        if isinstance(each, Part) and (size := size + len(each.data)) > MAX_UNZIPPED:
            raise part.past(f"is larger than {MAX_UNZIPPED >> 20} MiB when unzipped")
    return content


def _main() -> None:
    result: object
    try:
        read = import_module(sys.argv[1]).read
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError):  # macOS has no such limit
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
        result = _content(read, pickle.load(sys.stdin.buffer))
    except (UsageError, ImportError) as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    _main()
