"""Jupyter widgets for Strands agents: slow tools run in the background and wake the agent."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from . import host as _host

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from .agent.async_agent import AsyncAgent
    from .agent.turn import Turn
    from .render.custom_renderers import register_renderer
    from .tasks.batches.batch import Batch
    from .tasks.manager import AsyncTaskResult, AsyncToolManager
    from .tasks.progress import progress
    from .tasks.searches.search import Search
    from .tasks.task import Task
    from .tasks.tool_context import TaskCancelled, ToolRunContext, notify
    from .tools.decorators import tool, tool_async
    from .tools.notebook import notebook_tools
    from .tools.python import run_python
    from .updates import Metrics, Part, Progress, Rows
    from .voice.voice_agent import VoiceAgent
    from .widgets.review import Review
    from .widgets.table import Table

__all__ = [
    "AsyncAgent",
    "AsyncTaskResult",
    "AsyncToolManager",
    "Batch",
    "Metrics",
    "Part",
    "Progress",
    "Review",
    "Rows",
    "Search",
    "Table",
    "Task",
    "TaskCancelled",
    "ToolRunContext",
    "Turn",
    "VoiceAgent",
    "notebook_tools",
    "notify",
    "progress",
    "register_renderer",
    "run_python",
    "tool",
    "tool_async",
]

# Importing Strands takes a second or more, so a name is imported when it is first used.
_HOMES = {
    "AsyncAgent": "agent.async_agent",
    "AsyncTaskResult": "tasks.manager",
    "AsyncToolManager": "tasks.manager",
    "Batch": "tasks.batches.batch",
    "Metrics": "updates",
    "Part": "updates",
    "Progress": "updates",
    "Review": "widgets.review",
    "Rows": "updates",
    "Search": "tasks.searches.search",
    "Table": "widgets.table",
    "Task": "tasks.task",
    "TaskCancelled": "tasks.tool_context",
    "ToolRunContext": "tasks.tool_context",
    "Turn": "agent.turn",
    "VoiceAgent": "voice.voice_agent",
    "notebook_tools": "tools.notebook",
    "notify": "tasks.tool_context",
    "progress": "tasks.progress",
    "register_renderer": "render.custom_renderers",
    "run_python": "tools.python",
    "tool": "tools.decorators",
    "tool_async": "tools.decorators",
}
_MODULES = ("events", "testing")


def __getattr__(name: str) -> object:
    if name in _MODULES:
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'nbtools' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*__all__, *_MODULES})


def load_ipython_extension(shell: InteractiveShell) -> None:
    """Register `%agent`, `%%agent` and `%%background`. IPython calls this for `%load_ext nbtools`."""
    from .notebook import extension

    extension.load(shell)


def unload_ipython_extension(shell: InteractiveShell) -> None:
    """Remove the magics, and undo every patch. IPython calls this for `%unload_ext nbtools`."""
    from .patches.registry import undo_all

    undo_all()


def _choose_host() -> _host.Host:
    import sys

    from .imported import running_shell
    from .patches.marimo_runtime import marimo_session

    if marimo_session():
        from .notebook.marimo_host import MarimoHost

        return MarimoHost()
    shell = running_shell()
    if shell is not None and getattr(shell, "kernel", None) is not None:
        from .notebook.kernel_host import kernel_host

        return kernel_host(shell).attach()
    from .terminal.host import TerminalHost

    return TerminalHost(shell.user_ns if shell else vars(sys.modules["__main__"]))


_host.choose_with(_choose_host)
