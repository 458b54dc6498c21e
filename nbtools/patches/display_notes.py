"""Adds notes on an object to the metadata of its display in a task.

A display holds a figure's pixels, or a script that draws it. Its titles and its data are known only here.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .registry import patch, replace
from .threads import acting_for


@patch
def note_displays(shell: Any, key: str, notes_on: Callable[[Any], object]) -> None:
    def noting(usual: Callable[..., Any]) -> Callable[..., Any]:
        def format_with_notes(value: Any, *args: Any, **kwargs: Any) -> Any:
            bundle, metadata = usual(value, *args, **kwargs)
            if bundle and (sink := acting_for()) and sink.is_open:
                with suppress(Exception):  # The display itself must go ahead.
                    metadata = {**metadata, key: notes} if (notes := notes_on(value)) else metadata
            return bundle, metadata

        return format_with_notes

    replace(shell.display_formatter, "format", noting)
