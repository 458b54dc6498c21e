"""Lets a page that has reloaded get its widgets back while a cell awaits, as `%%agent` does for an approval.

If ipywidgets' first way takes over four seconds, the page asks for the list of comms instead. ipykernel 7.4
lets only comm messages past an awaiting cell, so that request would wait for the cell, and the cell for a
click on a button that is not there.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from .registry import on_undo, patch, replace, require

_REQUEST = "comm_info_request"


@patch
def list_comms_during_await(kernel: Any) -> None:
    require(kernel, "_main_asyncio_lock", "_publish_status", "shell_handlers")
    #: For each request that was let past: the cell's own.
    passed: dict[str, Any] = {}
    usual_answer = kernel.shell_handlers[_REQUEST]

    def peeking(usual: Callable[..., Any]) -> Callable[..., Any]:
        def deserialize(frames: Any, content: bool = True, copy: bool = True) -> Any:
            message = usual(frames, content=content, copy=copy)
            # The kernel reads a header alone on this thread only to decide whether the message must wait.
            deciding = not content and threading.current_thread() is threading.main_thread()
            if deciding and message["header"]["msg_type"] == _REQUEST:
                passed[message["header"]["msg_id"]] = kernel.get_parent("shell")
                message["header"]["msg_type"] = "comm_msg"
            return message

        return deserialize

    async def answer(stream: Any, identities: Any, request: Any) -> None:
        await usual_answer(stream, identities, request)
        if (cell := passed.pop(request["header"]["msg_id"], None)) is not None:
            # The page takes no reply for complete without its "idle", which the kernel leaves out here.
            kernel._publish_status("idle", "shell", request)
            kernel._publish_status("busy", "shell", cell)

    replace(kernel.session, "deserialize", peeking)
    kernel.shell_handlers[_REQUEST] = answer
    on_undo(lambda: kernel.shell_handlers.update({_REQUEST: usual_answer}))
