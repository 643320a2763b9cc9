"""Notices what transitions keep in variables, which a run that goes on elsewhere has lost.

Each variable that a call changes is noted in the run, with a token for the module or object that
held it and a digest of its value. It is lost where both have changed since.
"""

import os
import pickle
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache

from agent.core.errors import UsageError
from agent.machines.workflow.reach import Reach, Variable
from agent.machines.workflow.transition import Transition

Noted = dict[str, list[str]]  # by the variable's name: the token, and the digest


class Variables:
    def __init__(self, transitions: Iterable[Transition] = (), *, are_shared: bool = False) -> None:
        """With none, nothing is watched, as suits a run that is not recorded.

        Where they `are_shared` with other cases, any of which may change them, all count as lost.
        """
        self._are_shared = are_shared
        self._functions: list[Callable[..., object]] = [each.function for each in transitions]

    def check(self, transition: Transition | None, noted: Noted) -> None:
        """Raises if the transition may read a variable that is lost."""
        if noted:
            self._refuse(transition, self._lost(Reach(self._functions).variables(), noted))

    @contextmanager
    def watching(self, transition: Transition | None, noted: Noted) -> Iterator[None]:
        """Around a call. It checks first, and adds to `noted` afterwards."""
        before = Reach(self._functions).variables()
        self._refuse(transition, lost := self._lost(before, noted))
        yield
        for name, now in Reach(self._functions).variables().items():
            was = before.get(name)
            # Adding to what is lost does not bring it back.
            if was and (was.digest == now.digest or (name in lost and was.value is now.value)):
                continue
            if now.is_data or _can_be_kept(now.value):
                noted[name] = [_token(now), now.digest]

    def _refuse(self, transition: Transition | None, lost: set[str]) -> None:
        if not (transition and lost):
            return
        read = Reach(self._functions).variables([transition.function])
        if name := min(lost & read.keys(), default=None):
            raise UsageError(
                f"{transition.name} uses the variable {name.rpartition('.')[2]}, which this run "
                "changed and which is not stored; keep it in builder.with_data(Model), or if all "
                "runs share it in build(dependencies=[…]), and start a new run"
            )

    def _lost(self, variables: dict[str, Variable], noted: Noted) -> set[str]:
        return {
            name
            for name, (token, digest) in noted.items()
            if (now := variables.get(name))
            and (self._are_shared or (_token(now) != token and now.digest != digest))
        }


def _can_be_kept(value: object) -> bool:
    """A connection or the like is no part of a run: each process opens its own."""
    try:
        pickle.dumps(value)
    except Exception:
        return False
    return True


class _Holder:
    """Equal only for the same object, which it keeps alive so that its id is not used again."""

    def __init__(self, holder: object) -> None:
        self.holder = holder

    def __hash__(self) -> int:
        return id(self.holder)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Holder) and self.holder is other.holder


def _token(variable: Variable) -> str:
    return _token_in(os.getpid(), _Holder(variable.holder))


@lru_cache(1000)
def _token_in(_process: int, _holder: _Holder) -> str:
    return secrets.token_hex(8)
