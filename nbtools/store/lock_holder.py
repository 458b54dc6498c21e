"""Naming the process that has a session open."""

from __future__ import annotations

import os
import socket
import time
from typing import Any


def this_process() -> dict[str, Any]:
    # Jupyter's server gives a kernel the path of its notebook.
    notebook = os.path.basename(os.environ.get("JPY_SESSION_NAME", ""))
    since = time.strftime("%Y-%m-%d %H:%M")
    return {"pid": os.getpid(), "host": socket.gethostname(), "notebook": notebook, "since": since}


def name_of(holder: Any) -> str:
    match holder:
        case {"pid": pid, "host": host, "notebook": notebook, "since": since}:
            process = f"process {pid} on {host}, since {since}"
            return f"the kernel of {notebook} ({process})" if notebook else process
    return "another process"


def is_live_local_process(holder: Any) -> bool:
    """Whether it is another process on this machine, and still there."""
    match holder:
        # On Windows, signal 0 is a Ctrl-C.
        case {"pid": int(pid), "host": host} if os.name == "posix" and 0 < pid != os.getpid():
            try:
                os.kill(pid, 0)
            except (OSError, OverflowError):
                return False
            return bool(host == socket.gethostname())
    return False
