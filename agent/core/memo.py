"""Runs no job twice, however often a model repeats itself."""

import hashlib

from agent.core.protocols import Execution, Sandbox, SandboxJob

_MAX_CHARACTERS = 64 << 20


class RememberingSandbox:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._executions: dict[bytes, Execution] = {}
        self._room = _MAX_CHARACTERS

    def ensure_ready(self) -> None:
        self._sandbox.ensure_ready()

    def run(self, job: SandboxJob) -> Execution:
        key = hashlib.sha256(ascii(job).encode()).digest()
        if key in self._executions:
            return self._executions[key]
        execution = self._sandbox.run(job)
        if (size := len(repr(execution))) <= self._room:
            self._room -= size
            self._executions[key] = execution
        return execution
