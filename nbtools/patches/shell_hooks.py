"""What nbtools adds to IPython's shell, through the shell's public extension points."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .registry import insert, on_undo, patch, require


@patch
def call_on(shell: Any, event: str, callback: Callable[..., object]) -> None:
    require(shell.events, "callbacks")
    insert(shell.events.callbacks[event], callback)


@patch
def add_magics(shell: Any, magics: Any, transform: Callable[..., Any], complete: Callable[..., Any]) -> None:
    """`transform` rewrites a cell's lines, since a magic cannot `await`; `complete` is a completer."""
    require(shell, "input_transformers_post")
    require(shell.Completer, "custom_matchers")
    shell.register_magics(magics)
    insert(shell.input_transformers_post, transform)
    insert(shell.Completer.custom_matchers, complete)

    def remove_magics() -> None:
        shell.magics_manager.registry.pop(type(magics).__name__, None)
        for kind, names in magics.magics.items():
            for name in names:
                shell.magics_manager.magics[kind].pop(name, None)

    on_undo(remove_magics)
