"""Running Python source as a cell would: top-level `await`, magics, and the value of the last line."""

from __future__ import annotations

import ast
import asyncio
import ctypes
import inspect
import itertools
import linecache
import queue
import sys
import threading
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, nullcontext
from types import CodeType
from typing import Any

from ..context import current_sink
from ..host import current_host
from ..patches.call_prints import prints_to_card
from ..patches.cell_io import confined_cell_io
from ..patches.pyplot import separate_figures, take_open_figures
from ..prompts.figures import NOTES, figure_notes, matplotlib_figure
from ..tasks.run import Run
from ..tasks.tool_context import TaskCancelled
from ..transcript.figures import as_display, figure_of
from .held_variables import Wait, running_holds, wait_in_card
from .mentions import Mentions, parse_cell

_numbers = itertools.count(1)


class Source:
    """Compiled as it is made, so that nothing runs of code that has a syntax error."""

    def __init__(self, code: str, label: str = "run_python") -> None:
        self.code = code
        self._name = name = f"<{label} {next(_numbers)}>"
        linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
        module = parse_cell(code, name)
        #: The variables that it may set.
        self.names = set(filter(None, map(_assigned, ast.walk(module))))
        has_value = module.body and isinstance(module.body[-1], ast.Expr) and not code.rstrip().endswith(";")
        last = module.body.pop() if has_value else None
        self._steps = [self._compile(module, "exec")]
        if _awaits(self._steps[0]):
            # A statement that does not await must not hold up a loop.
            self._steps = [self._compile(ast.Module([one], []), "exec") for one in module.body]
        if isinstance(last, ast.Expr):
            self._steps.append(self._compile(ast.Expression(last.value), "eval"))

    def run(self, namespace: dict[str, Any], loop: asyncio.AbstractEventLoop, run: Run | None) -> Any:
        """On this thread, except that statements which await run on `loop`. Cancelling `run` stops it."""
        value = None
        with confined_cell_io():
            for step in self._steps:
                if _awaits(step):
                    value = _await(eval(step, namespace), loop, run)
                else:
                    with _interrupted_by_cancel(run):
                        value = eval(step, namespace)
        return value

    def _compile(self, tree: ast.Module | ast.Expression, mode: str) -> CodeType:
        code: CodeType = compile(tree, self._name, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        return code


def run_in_card(source: Source, loop: asyncio.AbstractEventLoop) -> Any:
    """Run among the user's variables. Its output and its value, which is returned, go to the current card."""
    host, run = current_host(), current_sink.get()
    assert isinstance(run, Run)
    if holds := running_holds():
        wait_in_card(Wait(Mentions(source.code), holds), run)
    if run.cancelled:
        raise TaskCancelled
    separate_figures()
    value = None
    try:
        with nullcontext() if host.captures_output else prints_to_card(run):
            value = source.run(host.namespace, loop, run)
    finally:
        _show_open_figures(run, but=figure_of(value))
    first = value[0] if isinstance(value, list) and value else value
    # The artists that `plt.plot` or `plt.title` returns are of no use to anyone.
    if figure_of(value) is None and matplotlib_figure(first) is not None:
        value = None
    if value is not None:
        run.partial(value)
    return value


def _show_open_figures(run: Run, but: Any) -> None:
    """As any tool's are shown, but with the descriptions that a model gets."""
    for figure in take_open_figures():
        if figure is not but and figure.axes and run.is_open:
            shown = as_display(figure)
            if "image/png" in shown.bundle:
                shown.metadata[NOTES] = figure_notes(figure)
            run.write(shown)


def _assigned(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
    return None


def _awaits(code: CodeType) -> bool:
    return bool(code.co_flags & inspect.CO_COROUTINE)


def _await(statement: Coroutine[Any, Any, Any], loop: asyncio.AbstractEventLoop, run: Run | None) -> Any:
    async def outcome() -> tuple[Any, BaseException | None]:
        try:
            return await statement, None
        except asyncio.CancelledError:
            return None, TaskCancelled()
        except BaseException as error:  # `SystemExit` in a task would end the loop.
            return None, error

    def start() -> None:
        task = loop.create_task(outcome())
        task.add_done_callback(
            lambda _: ended.put((None, TaskCancelled()) if task.cancelled() else task.result())
        )
        if run:
            run.on_cancel(lambda: task.done() or loop.call_soon_threadsafe(task.cancel))

    ended: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()
    loop.call_soon_threadsafe(start)
    value, error = ended.get()
    if error is not None:
        raise error
    return value


@contextmanager
def _interrupted_by_cancel(run: Run | None) -> Iterator[None]:
    """Raise `TaskCancelled` in this thread at its next line of Python, as an interrupt does in a cell."""
    thread, lock, inside = threading.get_ident(), threading.Lock(), True

    def interrupt() -> None:
        # Code that cancels its own task would take the exception here. It stops at its next statement.
        if run and (finisher := run.finisher) and finisher.ident == thread:
            return
        with lock:
            if inside:
                _raise_cancelled_in(thread)

    try:
        if run:
            run.on_cancel(interrupt)
        yield
    finally:
        with lock:  # A pending exception is raised as this ends, not in the thread's next task.
            inside = False


def _raise_cancelled_in(thread: int) -> None:
    """Python 3.11 flags the whole interpreter until some thread takes such an exception.

    Debuggers and profilers spin on that flag, and `thread` may stay blocked. So this thread takes one too.
    """
    raise_in, error = ctypes.pythonapi.PyThreadState_SetAsyncExc, ctypes.py_object(TaskCancelled)
    raise_in(ctypes.c_ulong(thread), error)
    if sys.version_info < (3, 12):
        try:  # noqa: SIM105 - under a debugger, a call of `suppress` would spin too.
            raise_in(ctypes.c_ulong(threading.get_ident()), error)
        except TaskCancelled:
            pass
