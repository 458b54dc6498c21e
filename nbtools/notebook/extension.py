"""Loading and unloading the magics. Nothing heavy is imported until one is used."""

from __future__ import annotations

from typing import Any

from .magics import AgentMagics

_NAME = AgentMagics.__name__


def load(shell: Any) -> None:
    unload(shell)
    magics = AgentMagics(shell)
    shell.register_magics(magics)
    shell.input_transformers_post.append(magics.await_agent_cell)
    shell.events.register("post_run_cell", magics.last_error.note)
    shell.Completer.custom_matchers.append(magics.complete)


def unload(shell: Any) -> None:
    magics = shell.magics_manager.registry.pop(_NAME, None)
    if magics is None:
        return
    for table in shell.magics_manager.magics.values():
        table.pop("agent", None)
    shell.input_transformers_post.remove(magics.await_agent_cell)
    shell.events.unregister("post_run_cell", magics.last_error.note)
    shell.Completer.custom_matchers.remove(magics.complete)
