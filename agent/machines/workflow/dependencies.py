"""The objects that `build()` is given, and which parameter gets which."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from types import UnionType
from typing import Any, Union, get_args, get_origin

from agent.core.errors import UsageError

# These are the model's to fill in, whatever a dependency happens to inherit from.
_PLAIN_MODULES = ("builtins", "typing", "collections.abc")


class Dependencies:
    def __init__(self, given: Iterable[object] | Mapping[type, object] = ()) -> None:
        """A mapping names each one's type, for a Protocol or a stand-in."""
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise UsageError("dependencies takes a list; pass [the object]")
        pairs = given.items() if isinstance(given, Mapping) else [(type(e), e) for e in given]
        self._objects: list[tuple[Any, object]] = [(get_origin(k) or k, v) for k, v in pairs]
        for kind, _ in self._objects:
            if not isinstance(kind, type):
                raise UsageError(f"dependencies go by type, and {kind!r} is none; pass a list")
            if kind.__module__ in _PLAIN_MODULES:
                raise UsageError(
                    f"a {kind.__name__} cannot be a dependency, since its type would not tell it "
                    "from an argument; pass an object of a class of its own"
                )
        # For annotations that are strings, and name a class that is defined in a function.
        self.names = {base.__name__: base for kind, _ in self._objects for base in kind.__mro__}

    def matching(self, hint: object) -> list[object]:
        """Those of exactly a type that the annotation names, or else those of its subclasses."""
        kinds = [each for each in kinds_in(hint) if each.__module__ not in _PLAIN_MODULES]
        exact = [each for kind, each in self._objects if kind in kinds]
        return exact or [each for kind, each in self._objects if _is_one_of(kind, each, kinds)]


def kinds_in(hint: object) -> list[type]:
    """The classes of an annotation such as `Pool[Row] | None`."""
    parts = get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]
    return [kind for each in parts if isinstance(kind := get_origin(each) or each, type)]


def _is_one_of(own: type, value: object, kinds: list[type]) -> bool:
    for kind in kinds:
        with suppress(TypeError):  # a Protocol or a TypedDict that cannot be checked
            if kind in own.__mro__ or isinstance(value, kind):
                return True
    return False
