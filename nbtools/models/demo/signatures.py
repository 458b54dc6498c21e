"""A tool's specification as the rules need it: its words, and the types of its parameters."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from strands.types.tools import ToolSpec

from ...prompts.wording import BACKGROUND_NOTE
from .tokens import number
from .words import FILLER, parts, stem, stems, with_synonyms, wordset

_TRUTHS = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}
_FILES = wordset("path file filename filepath csv url folder dir directory source")
_THINGS = _FILES | wordset("name person city country place location topic subject word text sentence message")
_LISTS = wordset("numbers nums values items list lst array xs scores grades marks prices words names")
_EXPRESSIONS = wordset("expression expr formula equation")
EXACT = _EXPRESSIONS | {"code"}  # Never guessed from loose words.
_ENDS = {"from": wordset("from origin source src"), "to": wordset("to destination dest dst")}
_KINDS = {
    "integer": ("a whole number", "10"),
    "number": ("a number", "0.5"),
    "boolean": ("true or false", "true"),
    "object": ("a dict", '{"key": 1}'),
    "frame": ("a DataFrame, attached with @ or returned by an earlier task", "@df"),
    "string": ("text", '"some text"'),
    "any": ("a value", "10"),
}


@dataclass(frozen=True)
class Parameter:
    """One parameter. For a list, `many` is true, and `kind` and `choices` describe its items."""

    name: str
    kind: str
    many: bool
    choices: tuple[Any, ...]
    required: bool
    description: str

    @cached_property
    def labels(self) -> set[str]:
        """The stems by which a prompt may point at it: `learning_rate` has "learn", "rat" and "lr"."""
        words = parts(self.name)
        initials = {"".join(word[0] for word in words)} if len(words) > 1 else set()
        return {stem(self.name), *(stems(self.name) or map(stem, words)), *initials}

    @property
    def takes_file(self) -> bool:
        return not _FILES.isdisjoint(parts(self.name))

    @property
    def names_a_thing(self) -> bool:
        return not _THINGS.isdisjoint(parts(self.name)[-1:])

    @property
    def expects(self) -> str:
        one = f"one of {', '.join(map(str, self.choices))}" if self.choices else _KINDS[self.kind][0]
        return f"a list, each item {one}" if self.many else one

    @property
    def example(self) -> str:
        one = json.dumps(self.choices[0]) if self.choices else _KINDS[self.kind][1]
        if self.kind == "string" and self.takes_file and not self.choices:
            one = "data.csv"
        return f"{self.name}=[{one}]" if self.many else f"{self.name}={one}"

    def convert(self, value: Any) -> Any:
        """`value` as this parameter's type, or ValueError."""
        if self.many:
            items = value.split(",") if isinstance(value, str) else value
            return [replace(self, many=False).convert(item) for item in _as_list(items)]
        text = str(value).strip()
        amount = value if type(value) in (int, float) else number(text)
        converted: Any = None
        if self.choices:
            converted = next((one for one in self.choices if str(one).lower() == text.lower()), None)
        elif self.kind == "integer" and amount is not None and amount % 1 == 0:
            converted = int(amount)
        elif self.kind == "number":
            converted = amount
        elif self.kind == "boolean":
            converted = _TRUTHS.get(text.lower())
        elif self.kind == "object" and isinstance(value, dict):
            converted = value
        elif self.kind == "frame":
            converted = text.removeprefix("@")
        elif self.kind == "string" and not isinstance(value, list):
            converted = str(value)
        elif self.kind == "any":
            converted = {"true": True, "false": False}.get(text.lower(), value) if amount is None else amount
        if converted is None:
            raise ValueError(value)
        return converted


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


@dataclass(frozen=True)
class Signature:
    """A tool. `summary` is its description's first paragraph."""

    name: str
    summary: str
    name_stems: set[str]
    description_stems: set[str]
    parameters: list[Parameter]

    @property
    def takes_frame(self) -> bool:
        return any(parameter.kind == "frame" for parameter in self.parameters)

    @property
    def takes_expression(self) -> bool:
        texts = [one for one in self.parameters if one.kind in ("string", "any") and not one.choices]
        if any(one.name in _EXPRESSIONS for one in texts):
            return True
        words = self.description_stems & stems("arithmetic expression math maths")
        is_calculator = self.name_stems and self.name_stems <= with_synonyms(stems("calculate"))
        return len(texts) == 1 and bool(words or is_calculator)

    def introduced_by(self, word: str) -> Parameter | None:
        """The parameter that a preposition points at: in "Subtract b from a", "from" points at `a`."""
        if word not in ("from", "to", "by", "into") or len(self.parameters) < 2:
            return None
        for one in self.parameters:
            name = re.escape(one.name.lower()).replace("_", "[ _]")
            # "From a list" does not speak of `a`.
            ending = r"(?! (?!and\b)\w)" if one.name in FILLER else ""
            described = re.search(rf"\b{word} (?:the )?`?{name}\b{ending}", self.summary.lower())
            if described or not _ENDS.get(word, frozenset()).isdisjoint(parts(one.name)):
                return one
        subtracts = stem("subtract") in with_synonyms(self.name_stems) | self.description_stems
        if word == "from" and subtracts:
            return self.parameters["from the second" in self.summary.lower()]
        return None

    @property
    def example(self) -> str:
        """A prompt that calls it."""
        return " ".join([self.name, *(one.example for one in self.parameters if one.required)])

    def parameter(self, name: str) -> Parameter | None:
        """The parameter that `name=value` means."""
        exact = [one for one in self.parameters if one.name == name]
        close = exact or [one for one in self.parameters if stem(name) in one.labels]
        return close[0] if len(close) == 1 else None


def read_signature(spec: ToolSpec) -> Signature:
    description = spec.get("description", "").replace(BACKGROUND_NOTE, "").strip()
    summary = " ".join(description.split("\n\n")[0].split())
    schema = spec["inputSchema"].get("json", {})
    parameters = [
        _read_parameter(name, field, schema) for name, field in schema.get("properties", {}).items()
    ]
    name_stems = stems(spec["name"]) or stems(f"say {spec['name']}") - {"say"}  # A tool named `hello`.
    return Signature(spec["name"], summary, name_stems, stems(summary), parameters)


def _read_parameter(name: str, field: Any, schema: dict[str, Any]) -> Parameter:
    field = _plain(field, schema)
    description = field.get("description", "")
    many = field.get("type") == "array"
    item = _plain(field.get("items"), schema) if many else field
    kind = "frame" if description.startswith("DataFrame reference") else item.get("type")
    choices = tuple(item.get("enum") or ([item["const"]] if "const" in item else []))
    required = name in schema.get("required", ())
    parameter = Parameter(name, kind if kind in _KINDS else "any", many, choices, required, description)
    if parameter.kind != "any" or many or choices:
        return parameter
    # With no annotation, the name is all there is to go by.
    if parameter.names_a_thing or name in EXACT:
        return replace(parameter, kind="string")
    takes_lists = "anyOf" not in field or any(one.get("type") == "array" for one in _options(field))
    return replace(parameter, many=takes_lists and not _LISTS.isdisjoint(parts(name)[-1:]))


def _options(field: dict[str, Any]) -> list[dict[str, Any]]:
    return [one for one in field.get("anyOf", []) if isinstance(one, dict) and one.get("type") != "null"]


def _plain(field: Any, schema: dict[str, Any]) -> dict[str, Any]:
    """A field with its reference followed and one type: none for "number or text", else a union's first."""
    if not isinstance(field, dict):
        return {}
    options = _options(field)
    types = [one.get("type") for one in options if "enum" not in one and "const" not in one]
    if "string" in types and ("number" in types or "integer" in types):
        return {**field, "type": None}
    if "integer" in types and "number" in types:
        return {**field, "type": "number"}
    field = {**(options[0] if options else {}), **field}
    field = {**schema.get("$defs", {}).get(field.get("$ref", "").rpartition("/")[2], {}), **field}
    kinds = [kind for kind in _as_list(field.get("type")) if kind != "null"]
    return {**field, "type": kinds[0] if kinds else None}
