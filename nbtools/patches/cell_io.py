"""What code may do in a cell, but not on a task's thread.

`exit()` would end the kernel, `input()` would wait for ever or take another cell's answer, and a child
process would print to whichever cell is running.
"""

from __future__ import annotations

import _sitebuiltins
import builtins
import codecs
import functools
import inspect
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, NoReturn

from ..imported import running_shell
from .registry import patch, replace

#: Seconds that a child's output may lag behind its end. Its own children may hold the pipe for ever.
_LAG = 0.5
_READERS = "_nbtools_readers"

_inside: ContextVar[bool] = ContextVar("nbtools_cell_io", default=False)


@contextmanager
def confined_cell_io() -> Iterator[None]:
    shell = running_shell()
    _confine_exit(shell)
    _refuse_input(getattr(shell, "kernel", None))
    _relay_children()
    token = _inside.set(True)
    try:
        yield
    finally:
        _inside.reset(token)


def _instead(other: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def wrap(usual: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(usual)
        def either(*args: Any, **kwargs: Any) -> Any:
            return (other if _inside.get() else usual)(*args, **kwargs)

        return either

    return wrap


def _exit(*_: object, **__: object) -> NoReturn:
    raise SystemExit("exit() ended this code here. Python goes on, and its variables are kept.")


def _input(*_: object, **__: object) -> NoReturn:
    raise EOFError("Nobody can answer input() here. Put the value in the code, or in a variable.")


@patch
def _confine_exit(shell: Any) -> None:
    replace(_sitebuiltins.Quitter, "__call__", _instead(_exit))  # It closes stdin before it raises.
    if hasattr(shell, "ask_exit"):
        replace(shell, "ask_exit", _instead(_exit))


@patch
def _refuse_input(kernel: Any) -> None:
    if kernel is None:
        replace(builtins, "input", _instead(_input))
        return
    # The kernel swaps `input` for the length of each cell. Between cells, Python's own reads stdin.
    replace(kernel, "_input_request", _instead(_input))
    replace(sys.stdin, "readline", _instead(_input))


@patch
def _relay_children() -> None:
    replace(subprocess.Popen, "__init__", _piping)
    replace(subprocess.Popen, "wait", _draining)
    replace(os, "system", _instead(_system))


def _system(command: str) -> int:
    code = subprocess.call(command, shell=True)
    return code if os.name == "nt" else -code if code < 0 else code << 8


def _piping(start: Callable[..., None]) -> Callable[..., None]:
    def start_with_pipes(child: Any, *args: Any, **kwargs: Any) -> None:
        given, pipes = inspect.signature(start).bind(child, *args, **kwargs), []
        try:
            for name in ("stdout", "stderr"):
                if given.arguments.get(name) is None:
                    source, given.arguments[name] = os.pipe()
                    pipes.append(given.arguments[name])
                    vars(child).setdefault(_READERS, []).append(_relay(source, name))
            start(*given.args, **given.kwargs)
        finally:
            for pipe in pipes:
                os.close(pipe)

    return _instead(start_with_pipes)(start)


def _relay(source: int, name: str) -> threading.Thread:
    def read() -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with open(source, "rb", buffering=0) as pipe:
            while data := pipe.read(65_536):
                getattr(sys, name).write(decoder.decode(data))

    reader = threading.Thread(target=copy_context().run, args=[read], name="nbtools-child", daemon=True)
    reader.start()
    return reader


def _draining(wait: Callable[..., int]) -> Callable[..., int]:
    @functools.wraps(wait)
    def wait_for_output(child: Any, *args: Any, **kwargs: Any) -> int:
        code = wait(child, *args, **kwargs)
        for reader in vars(child).pop(_READERS, ()):
            reader.join(_LAG)
        return code

    return wait_for_output
