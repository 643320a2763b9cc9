"""A user's function, as the model is told of it and as its arguments are checked."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PydanticUndefinedAnnotation,
    PydanticUserError,
    ValidationError,
    create_model,
)

from agent.core.errors import UsageError
from agent.core.text import one_line

Arguments = Sequence[Any] | Mapping[str, Any]

_CHECKING = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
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
        self._parameters = [
            each
            for each in self._signature.parameters.values()
            if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        ]

    def bind(self, arguments: Arguments) -> inspect.BoundArguments:
        """Converts each argument to its declared type. Raises TypeError."""
        named = {each.name for each in self._parameters}
        if isinstance(arguments, Mapping):
            bound, given = self._signature.bind_partial(), dict(arguments)
        else:
            bound = self._signature.bind(*arguments)
            given = {name: value for name, value in bound.arguments.items() if name in named}
        try:
            checked = self._form.model_validate(given)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise TypeError("; ".join(problems)) from None
        for field in checked.model_fields_set:
            bound.arguments[self._parameters[int(field[1:])].name] = getattr(checked, field)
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
            schema = dereference_refs(self._form.model_json_schema())
        except PydanticUserError as error:
            raise self._unusable(error) from None
        for parameter in self._parameters:
            about = schema["properties"][parameter.name]
            about.pop("title", None)
            if parameter.annotation is parameter.empty:
                about["type"] = _JSON_TYPES.get(type(parameter.default), "string")
            if meaning := meanings.get(parameter.name):
                about["description"] = " ".join(meaning.split())
        purpose = f"{docstring.short_description or ''} {docstring.long_description or ''}"
        return {
            "purpose": " ".join(purpose.split()),
            "parameters": {k: v for k, v in schema.items() if k not in ("title", "$defs")},
        }

    @cached_property
    def _form(self) -> type[BaseModel]:
        # Numbered fields, since a parameter may be called `json`, `schema` or `_hidden`.
        fields: dict[str, Any] = {
            f"p{number}": (
                Any if each.annotation is each.empty else each.annotation,
                Field(alias=each.name)
                if each.default is each.empty
                else Field(default_factory=type(None), alias=each.name),
            )
            for number, each in enumerate(self._parameters)
        }
        try:
            form = create_model("Arguments", __config__=_CHECKING, **fields)
            names = getattr(inspect.unwrap(self.function), "__globals__", {})
            form.model_rebuild(_types_namespace=names)
        except (PydanticUserError, PydanticUndefinedAnnotation) as error:
            raise self._unusable(error) from None
        return form

    def _unusable(self, error: Exception) -> UsageError:
        cause = one_line(str(error).partition("\n")[0].partition(". ")[0])
        return UsageError(
            f"a model cannot fill in the parameters of {self.name} ({cause}); "
            "use types that JSON can hold, defined at the top of the module"
        )
