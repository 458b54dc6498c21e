"""The tools in a module or a file that the user names."""

from __future__ import annotations

import importlib
import importlib.util
import sys
import traceback
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from strands.types.tools import AgentTool

from ..tools import decorators
from ..tools.python import run_python
from ..tools.tool import Tool


def load_tools(sources: list[str]) -> list[AgentTool]:
    """Raises `ValueError` for a source that is missing, fails or has no tools, and for two of one name."""
    found: dict[str, tuple[AgentTool, str]] = {}
    for source in dict.fromkeys(sources):
        for tool in _tools_in(_load(source), source):
            first, home = found.setdefault(tool.tool_name, (tool, source))
            if first is not tool:
                raise ValueError(f"Two tools are named {tool.tool_name}: one in {home}, one in {source}.")
    return [tool for tool, _ in found.values()]


def in_foreground(tool: AgentTool) -> AgentTool:
    return decorators.tool(tool) if isinstance(tool, Tool) else tool


def _load(source: str) -> ModuleType:
    path = Path(source).expanduser()
    is_name = all(map(str.isidentifier, source.split("."))) and path.suffix != ".py"
    if path.suffix == ".ipynb":
        raise ValueError(f"--tools {source}: that is a notebook. Put the tools in a .py file.")
    if not is_name and not path.is_file():
        problem = "that is a folder" if source and path.is_dir() else "there is no such file"
        raise ValueError(f"--tools {source}: {problem}. Give a Python file or a module's name.")
    try:
        return importlib.import_module(source) if is_name else _run_file(path.resolve())
    except (Exception, SystemExit) as error:
        if is_name and isinstance(error, ModuleNotFoundError) and f"{source}.".startswith(f"{error.name}."):
            raise ValueError(
                f"--tools {source}: there is no such module. Give a Python file or a module's name."
            ) from error
        frames = error.__traceback__
        while frames and str(frames.tb_frame.f_globals.get("__name__")).startswith(("importlib", __name__)):
            frames = frames.tb_next
        cause = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
        raise ValueError(f"--tools {source}: loading it failed.\n{cause}") from error


def _run_file(path: Path) -> ModuleType:
    # As when Python runs it: the file can import its neighbours, and a worker process can import it.
    sys.path.append(str(path.parent))
    name = path.stem
    while name in sys.modules or not name.isidentifier():
        name = f"{name}_" if name.isidentifier() else "tools"
    loader = SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def _tools_in(module: ModuleType, source: str) -> list[AgentTool]:
    names = getattr(module, "__all__", None)
    # `from nbtools import *` brings run_python, which is used only if `__all__` lists it.
    tools = [
        value
        for name, value in vars(module).items()
        if isinstance(value, AgentTool)
        and (name in names if names is not None else not name.startswith("_") and value is not run_python)
    ]
    if not tools:
        raise ValueError(f"--tools {source}: it has no tools. Put @tool or @tool_async above a function.")
    return tools
