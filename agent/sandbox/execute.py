"""Runs one job on one back end."""

import os
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from io import FileIO
from pathlib import Path

from agent.core.errors import NoSandboxError
from agent.core.protocols import Equipment, Execution, Job
from agent.core.text import decode, encode, one_line
from agent.sandbox import scratch as scratch_folder
from agent.sandbox.backends import Backend
from agent.sandbox.interpreter import base_python, make_environment
from agent.sandbox.limits import Limits
from agent.sandbox.watchdog import watch

_LAUNCHER = Path(__file__).with_name("launcher.py")
_KILLED = 128 + signal.SIGKILL


def execute(
    job: Job, backend: Backend, limits: Limits, extra: Equipment | None = None
) -> Execution:
    extra = extra or Equipment()
    given = {name: file.text for name, file in extra.samples.items()} | dict(job.files)
    with ExitStack() as cleanup:
        root = Path(tempfile.mkdtemp(prefix="agentsm-")).resolve()
        cleanup.callback(scratch_folder.remove, root)
        scratch = root / "work"
        python = make_environment(root, extra.packages.folder if extra.packages else None)
        scratch_folder.fill(scratch, given)
        for name, file in extra.samples.items():
            os.utime(scratch / name, (file.modified, file.modified))
        (root / "stdin").write_bytes(encode(job.stdin))
        confinement = backend(root, scratch, cleanup, extra)

        lifeline, _held_open = _pipe(cleanup)
        report_reader, report_writer = _pipe(cleanup)
        descriptors = [
            lifeline.fileno(),
            report_writer.fileno(),
            confinement.ruleset_fd,
            confinement.seccomp_fd,
        ]
        numbers = map(str, (*descriptors, limits.memory, limits.file_size))
        command = [*confinement.prefix, str(python), "-B", "-X", "utf8", job.entry, *job.args]
        with subprocess.Popen(
            [str(base_python()), "-I", "-S", str(_LAUNCHER), *numbers, *command],
            stdin=cleanup.enter_context((root / "stdin").open("rb")),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=scratch,
            env={},
            pass_fds=[descriptor for descriptor in descriptors if descriptor >= 0],
            start_new_session=True,
        ) as process:
            try:
                report_writer.close()
                stdout, stderr, stopped = watch(process, scratch, limits)
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)

        setup_error, _, exit_code = decode(report_reader.readall()).rpartition("\n")
        if setup_error:
            raise NoSandboxError(f"the sandbox could not start: {one_line(setup_error)}")
        changes = {} if stopped else scratch_folder.read_changes(scratch, given, limits)
        return Execution(
            exit_code=int(exit_code) if exit_code and not stopped else _KILLED,
            stdout=decode(stdout),
            stderr=decode(stderr).replace(f"{scratch}/", ""),
            changed_files=changes,
            stopped=stopped,
            created=[name for name in changes if name not in given],
            watched={name: changes.get(name, given.get(name)) for name in job.watched},
        )


def _pipe(cleanup: ExitStack) -> tuple[FileIO, FileIO]:
    reader, writer = os.pipe()
    return cleanup.enter_context(FileIO(reader)), cleanup.enter_context(FileIO(writer, "w"))
