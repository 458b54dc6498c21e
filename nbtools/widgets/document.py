"""Requests to the notebook that is open in the page. The other side is js/src/document_request.ts."""

from __future__ import annotations

import uuid
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any

import anywidget
import traitlets

from ..imported import running_shell
from ..patches import control_channel
from ..render.html.assets import asset


class _PageRequest(anywidget.AnyWidget):
    """It is never displayed. The request is its first state, so it cannot arrive before its script."""

    _esm = asset("document.js")
    _request = traitlets.Dict().tag(sync=True)


def ask_document(request: dict[str, Any]) -> Future[dict[str, Any]]:
    """The page's answer, if one ever comes. Cancelling withdraws the request. Any thread may call this."""
    answer: Future[dict[str, Any]] = Future()
    address = str(uuid.uuid4())

    def receive(message: dict[str, Any], buffers: object) -> None:
        with suppress(InvalidStateError):  # It comes by the comm and the control channel, from each page.
            answer.set_result(message)

    def close(_: object) -> None:
        control_channel.stop_listening(address)
        widget.close()
        widget.layout.close()

    control_channel.listen(address, receive)
    widget = _PageRequest(_request={**request, "id": address})
    widget.on_msg(lambda _, *message: receive(*message))
    answer.add_done_callback(close)
    return answer


def offer_as_next_input(source: str) -> None:
    """For a front end that keeps its document to itself. It takes effect with the next reply to a cell."""
    shell = running_shell()
    # The shell's own `set_next_input` keeps only the last of several.
    shell.payload_manager.write_payload({"source": "set_next_input", "text": source, "replace": False}, False)
