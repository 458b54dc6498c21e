"""What a tool does, apart from how it is called."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ...tasks.job import Job
from ...tasks.parameters import job_for
from ..schema import Schema

if TYPE_CHECKING:
    from strands.types.tools import ToolUse

    from ..caller import Caller


class Adapter:
    """A function, and what the model is shown of it. Subclasses adapt other tools and whole agents."""

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self.function = function
        self.name = name

    @property
    def description(self) -> str:
        return self._schema.description

    @property
    def input_schema(self) -> dict[str, Any]:
        return dict(self._schema.json)

    def job(self, tool_use: ToolUse, state: dict[str, Any], caller: Caller) -> tuple[Job, dict[str, Any]]:
        """The job for a model's call, and its arguments by name. `state` is Strands' invocation state."""
        # The input belongs to the history, which a tool that changes its arguments must not rewrite.
        arguments = self._schema.arguments(copy.deepcopy(tool_use["input"]), caller.resolve)
        return job_for(self.function, (), arguments)

    @functools.cached_property
    def _schema(self) -> Schema:
        """Made when an agent first asks, so a tool that is only started by hand may take any types."""
        return Schema(self.function, self.name)
