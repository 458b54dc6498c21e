"""Standard output, shared with the script's own prints."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any, Protocol

from ..patches.stream_writes import WrappedWrites

#: Seconds that finished text waits for the script to end the line that it has begun.
_LINE_WAIT = 1.0
_SAVE, _RESTORE, _DOWN = "\x1b7", "\x1b8", "\x1bD"
_CLEAR_BELOW = "\x1b[B\r\x1b[J"


class Screen(Protocol):
    """Where the painter's thread puts what it has drawn."""

    #: Whether there is text that it has yet to write.
    @property
    def is_behind(self) -> bool: ...

    def size(self) -> os.terminal_size | None:
        """None where only plain lines will do."""

    def paint(self, text: str, footer: list[str], *, busy: bool, at_once: bool) -> None:
        """Add `text` permanently, and replace the footer under it. `busy` says that more is to come."""


def is_terminal(stream: Any) -> bool:
    try:
        return bool(stream.isatty()) and os.environ.get("TERM") not in ("dumb", "unknown")
    except (AttributeError, OSError, ValueError):
        return False


class StandardOutput:
    """Writes to whatever `sys.stdout` is at that moment. Any thread may print meanwhile.

    The footer is drawn below the cursor, which stays where the script left it. So it never has to be found
    again by counting lines, and clearing it cannot take away what a subprocess or `input()` has written.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._writes = WrappedWrites(self._write_wrapper)
        self._held = ""
        self._held_since = 0.0
        self._mid_line = False
        self._footer: list[str] = []
        self._footer_on: Any = None
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset_after_fork)

    @property
    def is_behind(self) -> bool:
        return bool(self._held)

    def size(self) -> os.terminal_size | None:
        if not is_terminal(sys.stdout) or not _supports_escapes():
            return None
        with suppress(OSError, ValueError):
            if all(size := os.get_terminal_size(sys.stdout.fileno())):
                return size
        return os.terminal_size((80, 24))

    def paint(self, text: str, footer: list[str], *, busy: bool, at_once: bool) -> None:
        with self._lock:
            if not self._held:
                self._held_since = monotonic()
            self._held += text
            stream = sys.stdout
            # Terminal IPython's prompt is up, and it owns the lines below the cursor.
            if _is_prompt(stream):
                footer, self._footer_on, self._mid_line = [], None, False
            codes = ""
            if self._held and (at_once or not self._mid_line or monotonic() > self._held_since + _LINE_WAIT):
                codes = self._release(stream)
            if footer and (footer != self._footer or self._footer_on is not stream):
                codes += _footer_codes(footer)
                self._footer, self._footer_on = footer, stream
            elif not footer:
                codes = self._clearing(stream) + codes
            self._send(stream, codes)
            self._wrap_writes([stream, sys.stderr] if (busy or self._held) and not _is_prompt(stream) else [])

    def _release(self, stream: Any) -> str:
        """The held text, on a line of its own."""
        start = "\n" * self._mid_line
        if not _is_prompt(stream) and (size := self.size()):
            # A full row of spaces moves to a new line only if the cursor is in mid-line.
            start = self._clearing(stream) + " " * size.columns + "\r\x1b[K"
        text, self._held, self._mid_line = self._held, "", False
        return start + text

    def _clearing(self, stream: Any) -> str:
        drawn_on, self._footer_on = self._footer_on, None
        codes = f"{_SAVE}{_CLEAR_BELOW}{_RESTORE}"
        if drawn_on is not None and drawn_on is not stream:
            self._send(drawn_on, codes)
        return codes if drawn_on is not None and drawn_on is stream else ""

    def _send(self, stream: Any, text: str) -> None:
        if not text:
            return
        with suppress(AttributeError, OSError, ValueError):  # There is no stdout, or it has been closed.
            encoding = getattr(stream, "encoding", None) or "utf-8"
            data = _encoded(text, encoding)
            if os.name == "posix" and (own := sys.__stdout__) and stream is own:
                # Bypass the buffer: a daemon thread stuck inside it makes Python's exit hang or abort.
                stream.flush()
                left = memoryview(data)
                while left:
                    left = left[os.write(stream.fileno(), left) :]
            else:
                self._writes.original(stream)(data.decode(encoding))
                stream.flush()

    def _wrap_writes(self, streams: list[Any]) -> None:
        self._writes.apply_to(streams)
        self._mid_line &= bool(streams)

    def _write_wrapper(self, stream: Any, write: Callable[[str], Any]) -> Callable[[str], Any]:
        def listen(text: str) -> Any:
            with self._lock:
                if self._footer_on is not None:
                    self._send(self._footer_on, self._clearing(self._footer_on))
                written = write(text)
                if text and stream is sys.stdout:
                    self._mid_line = text[-1] != "\n"
                    if self._held and not self._mid_line:
                        self._send(stream, self._release(stream))
                return written

        return listen

    def _reset_after_fork(self) -> None:
        self._lock, self._held, self._footer_on = threading.RLock(), "", None
        self._wrap_writes([])


_IN_ASCII = str.maketrans(
    {"━": "#", "─": "-", "✓": "+", "✗": "x", "■": "-", "→": ">", "↳": ">", "·": "|", "…": "~", "•": "*"}
    | {"\N{MULTIPLICATION SIGN}": "x", "▌": "|"}
    | dict.fromkeys("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏", "*")
)


def _encoded(text: str, encoding: str) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError:
        return text.translate(_IN_ASCII).encode(encoding, "replace")


def _footer_codes(footer: list[str]) -> str:
    """Scroll to make room, and draw below the cursor without wrapping. The first line stays free."""
    rows = len(footer) + 1
    room = f"{_DOWN * rows}\x1b[{rows}A"
    lines = "".join(f"\x1b[B\r{line}" for line in footer)
    return f"{room}{_SAVE}\x1b[?7l{_CLEAR_BELOW}{lines}\x1b[?7h{_RESTORE}"


def _is_prompt(stream: Any) -> bool:
    return type(stream).__module__.startswith("prompt_toolkit")


def _supports_escapes() -> bool:
    """Windows' old console does not, unless it is asked to."""
    return os.name != "nt" or "WT_SESSION" in os.environ or "TERM_PROGRAM" in os.environ
