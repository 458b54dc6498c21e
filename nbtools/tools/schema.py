"""What the model is shown of a tool's parameters, and the check of what it sends."""

from __future__ import annotations

import functools
import inspect
import types
import typing
from collections.abc import Callable, Collection
from inspect import Parameter
from typing import Annotated, Any

import pydantic
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from strands import Agent, ToolContext

from ..tasks.parameters import is_context
from .docstrings import read_docstring
from .references import Reference, Resolve, json_holds


class _Untitled(GenerateJsonSchema):
    """Titles cost tokens and say nothing, and not every provider takes `null` as a type."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        if schema["schema"]["type"] == "nullable":
            schema = {**schema, "schema": schema["schema"]["schema"]}
        generated = super().default_schema(schema)
        return {key: value for key, value in generated.items() if (key, value) != ("default", None)}


class Schema:
    """A function's description and parameters, read from its signature and docstring.

    Strands' own decorator reserves some parameter names and has no notion of an object by reference.
    """

    def __init__(
        self, function: Callable[..., Any], name: str, context: str | None = None, *, strict: bool = True
    ) -> None:
        """`context` names a parameter that takes the `ToolContext`. Unless `strict`, extras are ignored."""
        description, described = read_docstring(inspect.getdoc(function) or "")
        self.description = description or name
        #: The parameters that take Strands' `Agent` or `ToolContext`, and which of the two.
        self.filled: dict[str, type] = {}
        self._bound = set(function.keywords) if isinstance(function, functools.partial) else set()
        self._references: dict[str, Reference] = {}
        self._always: set[str] = set()

        fields: dict[str, Any] = {}
        takes_more = False
        for parameter in inspect.signature(function).parameters.values():
            takes_more |= parameter.kind is Parameter.VAR_KEYWORD
            is_variadic = parameter.kind in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL)
            if is_variadic or is_context(parameter) or parameter.name in self._bound:
                continue
            try:
                annotation = ToolContext if parameter.name == context else _annotation(function, parameter)
                if kind := _filled_kind(annotation):
                    self.filled[parameter.name] = kind
                    continue
                field = self._field(annotation, parameter, described.get(parameter.name))
                pydantic.TypeAdapter(field[0]).json_schema()
            except (NameError, pydantic.PydanticUserError) as error:
                raise TypeError(
                    f"A model cannot fill in {name}'s parameter `{parameter}`, because its type cannot be "
                    "read. Import or define that type at the top level."
                ) from error
            # The real name is an alias, since pydantic reserves names too.
            fields[f"p{len(fields)}"] = field
        extra: Any = "allow" if takes_more else "forbid" if strict else "ignore"
        config = pydantic.ConfigDict(extra=extra, coerce_numbers_to_str=True)
        self._model = pydantic.create_model(name, __config__=config, **fields)
        self.json = self._model.model_json_schema(schema_generator=_Untitled)
        del self.json["title"]
        self.json.pop("additionalProperties", None)
        for shown in self.json["properties"].values():
            # Strands would call a parameter of no type a string, and 2 + 3 would come out as "23".
            if shown.keys().isdisjoint(("type", "anyOf", "oneOf", "allOf", "$ref", "enum", "const")):
                shown["anyOf"] = [*_scalars(), {"type": "array", "items": {"anyOf": _scalars()}}]

    def arguments(self, given: Any, resolve: Resolve, supplied: Collection[str] = ()) -> dict[str, Any]:
        """The model's input as Python values, with objects in place of references.

        The parameters that are `supplied` in some other way need not be in it.
        """
        optional: dict[str, Any] = {
            key: (Any, pydantic.Field(None, alias=field.alias))
            for key, field in self._model.model_fields.items()
            if field.alias in supplied and field.is_required()
        }
        model = pydantic.create_model("Some", __base__=self._model, **optional) if optional else self._model
        try:
            checked = model.model_validate(given or {})
        except pydantic.ValidationError as error:
            problems = (
                f"{'.'.join(map(str, one['loc'])) or 'input'}: {one['msg']}" for one in error.errors()
            )
            raise ValueError(f"Wrong arguments. {'; '.join(problems)}.") from None
        arguments = {
            str(field.alias): getattr(checked, key)
            for key, field in self._model.model_fields.items()
            if key in checked.model_fields_set or (field.alias in self._always and key not in optional)
        }
        for name, reference in self._references.items():
            if name in arguments:
                arguments[name] = reference.value(arguments[name], resolve)
        extras = checked.model_extra or {}
        if taken := extras.keys() & {*self._bound, *self.filled}:
            raise ValueError(f"Wrong arguments. {', '.join(sorted(taken))}: Extra inputs are not permitted.")
        return arguments | extras

    def _field(self, annotation: Any, parameter: Parameter, text: str | None) -> tuple[Any, Any]:
        default, text = parameter.default, _note(annotation) or text
        if not json_holds(annotation):
            reference = self._references[parameter.name] = Reference(annotation)
            annotation, text = reference.annotation, f"{reference.description} {text or ''}".strip()
            if default is not Parameter.empty and default is not None:
                return annotation, pydantic.Field(None, alias=parameter.name, description=text)
        if isinstance(default, FieldInfo):
            self._always.add(parameter.name)
            annotation, default = Annotated[annotation, default], Parameter.empty
        elif default is None:
            annotation = typing.Optional[annotation]  # noqa: UP045 (not every annotation supports `|`)
        options: dict[str, Any] = {"description": text} if text else {}
        if default is not Parameter.empty:
            options["default"] = default
        return annotation, pydantic.Field(alias=parameter.name, **options)


def _scalars() -> list[dict[str, Any]]:
    return [{"type": kind} for kind in ("number", "string", "boolean")]


def _annotation(function: Callable[..., Any], parameter: Parameter) -> Any:
    if parameter.annotation is Parameter.empty:
        kind = type(parameter.default)
        return {int: int | float, float: float, bool: bool, str: str}.get(kind, Any)
    # One at a time, so that the annotation of the context or of the result need not resolve.
    holder = types.SimpleNamespace(__annotations__={"it": parameter.annotation})
    inner = function.func if isinstance(function, functools.partial) else function
    scope = getattr(inspect.unwrap(inner), "__globals__", {})
    return typing.get_type_hints(holder, scope, include_extras=True)["it"]


def _alternatives(annotation: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    return typing.get_args(annotation) if is_union else (annotation,)


def _note(annotation: Any) -> str | None:
    """The description in `Annotated[…]`, also inside an `Optional`."""
    annotated = (kind for kind in _alternatives(annotation) if typing.get_origin(kind) is Annotated)
    return next((note for kind in annotated for note in kind.__metadata__ if isinstance(note, str)), None)


def _filled_kind(annotation: Any) -> type | None:
    kinds = [typing.get_origin(kind) or kind for kind in _alternatives(annotation)]
    return next((kind for kind in (Agent, ToolContext) if kind in kinds), None)
