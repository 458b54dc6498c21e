"""The text of settled views for papermill's log, which has each new output but no update of one."""

from __future__ import annotations

import os
import uuid
from functools import cache
from importlib import import_module

from IPython.display import display


def log_text(text: str) -> None:
    """Display it and blank it again, so that the notebook does not show the view twice."""
    if os.environ.get("NBTOOLS_LOG_VIEWS") == "1" or _runner_logs_output():
        display_id = uuid.uuid4().hex
        for shown, update in ((text, False), ("", True)):
            display({"text/plain": shown}, raw=True, display_id=display_id, update=update)  # type: ignore[no-untyped-call]


@cache
def _runner_logs_output() -> bool:
    psutil = import_module("psutil")  # It comes with ipykernel.
    try:
        return any("--log-output" in parent.cmdline() for parent in psutil.Process().parents()[:2])
    except psutil.Error:
        return False
