"""Asking a model for an instance of a type, and reading its answer."""

from __future__ import annotations

import functools
import json
import re
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from .summary import clip

_FENCED = re.compile(r"```(?:json)?\s*(.*?)```", re.DOTALL)


class InvalidAnswer(ValueError):
    """The model's reply is not an instance of the type that was asked for."""


class Form:
    """A type that pydantic can read from JSON."""

    def __init__(self, output: Any) -> None:
        self._name = getattr(output, "__name__", str(output))
        try:
            self._adapter: TypeAdapter[Any] = TypeAdapter(output)
            schema = json.dumps(self._adapter.json_schema(), ensure_ascii=False)
        except (PydanticUserError, NameError, TypeError) as error:
            raise TypeError(
                "output is a type that JSON can hold, such as a pydantic model, a dataclass, an Enum or int; "
                f"not {self._name}."
            ) from error
        self.instruction = (
            f"Reply with one JSON value and nothing else. It must fit this JSON Schema:\n{schema}"
        )

    def read(self, text: str) -> Any:
        """Models put JSON into a code block, and leave the quotes off a lone string."""
        problems: list[Any] = []
        for candidate in (text, *_FENCED.findall(text)[:1], json.dumps(text)):
            try:
                return self._adapter.validate_json(candidate)
            except ValidationError as error:
                if not problems or problems[0]["type"] == "json_invalid":
                    problems = error.errors()
        found = "; ".join(
            f"{'.'.join(map(str, one['loc'])) or 'the reply'}: {one['msg']}" for one in problems[:5]
        )
        raise InvalidAnswer(f"The model's reply {clip(text, 200)!r} is no {self._name} ({found}).")


@functools.lru_cache(maxsize=64)
def form_of(output: Any) -> Form:
    return Form(output)


def correction(error: InvalidAnswer) -> str:
    return f"{error} Reply again, with only JSON that fits the schema."
