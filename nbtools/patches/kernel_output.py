"""Sends what a task prints or displays to its own card, and leaves all other output alone."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..transcript.log import Displayed, Printed
from . import pyplot
from .threads import acting_for, follow_threads

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

_installed = False


def install(shell: InteractiveShell) -> None:
    """Start capturing. Calling it again does nothing."""
    global _installed
    if _installed:
        return
    _installed = True
    from ipykernel.iostream import OutStream

    _capture_streams(OutStream)
    _capture_displays(shell.display_pub)
    follow_threads()
    pyplot.install()


def _capture_streams(stream_type: Any) -> None:
    """Change the streams' class, because logging handlers keep the streams that they were made with.

    `write` becomes a property: around each cell IPython sets a `write` on the stream itself, which would
    hide a method of the class, and which keeps all that passes through it in the history.
    """
    plain_write, plain_flush = stream_type.write, stream_type.flush

    def usual_write(stream: Any) -> Callable[[str], Any]:
        return vars(stream).get("write") or functools.partial(plain_write, stream)

    def captured_write(stream: Any, text: str) -> Any:
        sink = acting_for()
        if sink is None or not isinstance(text, str):
            return usual_write(stream)(text)
        sink.write(Printed(stream.name, text))
        return len(text)

    def get_write(stream: Any) -> Callable[[str], Any]:
        return usual_write(stream) if acting_for() is None else functools.partial(captured_write, stream)

    def set_write(stream: Any, write: Callable[[str], Any]) -> None:
        restored = isinstance(write, functools.partial) and write.func is captured_write
        vars(stream)["write"] = None if restored else write

    @functools.wraps(plain_flush)
    def flush(stream: Any) -> None:
        # A real flush waits for the kernel's I/O thread, and logging asks for one after each record.
        if acting_for() is None:
            plain_flush(stream)

    stream_type.write = property(get_write, set_write, lambda stream: vars(stream).pop("write", None))
    stream_type.flush = flush


def _capture_displays(publisher: Any) -> None:
    publish, clear_output = publisher.publish, publisher.clear_output

    @functools.wraps(publish)
    def captured_publish(data: dict[str, Any], metadata: Any = None, *args: Any, **options: Any) -> None:
        if (sink := acting_for()) is None:
            publish(data, metadata, *args, **options)
        else:
            display_id = (options.get("transient") or {}).get("display_id")
            update = bool(options.get("update"))
            sink.write(Displayed(dict(data) or {"text/plain": ""}, metadata or {}, display_id, update))

    @functools.wraps(clear_output)
    def captured_clear_output(wait: bool = False) -> None:
        if (sink := acting_for()) is None:
            clear_output(wait)
        else:
            sink.write(Displayed({}, update=wait))

    publisher.publish, publisher.clear_output = captured_publish, captured_clear_output
