"""A way from the page to the kernel that a blocking cell does not close.

A widget's messages queue behind the running cell. The kernel's control channel has a thread of its own, in
ipykernel 6 and 7. Subshells would do on 7 only, and each message on one would become the parent of whatever
the user's threads print.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from IPython.core.getipython import get_ipython

MESSAGE_TYPE = "nbtools_voice"

Receiver = Callable[[dict[str, Any], Sequence[Any]], None]
_receivers: dict[str, Receiver] = {}


def listen(address: str, receiver: Receiver) -> bool:
    """Call `receiver`, on the control thread, with what is sent to `address`. False if it cannot be."""
    kernel: Any = getattr(get_ipython(), "kernel", None)
    if not hasattr(kernel, "control_handlers"):
        return False
    if MESSAGE_TYPE not in kernel.control_handlers:
        kernel.control_handlers[MESSAGE_TYPE] = _handle
        _keep_status(kernel)
    _receivers[address] = receiver
    return True


def _handle(stream: object, identities: object, message: dict[str, Any]) -> None:
    if receiver := _receivers.get(message["content"].get("to")):
        receiver(message["content"], message["buffers"])


def _keep_status(kernel: Any) -> None:
    """A "busy" and an "idle" for each chunk of audio would flicker, and show a running cell as ended."""
    publish = getattr(kernel, "_publish_status", None)
    if publish is None:
        return

    def publish_others(status: str, channel: str, *args: Any, **kwargs: Any) -> None:
        if channel != "control" or kernel.get_parent("control").get("msg_type") != MESSAGE_TYPE:
            publish(status, channel, *args, **kwargs)

    kernel._publish_status = publish_others
