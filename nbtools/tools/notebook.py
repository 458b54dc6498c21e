"""`notebook_tools`: what a model needs to work in the user's notebook."""

from __future__ import annotations

import keyword
from typing import Annotated, Any

import pydantic
from strands import ToolContext
from strands.types.tools import ToolUse

from ..host import current_host
from ..imported import running_shell
from ..prompts.cells import PLACEMENTS, cells_text, history_text
from ..prompts.figures import image_block
from ..prompts.summary import clip
from ..prompts.variables import describe_variable, kind_and_size, near_miss, users_variables
from ..tasks.job import Job
from ..transcript.call import Call
from .adapters.function import Adapter
from .caller import Caller, PlainAgent, caller_in
from .decorators import tool
from .python import run_python
from .tool import Tool


def list_variables(tool_context: ToolContext | None = None) -> str:
    """List the user's variables, with their types and sizes."""
    variables = _share_names(tool_context)
    lines = [f"{name}: {kind_and_size(value)}" for name, value in reversed(variables.items())]
    return "\n".join(lines) or "There are no variables yet."


def inspect_variable(name: str, tool_context: ToolContext | None = None) -> Any:
    """Look at one variable: a table's columns, first rows and statistics, a function's source, or a figure.

    Args:
        name: The variable's name. It cannot be an expression.
    """
    name, variables, caller = name.strip().removeprefix("@"), users_variables(), _caller(tool_context)
    if name not in variables:
        advice = f" The nearest is {near}." if (near := near_miss(name)) else ""
        raise ValueError(f"There is no variable {clip(name, 80)!r}.{advice}")
    workspace = caller.workspace
    workspace.names.add(name)
    text, png = describe_variable(name, variables[name], caller.result_budget, as_image=workspace.see_figures)
    return text if png is None else {"status": "success", "content": [{"text": text}, image_block(png)]}


def read_cells(tool_context: ToolContext | None = None) -> str:
    """Read the notebook's cells and the gist of their outputs, nearest first."""
    _share_names(tool_context)
    cells = current_host().read_cells(_turn(tool_context))
    return history_text(running_shell()) if cells is None else cells_text(cells)


def add_cell(
    source: Annotated[str, pydantic.Field(pattern=r"\S")], tool_context: ToolContext | None = None
) -> str:
    """Add a code cell to the notebook, below this conversation and the cells that you added. It is not run.

    Use it to leave code that has worked, imports included, so that the notebook can repeat it without you.

    Args:
        source: The cell's Python code.
    """
    return PLACEMENTS[current_host().add_cell(_turn(tool_context), source.strip("\n"))]


def save_result(task_id: str, name: str, tool_context: ToolContext | None = None) -> str:
    """Store the result of a finished task in a variable of the user's.

    Args:
        task_id: The task's id.
        name: The variable's name.
    """
    workspace = _caller(tool_context).workspace
    workspace.assign(name, value := workspace.result_of(task_id))
    return f"{name} now holds the result: {kind_and_size(value)}."


class _InNamespace(Adapter):
    in_namespace = True


class _AddCell(_InNamespace):
    async def approve(self, call: Call, arguments: dict[str, Any], caller: Caller) -> str | None:
        approved = arguments["source"].strip() in caller.workspace.approved_code
        return None if approved else await caller.approve(call)


class _SaveResult(_InNamespace):
    def job(self, tool_use: ToolUse, state: dict[str, Any], caller: Caller) -> tuple[Job, dict[str, Any]]:
        """What would fail anyway is refused before the user is asked."""
        job, arguments = super().job(tool_use, state, caller)
        if not (name := arguments["name"]).isidentifier() or keyword.iskeyword(name):
            raise ValueError(f"{clip(name, 80)!r} cannot be a variable's name.")
        caller.workspace.result_of(arguments["task_id"])
        return job, arguments

    async def approve(self, call: Call, arguments: dict[str, Any], caller: Caller) -> str | None:
        name, namespace = arguments["name"], current_host().namespace
        if name not in namespace:
            return None
        return await caller.approve(call, f"it replaces {name} ({kind_and_size(namespace[name])}).")


def _caller(context: ToolContext | None) -> Caller:
    return (context and caller_in(context.invocation_state)) or PlainAgent()


def _turn(context: ToolContext | None) -> Any:
    """The turn's record. A voice agent's caller serves many turns, and has none."""
    return getattr(_caller(context), "record", None)


def _share_names(context: ToolContext | None) -> dict[str, Any]:
    """Let the model pass any of the variables to a tool."""
    variables = {name: value for name, value in users_variables().items() if not name.startswith("_")}
    _caller(context).workspace.names.update(variables)
    return variables


notebook_tools: list[Tool] = [
    tool(_InNamespace(list_variables, "list_variables")),
    tool(_InNamespace(inspect_variable, "inspect_variable")),
    tool(_InNamespace(read_cells, "read_cells")),
    run_python,
    tool(_AddCell(add_cell, "add_cell"), approve=True),
    tool(_SaveResult(save_result, "save_result"), approve=True),
]
"""The tools with which an agent sees variables and cells, runs code, and adds cells."""
