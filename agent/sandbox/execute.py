"""Runs one job on one back end."""

import os
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from io import FileIO
from pathlib import Path
from typing import IO

from agent.core.errors import NoSandboxError
from agent.core.limits import Limits
from agent.core.protocols import Execution, Resource, SandboxJob, SandboxResources, Stream
from agent.core.text import decode, encode, one_line
from agent.data.trees.scanning import scan
from agent.sandbox import interpreter
from agent.sandbox import scratch as scratch_folder
from agent.sandbox.backends import Access, Backend
from agent.sandbox.watchdog import watch

_LAUNCHER = Path(__file__).with_name("launcher.py")
_KILLED = 128 + signal.SIGKILL
_RESOURCES: tuple[Resource, ...] = ("network", "screen")


def execute(
    job: SandboxJob,
    backend: Backend,
    limits: Limits,
    extra: SandboxResources | None = None,
    poll: Callable[[], object] = lambda: None,
    is_supervised: bool = False,
) -> Execution:
    """`poll` is called while the job runs. If it raises, the job is killed."""
    extra, view = extra or SandboxResources(), job.view
    given = {name: file.text for name, file in extra.input_files.items()} | dict(job.files)
    with ExitStack() as cleanup:
        root = Path(tempfile.mkdtemp(prefix="agentsm-")).resolve()
        cleanup.callback(scratch_folder.remove, root)
        scratch, notes = Path(view.folder) if view else root / "work", root / "notes"
        notes.touch()
        scratch_folder.fill(scratch, given)
        for name, file in extra.input_files.items():
            os.utime(scratch / name, (file.modified, file.modified))
        before = scan(str(scratch)) if job.finds_losses else {}
        as_root = view if view and not view.prefix else None
        access = Access(
            notes, _readable(job, extra), extra.network, is_supervised, as_root, job.cwd
        )
        confinement = backend(root, scratch, cleanup, access)

        ours = theirs = None
        if confinement.blocks_file_calls:
            ours, theirs = map(cleanup.enter_context, socket.socketpair(type=socket.SOCK_SEQPACKET))
        supervisor = -1
        if view and is_supervised:
            from agent.sandbox.supervisor import supervising

            supervisor = cleanup.enter_context(supervising(view, notes)).fileno()
        traced = [str(scratch / name) for name in job.traced]
        env = _variables(job, root, scratch)
        observing = str(notes), env, traced, extra.network, theirs and theirs.fileno()
        on_files = bool(view or job.finds_losses), view.ctimes() if view else {}
        python = interpreter.make_environment(root, job, extra, (*observing, *on_files))

        lifeline, _held_open = _pipe(cleanup)
        report_reader, report_writer = _pipe(cleanup)
        descriptors = [
            lifeline.fileno(),
            report_writer.fileno(),
            confinement.ruleset_fd,
            confinement.seccomp_fd,
            supervisor,
        ]
        numbers = map(str, (*descriptors, limits.memory, limits.file_size))
        command = [*confinement.prefix, str(python), "-B", "-X", "utf8", job.entry, *job.args]
        stdin = None
        if isinstance(job.stdin, str):
            (root / "stdin").write_bytes(encode(job.stdin))
            stdin = cleanup.enter_context((root / "stdin").open("rb", buffering=0))
        with (
            subprocess.Popen(
                [str(interpreter.base_python()), "-I", "-S", str(_LAUNCHER), *numbers, *command],
                stdin=job.stdin if isinstance(job.stdin, int) else stdin or subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=f"{scratch}{job.cwd}",
                env={},
                pass_fds=[n for n in (*descriptors, theirs.fileno() if theirs else -1) if n >= 0],
                start_new_session=True,
            ) as process,
            ThreadPoolExecutor(1) as feeder,
        ):
            try:
                report_writer.close()
                fed = callable(job.stdin) and feeder.submit(_feed, job.stdin, process.stdin)
                stdout, stderr, stopped = watch(process, scratch, limits, ours, poll)
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
        if fed:
            fed.result()  # data that broke off must not pass for all of it

        setup_error, _, exit_code = decode(report_reader.readall()).rpartition("\n")
        if setup_error:
            raise NoSandboxError(f"the sandbox could not start: {one_line(setup_error)}")
        changes = scratch_folder.Changes({}, {}, [])
        if not (stopped or view):
            changes = scratch_folder.read_changes(scratch, given, job.watched, limits)
        with notes.open("rb") as noted:
            words = noted.read(limits.output).split()
        trace = [decode(word) for word in words if b":" in word]
        return Execution(
            exit_code=int(exit_code) if exit_code and not stopped else _KILLED,
            stdout=decode(stdout),
            stderr=decode(stderr).replace(f"{scratch}/", "/" if view else ""),
            changed_files=changes.texts,
            stopped=stopped,
            created=[name for name in changes.texts if name not in given],
            watched={name: changes.texts.get(name, given.get(name)) for name in job.watched},
            digests=changes.digests,
            disturbed=changes.disturbed,
            refused=next((each for each in _RESOURCES if each.encode() in words), None),
            lines=frozenset(int(word[:9]) for word in words if word.isdigit()),
            read_stdin=not stdin or stdin.tell() > 0,  # the job moves the same offset
            lost=scratch_folder.losses(scratch, before, given, trace)
            if before and not stopped
            else (),
            trace=trace if view else (),
        )


def _readable(job: SandboxJob, extra: SandboxResources) -> tuple[Path, ...]:
    paths = [*map(Path, interpreter.PROGRAM_PATHS)] if job.with_programs else []
    paths += [*interpreter.lent_paths(job, extra), *job.readable]
    return (*paths, extra.packages.folder) if extra.packages else tuple(paths)


def _variables(job: SandboxJob, root: Path, scratch: Path) -> dict[str, str]:
    folders = [str(root / "bin"), *(interpreter.PROGRAM_FOLDERS if job.with_programs else ())]
    return {
        "HOME": str(scratch),
        "USER": "user",
        "SQLITE_TMPDIR": str(scratch),
        "PATH": os.pathsep.join(folders),
        # With a thread for each core, NumPy would pass the memory cap as it is imported.
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
        **job.env,
    }


def _feed(stream: Stream, pipe: IO[bytes] | None) -> None:
    assert pipe
    with suppress(BrokenPipeError), pipe:  # a program may stop reading once it has its answer
        pipe.writelines(stream())


def _pipe(cleanup: ExitStack) -> tuple[FileIO, FileIO]:
    reader, writer = os.pipe()
    return cleanup.enter_context(FileIO(reader)), cleanup.enter_context(FileIO(writer, "w"))
