"""What the model is shown of a tool's parameters, and the check of what it sends."""

from __future__ import annotations

import inspect
import types
import typing
from collections.abc import Callable
from inspect import Parameter
from typing import Annotated, Any

import docstring_parser
import pydantic
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from ..imported import imported
from ..tasks.parameters import is_context

TABLE_REFERENCE = (
    "DataFrame reference: the name of an attached variable, or the id of a task that returned a table."
)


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

    Strands' own decorator reserves some parameter names and has no notion of a table by reference.
    """

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        doc = docstring_parser.parse(inspect.getdoc(function) or "")
        described = {entry.arg_name: entry.description for entry in doc.params}
        returns = f"Returns: {doc.returns.description}" if doc.returns and doc.returns.description else ""
        self.description = "\n\n".join(filter(None, [(doc.description or "").strip(), returns])) or name
        self._tables: set[str] = set()
        self._always: set[str] = set()

        fields: dict[str, Any] = {}
        takes_more = False
        for parameter in inspect.signature(function).parameters.values():
            takes_more |= parameter.kind is Parameter.VAR_KEYWORD
            if parameter.kind in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL) or is_context(parameter):
                continue
            try:
                field = self._field(function, parameter, described.get(parameter.name))
                pydantic.TypeAdapter(field[0]).json_schema()
            except (NameError, pydantic.PydanticUserError) as error:
                raise TypeError(
                    f"A model cannot fill in {name}'s parameter `{parameter}`. Annotate it with a type that "
                    "JSON can hold, such as str, float or list[int], or with pd.DataFrame, and import that "
                    "type at the top level."
                ) from error
            # The real name is an alias, since pydantic reserves names too.
            fields[f"p{len(fields)}"] = field
        config = pydantic.ConfigDict(extra="allow" if takes_more else "forbid", coerce_numbers_to_str=True)
        self._model = pydantic.create_model(name, __config__=config, **fields)
        self.json = self._model.model_json_schema(schema_generator=_Untitled)
        del self.json["title"], self.json["additionalProperties"]
        for shown in self.json["properties"].values():
            # Strands would call a parameter of no type a string, and 2 + 3 would come out as "23".
            if shown.keys().isdisjoint(("type", "anyOf", "oneOf", "allOf", "$ref", "enum", "const")):
                shown["anyOf"] = [*_scalars(), {"type": "array", "items": {"anyOf": _scalars()}}]

    def arguments(self, given: Any, resolve: Callable[[str], object]) -> dict[str, Any]:
        """The model's input as Python values, with tables in place of references."""
        try:
            checked = self._model.model_validate(given or {})
        except pydantic.ValidationError as error:
            problems = (
                f"{'.'.join(map(str, one['loc'])) or 'input'}: {one['msg']}" for one in error.errors()
            )
            raise ValueError(f"Wrong arguments. {'; '.join(problems)}.") from None
        arguments = {
            str(field.alias): getattr(checked, key)
            for key, field in self._model.model_fields.items()
            if key in checked.model_fields_set or field.alias in self._always
        }
        for name in self._tables:
            if arguments.get(name) is not None:
                arguments[name] = resolve(arguments[name])
        return arguments | (checked.model_extra or {})

    def _field(self, function: Callable[..., Any], parameter: Parameter, text: str | None) -> tuple[Any, Any]:
        annotation, default = _annotation(function, parameter), parameter.default
        kind = annotation
        if typing.get_origin(annotation) is Annotated:
            kind, *notes = typing.get_args(annotation)
            text = next((note for note in notes if isinstance(note, str)), text)
        if _is_table(kind):
            self._tables.add(parameter.name)
            annotation, text = str, f"{TABLE_REFERENCE} {text or ''}".strip()
            if default is not Parameter.empty:
                annotation, default = str | None, None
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
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    return typing.get_type_hints(holder, scope, include_extras=True)["it"]


def _is_table(annotation: object) -> bool:
    frame = imported("pandas", "DataFrame")
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    return frame is not None and frame in (typing.get_args(annotation) if is_union else [annotation])
