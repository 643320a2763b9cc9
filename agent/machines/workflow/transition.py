"""A user's function, as the model is told of it and as its arguments are checked."""

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any, cast, get_type_hints

from pydantic import BaseModel, ConfigDict, PydanticUserError, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from agent.core.errors import CancelledError, UsageError
from agent.core.text import one_line
from agent.core.validation import first_problem
from agent.machines.workflow.awaiting import wait_for
from agent.machines.workflow.data import with_sorted_sets
from agent.machines.workflow.dependencies import Dependencies, kinds_in
from agent.machines.workflow.guards import guards_of
from agent.machines.workflow.repeating import digest, one_spelling

Arguments = Sequence[Any] | Mapping[str, Any]

_KEY = "idempotency_key"
# NaN is neither above nor below a limit, so it would pass any `when`.
_CHECKING = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


def _names_taken_by(predicate: Callable[..., object], available: Mapping[str, Any]) -> set[str]:
    taken = inspect.signature(predicate).parameters.values()
    if any(each.kind == each.VAR_KEYWORD for each in taken):
        return set(available)
    return {each.name for each in taken if each.name in available or each.default is each.empty}


def _result_of(predicate: Callable[..., object], bound: inspect.BoundArguments) -> object:
    names = _names_taken_by(predicate, bound.arguments)
    result = predicate(**{name: bound.arguments[name] for name in names})
    return wait_for(result) if inspect.isawaitable(result) else result


def name_of(function: Callable[..., object]) -> str:
    """Raises if it cannot be a transition."""
    name = getattr(function, "__name__", None)
    if not callable(function) or not isinstance(name, str):
        raise UsageError(f"the transition {function!r} is no named function; define it by def")
    plain = inspect.unwrap(function) if guards_of(function) else function
    if inspect.isgeneratorfunction(plain) or inspect.isasyncgenfunction(plain):
        raise UsageError(f"{name} is a generator; have it return its text")
    return name


class Transition:
    def __init__(
        self,
        function: Callable[..., object],
        data_type: type[BaseModel] | None,
        dependencies: Dependencies,
    ) -> None:
        self.name = name_of(function)
        self.function = function
        self.guards = guards_of(function)
        self._signature = inspect.signature(function)
        named = {
            name: each
            for name, each in self._signature.parameters.items()
            if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        }
        self._data_names: list[str] = []
        self._dependencies: dict[str, object] = {}
        for each in named.values() if data_type or dependencies.names else ():
            self._take_by_type(each, data_type, dependencies)
        self.takes_data = bool(self._data_names)
        self._takes_key = self.guards.once and _KEY in named
        hidden = {*self._data_names, *self._dependencies, *([_KEY] if self._takes_key else [])}
        self._parameters = {name: each for name, each in named.items() if name not in hidden}
        self._fields = {
            name: each.default
            for name, each in self._parameters.items()
            if isinstance(each.default, FieldInfo)
        }
        self._visible = self._signature.replace(
            parameters=[e for name, e in self._signature.parameters.items() if name not in hidden]
        )
        for predicate in filter(None, (*self.guards.approval, self.guards.key)):
            if unknown := _names_taken_by(predicate, named) - named.keys():
                raise UsageError(
                    f"the {'key' if predicate is self.guards.key else 'predicate'} of {self.name} "
                    f"takes {min(unknown)}; "
                    "use the names of its parameters"
                )

    def _take_by_type(
        self,
        parameter: inspect.Parameter,
        data_type: type[BaseModel] | None,
        dependencies: Dependencies,
    ) -> None:
        holder = SimpleNamespace(__annotations__={"hint": parameter.annotation})
        known = {n: kind for n, kind in dependencies.names.items() if n not in self._globals}
        known |= {data_type.__name__: data_type} if data_type else {}
        try:
            hint = get_type_hints(holder, self._globals, known)["hint"]
        except NameError as error:
            raise self._unusable(error) from None
        # Also as `Data | None` or a base class, either of which the model could otherwise fill in.
        if data_type and any(each in data_type.__mro__[:-2] for each in kinds_in(hint)):
            self._data_names.append(parameter.name)
        elif len(found := dependencies.matching(hint)) > 1:
            raise UsageError(
                f"{len(found)} dependencies fit {parameter.name} of {self.name}; "
                "give each a class of its own"
            )
        elif found:
            self._dependencies[parameter.name] = found[0]

    @property
    def _globals(self) -> dict[str, Any]:
        return getattr(inspect.unwrap(self.function), "__globals__", {})

    def needs_approval(self, bound: inspect.BoundArguments) -> bool:
        def holds(predicate: Callable[..., object]) -> bool:
            try:
                return bool(_result_of(predicate, bound))
            except CancelledError:
                raise
            except Exception:  # so nobody knows that the call is harmless
                return True

        return any(map(holds, self.guards.approval))

    def key_of(self, bound: inspect.BoundArguments) -> str | None:
        """A digest, the same in any process. Raises ValueError if @once's `key` gives none."""
        if self.guards.key is None:
            return None
        try:
            written = one_spelling(_result_of(self.guards.key, bound))
        except CancelledError:
            raise
        except Exception as error:
            raise ValueError(f"its key raised {one_line(repr(error))}") from None
        if written is None:
            raise ValueError("its key is None")
        return digest([self.name, written])

    def shown(self, bound: inspect.BoundArguments) -> dict[str, Any]:
        """The arguments as the function will get them, as JSON."""
        given = {name: bound.arguments[name] for name in self._parameters}
        shown = to_jsonable_python(given, fallback=lambda each: type(each).__name__)
        return dict(with_sorted_sets(given, shown))

    def as_call(self, arguments: Sequence[Any]) -> str:
        """JSON, as a model would write these arguments. Raises TypeError."""
        meant, given = self.bind(arguments).arguments, self._visible.bind(*arguments).arguments
        written = to_jsonable_python(given, fallback=lambda each: type(each).__name__)
        again = self.bind(written).arguments
        if name := next((name for name in given if again[name] != meant[name]), None):
            raise TypeError(f"{name!r} would change when it is stored; pass what JSON keeps whole")
        return json.dumps(written)

    def factory_defaults(self, arguments: Mapping[str, Any]) -> list[str]:
        """The parameters that a `default_factory` fills, maybe with another value each time."""
        return [
            n for n, each in self._fields.items() if each.default_factory and n not in arguments
        ]

    def bind(
        self, arguments: Arguments, data: BaseModel | None = None, key: str = ""
    ) -> inspect.BoundArguments:
        """Converts each argument to its declared type. Raises TypeError."""
        bound = self._signature.bind_partial()
        if isinstance(arguments, Mapping):
            given = dict(arguments)
        else:
            bound.arguments.update(self._visible.bind(*arguments).arguments)
            given = {k: v for k, v in bound.arguments.items() if k in self._parameters}
        try:
            checked = self._adapter.validate_python(given)
        except ValidationError as error:
            raise TypeError(first_problem(error.errors(), self._parameters)) from None
        # The stand-in has None for a plain default, which the function's own signature has whole.
        plain = {n for n, each in self._parameters.items() if each.default is not each.empty}
        left = plain - self._fields.keys() - given.keys()
        bound.arguments.update({name: each for name, each in checked.items() if name not in left})
        bound.arguments.update(dict.fromkeys(self._data_names, data))
        bound.arguments.update(self._dependencies)
        bound.arguments.update({_KEY: key} if self._takes_key else {})
        bound.apply_defaults()
        return bound

    @cached_property
    def description(self) -> dict[str, Any]:
        """Its `purpose`, and the JSON schema of its `parameters`."""
        import docstring_parser
        from langchain_core.utils.json_schema import dereference_refs

        docstring = docstring_parser.parse(inspect.getdoc(self.function) or "")
        meanings = {each.arg_name: each.description for each in docstring.params}
        try:
            schema = dereference_refs(self._adapter.json_schema())
        except PydanticUserError as error:
            raise self._unusable(error) from None
        for parameter in self._parameters.values():
            if (about := schema["properties"].get(parameter.name)) is None:
                raise UsageError(f"{parameter.name} of {self.name} has an alias; remove that")
            about.pop("title", None)
            about.pop("default", None)
            if parameter.annotation is parameter.empty:
                about["type"] = _JSON_TYPES.get(type(parameter.default), "string")
            if meaning := meanings.get(parameter.name):
                about["description"] = " ".join(meaning.split())
        purpose = f"{docstring.short_description or ''} {docstring.long_description or ''}"
        return {
            "purpose": " ".join(purpose.split()),
            "parameters": {key: value for key, value in schema.items() if key != "$defs"},
        }

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        """pydantic's own schema of a call, for a stand-in that takes each argument by name."""

        def stand_in(**arguments: Any) -> dict[str, Any]:
            return arguments

        given, keyword = self._parameters.values(), inspect.Parameter.KEYWORD_ONLY
        plain = {each.name: each.empty if each.default is each.empty else None for each in given}
        defaults = {**plain, **self._fields}
        parameters = [each.replace(kind=keyword, default=defaults[each.name]) for each in given]
        vars(stand_in)["__signature__"] = inspect.Signature(parameters)
        stand_in.__annotations__ = {
            e.name: e.annotation for e in given if e.annotation is not e.empty
        }
        try:
            stand_in.__annotations__ = get_type_hints(stand_in, self._globals, include_extras=True)
            return TypeAdapter(cast(Any, stand_in), config=_CHECKING)
        except (PydanticUserError, NameError) as error:
            raise self._unusable(error) from None

    def _unusable(self, error: Exception) -> UsageError:
        cause = one_line(str(error).partition("\n")[0].partition(". ")[0])
        return UsageError(
            f"a model cannot fill in the parameters of {self.name} ({cause}); "
            "use types that JSON can hold, defined at the top of the module, "
            "or pass the object in build(dependencies=[…])"
        )
