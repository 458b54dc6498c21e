"""Getting an approval answered at the keyboard."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from functools import partial
from threading import Lock

from ..tasks.loop_thread import in_daemon_thread
from ..transcript.approval import Approval
from ..transcript.failures import describe
from .painter import Painter

NOBODY = "It was denied, because there is nobody to ask: standard input is not a terminal."
_POLL = 0.05


class TerminalApprovals:
    """Asks one question at a time, off the agent's loop. Any thread may `add`."""

    def __init__(self, painter: Painter) -> None:
        #: Shows a question and gives the typed line; it may give up once the approval is decided.
        self.read_answer: Callable[[Approval, str], str] = self._from_keyboard
        self._painter = painter
        self._lock = Lock()
        self._last: futures.Future[None] | None = None

    def add(self, approval: Approval) -> None:
        if not _has_keyboard():
            approval.deny(NOBODY)
            return
        with self._lock:
            self._last = in_daemon_thread(partial(self._ask, approval, self._last), "nbtools-ask")

    def _ask(self, approval: Approval, earlier: futures.Future[None] | None) -> None:
        def read(question: str) -> str:
            try:
                return self.read_answer(approval, question) if approval.is_open else ""
            except OSError as error:
                approval.deny(f"It was denied, because the terminal cannot be read ({describe(error)}).")
                return ""

        futures.wait([earlier] if earlier else [])
        approval.ask_with(read)

    def _from_keyboard(self, approval: Approval, question: str) -> str:
        told = False
        with _Keyboard() as keyboard:
            while approval.is_open:
                if not keyboard.is_free():
                    if not told:
                        print(f"{approval.name} waits for approval. Call agent.wait() to be asked.")
                    told = True
                    while not _decided(approval, 10 * _POLL) and not keyboard.is_free():
                        pass
                elif (line := self._ask_once(approval, question, keyboard)) is not None:
                    return line
        return ""

    def _ask_once(self, approval: Approval, question: str, keyboard: _Keyboard) -> str | None:
        """The answer; None if the approval is decided, or the keyboard taken, before there is one."""
        over: futures.Future[None] = futures.Future()
        try:
            self._painter.pause(over).result()
            if not approval.is_open or not keyboard.is_free():
                return None
            keyboard.ask(f"\n{question}")
            while not _decided(approval, _POLL) and keyboard.is_free():
                if (line := keyboard.line()) is not None:
                    return line
            keyboard.say("\n")
            return None
        finally:
            over.set_result(None)


def _decided(approval: Approval, within: float) -> bool:
    return bool(futures.wait([approval.denial], within).done)


def _has_keyboard() -> bool:
    with suppress(AttributeError, OSError, ValueError):
        # A job in the shell's background is stopped when it reads the terminal.
        return sys.stdin.isatty() and (os.name == "nt" or os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp())
    return False


if sys.platform == "win32":
    import msvcrt

    class _Keyboard:
        def __enter__(self) -> _Keyboard:
            self._typed = ""
            return self

        def __exit__(self, *_: object) -> None:
            pass

        def is_free(self) -> bool:
            return not type(sys.stdout).__module__.startswith("prompt_toolkit")

        def say(self, text: str) -> None:
            for character in text.replace("\n", "\r\n"):
                msvcrt.putwch(character)

        def ask(self, question: str) -> None:
            while msvcrt.kbhit():
                msvcrt.getwch()
            self.say(question)

        def line(self) -> str | None:
            while msvcrt.kbhit():
                if (key := msvcrt.getwche()) == "\r":
                    self.say("\n")
                    return self._typed
                self._typed = self._typed[:-1] if key == "\b" else self._typed + key
            return None

else:
    import termios

    class _Keyboard:
        """The terminal, read without blocking: a blocked `input()` would take a later line for its answer."""

        def __enter__(self) -> _Keyboard:
            self._keys = os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK)
            return self

        def __exit__(self, *_: object) -> None:
            os.close(self._keys)

        def is_free(self) -> bool:
            """False while a line editor, such as IPython's prompt, reads the keys."""
            try:
                return bool(termios.tcgetattr(self._keys)[3] & termios.ICANON)
            except termios.error as error:
                raise OSError(*error.args) from error

        def say(self, text: str) -> None:
            with open("/dev/tty", "w", errors="backslashreplace") as terminal:
                terminal.write(text)

        def ask(self, question: str) -> None:
            # Discard what was typed before the question appeared.
            termios.tcflush(self._keys, termios.TCIFLUSH)
            self.say(question)

        def line(self) -> str | None:
            try:
                typed = os.read(self._keys, 4096)
            except BlockingIOError:
                return None
            if not typed.endswith(b"\n"):
                self.say("\n")
            return typed.decode(errors="replace")
