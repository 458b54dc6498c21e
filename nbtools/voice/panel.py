"""The voice panel: the chat's view of the conversation, with the audio controls in it."""

from __future__ import annotations

import dataclasses
import logging
import weakref
from collections.abc import Sequence
from typing import Any

import anywidget
import traitlets
from markupsafe import Markup

from ..host import current_host
from ..patches import control_channel
from ..render.fragments import Fragment
from ..render.html.assets import asset
from ..render.html.renderer import Renderer
from ..render.rate_limits import MESSAGES
from ..render.view_kinds import CHAT
from ..transcript.conversation import Conversation
from ..transcript.failures import describe
from ..widgets.live import LiveView
from .driver import VoiceDriver

logger = logging.getLogger("nbtools.voice")


class Controls(anywidget.AnyWidget):
    """Carries audio and clicks between the page and a driver. The other side is js/src/voice/.

    Messages arrive on the shell's or the control thread; the rest belongs to the engine's loop.
    The kernel keeps every widget for ever, so this one leaves it to the chat's view to keep the driver
    alive, for as long as a page shows it.
    """

    _esm = asset("voice.js")
    _address = traitlets.Unicode().tag(sync=True)
    _state = traitlets.Dict().tag(sync=True)

    def __init__(self, driver: VoiceDriver) -> None:
        self._driver = weakref.ref(driver)
        #: The token of the one page that has the microphone and the speakers.
        self._page = ""
        super().__init__(_state=self._current(driver, results_wait=False))
        if control_channel.listen(self.model_id, self._arrive):
            self._address = self.model_id
        self.on_msg(self._arrive_by_comm)
        driver.watch(lambda: self._refresh(driver))

    def _arrive_by_comm(self, _: object, message: dict[str, Any], buffers: Sequence[Any]) -> None:
        MESSAGES.spend(2)  # The kernel answers each with a "busy" and an "idle".
        self._arrive(message, buffers)

    def _arrive(self, message: dict[str, Any], buffers: Sequence[Any]) -> None:
        if driver := self._driver():
            driver.spawn(self._receive(driver, message, b"".join(buffers)))
        else:
            self._state = {**self._state, "error": "This agent no longer exists. Run the cell again."}

    async def _receive(self, driver: VoiceDriver, message: dict[str, Any], pcm: bytes) -> None:
        match message:
            case {"hello": True}:
                self._tell({"hello": True}, [])
            case {"start": str(page)}:
                await driver.connection.open()
                self._page, driver.speaker.page = page, self._tell
                self._refresh(driver)
            case {"stop": True}:
                await driver.connection.stop()
            case {"page": page} if page != self._page:
                pass
            case {"sounding": bool(sounding)}:
                driver.page_reports(sounding=sounding)
                if pcm:
                    driver.microphone.put(pcm)
                if message.get("receipt"):
                    self._tell({"receipt": True}, [])
            case {"cut": int(reply)}:
                driver.speaker.cut(reply)
            case {"problem": str(problem)}:
                logger.info("The page reports: %s", problem)

    def _tell(self, message: dict[str, Any], buffers: list[bytes]) -> None:
        MESSAGES.spend()
        self.send(message, buffers)

    def _refresh(self, driver: VoiceDriver) -> None:
        if driver.connection.phase in ("stopping", "stopped"):
            self._page, driver.speaker.page = "", None
        self._state = self._current(driver, results_wait=driver.results_wait)

    def _current(self, driver: VoiceDriver, *, results_wait: bool) -> dict[str, Any]:
        connection = driver.connection
        return {
            "phase": connection.phase,
            "error": _sentence(connection.error) if connection.error else "",
            "page": self._page,
            "rate": driver.microphone.rate,
            "typed_only": driver.dialogue.read_aloud,
            "model": driver.model_label,
            "results_wait": results_wait,
        }


class Panel:
    """Saved, it is the transcript alone, so it has no dead controls."""

    def __init__(self, driver: VoiceDriver, conversation: Conversation) -> None:
        self._driver, self._conversation = driver, conversation
        self._view: LiveView[Conversation] | None = None

    def display(self) -> None:
        if current_host().loop is None:
            print("The voice panel needs a notebook. Here, use start() and send_async().")
            return
        if self._view is None:
            slot = Markup('<div><div data-widget="{}"></div></div>').format(Controls(self._driver).model_id)
            controls = Fragment("controls", slot)
            kind = dataclasses.replace(CHAT, draw=lambda *what: _with_controls(controls, *what))
            self._view = LiveView(self._conversation, kind, own_layout=False)
        self._view.widget._ipython_display_()


def _with_controls(controls: Fragment, renderer: Renderer, conversation: Conversation) -> Fragment:
    view = CHAT.draw(renderer, conversation)
    if not renderer.live:
        return view
    (chat,) = view.children or []
    heading, *rest = chat.children or []
    chat = Fragment(chat.key, Markup(chat.html), [heading, controls, *rest])
    return Fragment(view.key, Markup(view.html), [chat])


def _sentence(error: BaseException) -> str:
    own_words = type(error) in (ValueError, ImportError, RuntimeError, TimeoutError) and str(error)
    return str(error) if own_words else describe(error)
