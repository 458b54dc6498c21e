"""Sends what a task prints or displays to its own card, and leaves all other output alone."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from ..tools.context import Sink, current_sink
from ..transcript.log import Displayed, Printed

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

    # The class is patched, because logging handlers keep the streams that they were made with, and
    # IPython puts a `write` of its own on each stream while a cell runs.
    _capture_streams(OutStream)
    _capture_displays(shell.display_pub)


def _sink() -> Sink | None:
    """The call on whose behalf this code runs."""
    if (sink := current_sink.get()) is not None:
        return sink
    return None


def _capture_streams(stream_type: Any) -> None:
    write, flush = stream_type.write, stream_type.flush

    @functools.wraps(write)
    def captured_write(stream: Any, string: str) -> Any:
        sink = _sink()
        if sink is None or not isinstance(string, str):
            return write(stream, string)
        sink.write(Printed(stream.name, string))
        return len(string)

    @functools.wraps(flush)
    def captured_flush(stream: Any) -> None:
        if _sink() is None:
            flush(stream)

    stream_type.write, stream_type.flush = captured_write, captured_flush


def _capture_displays(publisher: Any) -> None:
    publish, clear_output = publisher.publish, publisher.clear_output

    @functools.wraps(publish)
    def captured_publish(data: dict[str, Any], metadata: Any = None, *args: Any, **options: Any) -> None:
        if (sink := _sink()) is None:
            publish(data, metadata, *args, **options)
        else:
            display_id = (options.get("transient") or {}).get("display_id")
            sink.write(Displayed(dict(data), metadata or {}, display_id, bool(options.get("update"))))

    @functools.wraps(clear_output)
    def captured_clear_output(wait: bool = False) -> None:
        if (sink := _sink()) is None:
            clear_output(wait)
        else:
            sink.write(Displayed({}, update=wait))

    publisher.publish, publisher.clear_output = captured_publish, captured_clear_output
