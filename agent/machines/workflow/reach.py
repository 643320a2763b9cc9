"""The variables outside a function that it can read: its own, and those of the code it uses."""

import dis
import hashlib
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from datetime import date, time, timedelta
from enum import Enum
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from numbers import Number
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple
from uuid import UUID

from pydantic import BaseModel

_PLAIN = (type(None), str, bytes, bytearray, Number, date, time, timedelta, Enum, PurePath, UUID)
_COLLECTIONS = (list, tuple, deque, set, frozenset)
_ADDING = ("append", "appendleft", "extend", "add")
_DEEPEST = 50


class Variable(NamedTuple):
    holder: object  # a module's names, a closure's cell, a function, or a method's object
    value: object
    digest: str  # the same in any process. Of a library's object, it covers only the type
    is_data: bool  # False for such an object


class Reach:
    """For one look at the variables."""

    def __init__(self, functions: Sequence[Callable[..., object]]) -> None:
        self._functions = functions
        self._packages = {str(each.__module__).partition(".")[0] for each in functions}
        self._due: list[object] = []

    def variables(self, of: Sequence[Callable[..., object]] = ()) -> dict[str, Variable]:
        """By default, those of all the functions."""
        found: dict[str, Variable] = {}
        self._due, seen = [*reversed(of or self._functions)], {}
        while self._due:
            if id(function := self._due.pop()) in seen:
                continue
            seen[id(function)] = function
            for name, holder, value in self._read_by(function):
                if name not in found or found[name].holder is not holder:
                    content = self._content(value, {}, 0)
                    digest = hashlib.sha256(ascii(content).encode()).hexdigest()[:16]
                    is_data = content != type(value).__name__
                    found.setdefault(name, Variable(holder, value, digest, is_data))
        return found

    def _read_by(self, function: Any) -> Iterator[tuple[str, object, object]]:
        if not isinstance(function, FunctionType):
            holder = getattr(function, "__self__", function)
            kind, attributes = type(holder), _attributes(holder)
            yield from ((f"{kind.__qualname__}.{k}", holder, v) for k, v in attributes.items())
            rest = [holder if isinstance(holder, type) else kind, sorted(attributes)]
            yield f"{kind.__qualname__}.self", holder, rest
            return
        names = function.__globals__
        own = f"{_module_name(names)}.{function.__qualname__}"
        # A wrapper's attributes hold the function that it wraps, and a guard's predicates.
        yield own, function, (function.__defaults__, function.__kwdefaults__, vars(function))
        if not self._is_users(names.get("__name__")):
            return
        code = function.__code__
        read, added_to, mentioned = _names_in(code)

        def is_read(name: str, value: object) -> bool:
            return name in read or (name in added_to and not isinstance(value, _COLLECTIONS))

        modules = [sys.modules.get(name) for name in mentioned]  # imported within the function
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it is empty
                if is_read(name, cell.cell_contents):
                    outer = own.rpartition(".<locals>")[0]
                    yield f"{outer}.{name}", cell, cell.cell_contents
        for name in (name for name in mentioned if is_read(name, names.get(name))):
            yield f"{_module_name(names)}.{name}", names, names.get(name)
            modules.append(names.get(name))
        seen = set()
        for module in modules:
            if isinstance(module, ModuleType) and module not in seen:
                seen.add(module)
                theirs = vars(module) if self._is_users(module.__name__) else {}
                for name in (name for name in mentioned if name in theirs):
                    yield f"{_module_name(theirs)}.{name}", theirs, theirs[name]
                    modules.append(theirs[name])

    def _content(self, value: Any, seen: dict[int, object], depth: int) -> object:
        """Plain values, which are equal if it is the same. The functions in it become due."""
        kind = type(value)
        if issubclass(kind, _PLAIN):
            return hex(value) if isinstance(value, int) else repr(value)  # repr refuses a huge one
        if kind is FunctionType:
            self._due.append(value)
            return value.__qualname__
        if id(value) in seen or depth > _DEEPEST:
            return None
        seen[id(value)] = value
        parts = self._parts(value)
        if parts is None:
            return kind.__name__
        contents = [self._content(each, seen, depth + 1) for each in parts]
        return sorted(contents, key=ascii) if issubclass(kind, set | frozenset) else contents

    def _parts(self, value: Any) -> list[object] | None:
        """Each collection is copied in one step, since another thread may be changing it."""
        kind = type(value)
        if issubclass(kind, _COLLECTIONS):
            return list(value)
        if issubclass(kind, dict):
            return [part for item in list(dict.items(value)) for part in item]
        if kind is MethodType:
            return [value.__self__, value.__func__]
        if kind is partial:
            return [value.func, value.args, value.keywords]
        if kind in (classmethod, staticmethod, property):
            return [value.fget if kind is property else value.__func__]
        if issubclass(kind, type):
            own = [each for each in value.__mro__ if self._is_users(each.__module__)]
            return [
                part
                for each in own
                for name, part in list(vars(each).items())
                if not name.startswith("__") or type(part) is FunctionType
            ]
        is_record = is_dataclass(kind) or issubclass(kind, BaseModel | SimpleNamespace)
        if not (is_record or self._is_users(kind.__module__)):
            return None
        return [kind, _attributes(value)]

    def _is_users(self, module: str | None) -> bool:
        package = str(module).partition(".")[0]
        if package in self._packages:
            return True
        file = str(getattr(sys.modules.get(str(module)), "__file__", ""))
        is_installed = "site-packages" in file or "dist-packages" in file
        return not (is_installed or package == "agent" or package in sys.stdlib_module_names)


def _attributes(value: object) -> dict[str, object]:
    """Those in slots too, but not the ones that are only cached."""
    state: Any = None if isinstance(value, type) else object.__getstate__(value)
    return {
        name: each
        for some in (state if isinstance(state, tuple) else [state])
        for name, each in list((some or {}).items())
        if not name.startswith("__")
        and not isinstance(getattr(type(value), name, None), cached_property)
    }


def _module_name(names: dict[str, Any]) -> str:
    """The same for a file that one process runs and another imports."""
    name = str(names.get("__name__"))
    is_run = name == "__main__" and "__file__" in names
    return Path(names["__file__"]).stem if is_run else name.rpartition(".")[2]


@lru_cache(4096)
def _names_in(code: CodeType) -> tuple[frozenset[str], frozenset[str], tuple[str, ...]]:
    """The outer variables that it reads, those that it only adds to, and every name it mentions."""
    read: set[str] = set()
    added_to: set[str] = set()
    mentioned = set(code.co_names)
    for this, following in pairwise(dis.get_instructions(code)):
        if this.opname in ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_NAME"):
            is_method = following.opname in ("LOAD_ATTR", "LOAD_METHOD")
            (added_to if is_method and following.argval in _ADDING else read).add(this.argval)
    for inner in (each for each in code.co_consts if isinstance(each, CodeType)):
        for ours, theirs in zip((read, added_to, mentioned), _names_in(inner), strict=True):
            ours.update(theirs)
    return frozenset(read), frozenset(added_to), tuple(sorted(mentioned))
