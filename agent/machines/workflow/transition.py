"""A user's function, as the model is told of it and as its arguments are checked."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, cast, get_type_hints

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from agent.core.errors import UsageError
from agent.core.text import one_line
from agent.core.validation import first_problem

Arguments = Sequence[Any] | Mapping[str, Any]

_CHECKING = ConfigDict(coerce_numbers_to_str=True)
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


class Transition:
    def __init__(self, function: Callable[..., object]) -> None:
        name = getattr(function, "__name__", None)
        if not callable(function) or not isinstance(name, str):
            raise UsageError(f"the transition {function!r} is no named function; define it by def")
        if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
            raise UsageError(f"{name} is async or a generator; wrap it in a plain function")
        self.name = name
        self.function = function
        self._signature = inspect.signature(function)
        self._parameters = {
            name: each
            for name, each in self._signature.parameters.items()
            if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        }

    def bind(self, arguments: Arguments) -> inspect.BoundArguments:
        """Converts each argument to its declared type. Raises TypeError."""
        if isinstance(arguments, Mapping):
            bound, given = self._signature.bind_partial(), dict(arguments)
        else:
            bound = self._signature.bind(*arguments)
            given = {k: v for k, v in bound.arguments.items() if k in self._parameters}
        try:
            checked = self._adapter.validate_python(given)
        except ValidationError as error:
            raise TypeError(first_problem(error.errors(), self._parameters)) from None
        bound.arguments.update({name: checked[name] for name in given})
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
            about = schema["properties"][parameter.name]
            about.pop("title", None)
            about.pop("default", None)
            if parameter.annotation is parameter.empty:
                about["type"] = _JSON_TYPES.get(type(parameter.default), "string")
            if meaning := meanings.get(parameter.name):
                about["description"] = " ".join(meaning.split())
        purpose = f"{docstring.short_description or ''} {docstring.long_description or ''}"
        return {
            "purpose": " ".join(purpose.split()),
            # Stored replies go by this order of keys.
            "parameters": {key: schema[key] for key in sorted(schema) if key != "$defs"},
        }

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        """pydantic's own schema of a call, for a stand-in that takes each argument by name."""

        def stand_in(**arguments: Any) -> dict[str, Any]:
            return arguments

        given, keyword = self._parameters.values(), inspect.Parameter.KEYWORD_ONLY
        defaults = {each.name: each.empty if each.default is each.empty else None for each in given}
        parameters = [each.replace(kind=keyword, default=defaults[each.name]) for each in given]
        vars(stand_in)["__signature__"] = inspect.Signature(parameters)
        stand_in.__annotations__ = {
            e.name: e.annotation for e in given if e.annotation is not e.empty
        }
        try:
            names = getattr(inspect.unwrap(self.function), "__globals__", {})
            stand_in.__annotations__ = get_type_hints(stand_in, names, include_extras=True)
            return TypeAdapter(cast(Any, stand_in), config=_CHECKING)
        except (PydanticUserError, NameError) as error:
            raise self._unusable(error) from None

    def _unusable(self, error: Exception) -> UsageError:
        cause = one_line(str(error).partition("\n")[0].partition(". ")[0])
        return UsageError(
            f"a model cannot fill in the parameters of {self.name} ({cause}); "
            "use types that JSON can hold, defined at the top of the module"
        )
