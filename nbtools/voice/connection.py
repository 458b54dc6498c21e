"""The `BidiAgent`, and keeping it connected between a start and a stop."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from strands.bidi import BidiAgent
from strands.bidi.hooks import BidiAfterConnectionRestartEvent, BidiBeforeConnectionRestartEvent
from strands.bidi.models import AudioCapable, BidiModel
from strands.bidi.types import AudioDelta
from strands.hooks import AfterToolCallEvent, BeforeToolCallEvent, HookOrder

from ..agent.task_tools import add_task_tools
from ..invocation.side_calls import SideCalls
from ..prompts.tool_secrets import without_secrets
from ..prompts.wording import VOICE_PROMPT, joined
from ..secrets import mask_all
from ..tools.caller import CALLER
from ..transcript.failures import describe
from .dialogue import Dialogue
from .microphone import Microphone
from .names import model_maker
from .reply import Reply

Phase = Literal["stopped", "connecting", "connected", "reconnecting", "stopping"]

#: Seconds between the attempts to connect again.
BACK_OFF = (0.5, 1.5, 3.0, 6.0)
#: Seconds to connect, and to disconnect.
_OPENING, _CLOSING = 30.0, 2.0
#: A connection that has lasted this many seconds starts the count of failures afresh.
_STABLE_AFTER = 60.0

logger = logging.getLogger("nbtools.voice")

# A loop holds its tasks weakly, and a conversation must outlive the user's last reference to it.
_running: set[asyncio.Task[None]] = set()


@dataclass(frozen=True)
class ConnectionHooks:
    #: Gets each of the `BidiAgent`'s events.
    on_event: Callable[[Any], None]
    on_phase_change: Callable[[], None]
    #: Gets whether the tool calls that are under way keep running.
    on_lost: Callable[[bool], None]
    #: Awaited before a turn's tool runs. It returns why the tool is not to run, or None.
    before_tool: Callable[[Reply], Awaitable[str | None]]


class Connection:
    """It belongs to the engine's loop; any thread may read `phase` and `error`."""

    def __init__(
        self,
        model: BidiModel | str,
        tools: list[Any],
        options: dict[str, Any],
        dialogue: Dialogue,
        microphone: Microphone,
        hooks: ConnectionHooks,
    ) -> None:
        self.phase: Phase = "stopped"
        #: Why it is stopped or reconnecting, if something went wrong.
        self.error: BaseException | None = None
        self.agent: BidiAgent | None = None
        self._dialogue, self._microphone, self._hooks = dialogue, microphone, hooks
        self._make_model = model_maker(model)
        self._tools, self._options = tools, options
        self._task: asyncio.Task[None] | None = None
        self._settled = asyncio.Event()
        self._reading: asyncio.Timeout | None = None
        try:
            made = self._make_model()
        except Exception as error:
            self.error = error
        else:
            self._build(made)

    async def open(self) -> None:
        """Begin to connect, as soon as a stop that is under way has ended."""
        while self._task and self.phase == "stopping":
            await asyncio.wait([self._task])
        if self._task is None:
            self._settled = asyncio.Event()
            self._enter("connecting")
            self._task = asyncio.create_task(self._stay_connected())
            _running.add(self._task)
            self._task.add_done_callback(self._ended)

    async def start(self) -> None:
        await self.open()
        await self._settled.wait()
        if self.phase == "stopped" and self.error:
            raise self.error

    async def stop(self, why: Exception | None = None) -> None:
        task = self._task
        if task and self.phase != "stopping":
            self._enter("stopping", why)
            task.cancel()
        # Python 3.11's `wait_for`, which the clients use, swallows a cancel that comes with a message.
        while task and not (await asyncio.wait([task], timeout=2 * _CLOSING))[0]:
            task.cancel()

    def replace(self, why: Exception | None) -> None:
        """Open a new connection, with the history. With `why`, this one counts as lost."""
        if self._reading and self.phase == "connected":
            self._reading.reschedule(0)
            self._enter("reconnecting", why)

    def _build(self, model: BidiModel) -> BidiAgent:
        rate = _input_rate(model)
        options = dict(self._options)
        options["system_prompt"] = mask_all(joined(VOICE_PROMPT, options.get("system_prompt")))
        agent = BidiAgent(model=model, tools=self._tools, **options)
        # No hook sees the specifications on their way to the provider.
        specs = agent.tool_registry.get_all_tool_specs
        vars(agent.tool_registry)["get_all_tool_specs"] = lambda: without_secrets(specs())
        add_task_tools(agent)
        agent.add_hook(self._before_tool, BeforeToolCallEvent, order=HookOrder.SDK_LAST)
        agent.add_hook(_masked_text_only, AfterToolCallEvent, order=HookOrder.SDK_LAST)
        agent.add_hook(self._before_restart, BidiBeforeConnectionRestartEvent)
        agent.add_hook(self._after_restart, BidiAfterConnectionRestartEvent)
        self._dialogue.model_label = str((model.get_config() or {}).get("model_id", type(model).__name__))
        self._microphone.rate, self._dialogue.read_aloud = rate, not rate
        self.agent = agent
        return agent

    async def _stay_connected(self) -> None:
        agent = self.agent or self._build(await asyncio.to_thread(self._make_model))
        failures = 0
        while True:
            began, answered = time.monotonic(), self._dialogue.answered
            try:
                if await self._run_connection(agent):
                    continue
                return
            except Exception as error:
                if self._dialogue.answered > answered or time.monotonic() - began > _STABLE_AFTER:
                    failures = 0
                if not self._settled.is_set() or failures == len(BACK_OFF) or self.phase == "stopping":
                    raise
                logger.info("The connection was lost. Trying again.", exc_info=error)
                self._enter("reconnecting", error)
            await asyncio.sleep(BACK_OFF[failures])
            failures += 1

    async def _run_connection(self, agent: BidiAgent) -> bool:
        """One connection, from opening to closing. True if it was closed only to be replaced."""
        pump = None
        try:
            try:
                async with asyncio.timeout(_OPENING):
                    await agent.start({CALLER: (agent, self._dialogue.router)})
            except TimeoutError as error:
                raise TimeoutError(f"The model's service did not answer in {_OPENING:g} s.") from error
            self._enter("connected")
            self._settled.set()
            pump = asyncio.create_task(
                self._microphone.pump(lambda pcm: agent.send(AudioDelta("pcm", {"bytes": pcm})))
            )
            # Strands' queue holds one event, so nothing in this loop may wait.
            async with asyncio.timeout(None) as self._reading:
                async for event in agent.receive():
                    self._hooks.on_event(event)
            return False
        except TimeoutError as error:
            if pump and self._reading and self._reading.expired() and not self.error:
                return True
            raise (self.error if pump and self.error else error) from None
        finally:
            if pump:
                pump.cancel()
            if self.phase == "connected":
                self.phase = "reconnecting"
            self._hooks.on_lost(False)
            with suppress(Exception):
                async with asyncio.timeout(_CLOSING):
                    await agent.stop()

    def _ended(self, task: asyncio.Task[None]) -> None:
        _running.discard(task)
        failure = None if task.cancelled() else task.exception()
        if self.phase == "stopping":
            error = self.error
        elif error := failure:
            logger.info("The conversation has ended with an error.", exc_info=error)
        self._task = None
        self._enter("stopped", error)
        self._settled.set()

    def _enter(self, phase: Phase, error: BaseException | None = None) -> None:
        if self.phase == "stopping" and phase != "stopped":
            return
        logger.debug("The connection is %s. %s", phase, describe(error) if error else "")
        self.phase, self.error = phase, error
        self._hooks.on_phase_change()

    def _before_restart(self, event: BidiBeforeConnectionRestartEvent) -> None:
        """Strands replaces a connection that nears its provider's time limit."""
        self._enter("reconnecting")
        self._hooks.on_lost(True)

    def _after_restart(self, event: BidiAfterConnectionRestartEvent) -> None:
        if event.exception is None:
            self._enter("connected")

    async def _before_tool(self, event: BeforeToolCallEvent) -> None:
        if reply := self._dialogue.router.replies.get(event.tool_use["toolUseId"]):
            event.cancel_tool = await self._hooks.before_tool(reply) or event.cancel_tool
            SideCalls(reply.gate).for_this_task(event.selected_tool)
            reply.before_tool(event)


def _input_rate(model: BidiModel) -> int:
    if not isinstance(model, AudioCapable):
        return 0
    config = model.get_audio_config()
    for stream in (config["input"], config["output"]):
        if stream["format"] != "pcm" or stream["channels"] != 1:
            raise ValueError(
                f"The voice panel carries mono PCM, and this model is set to {stream['format']} "
                f"with {stream['channels']} channels."
            )
    return config["input"]["sample_rate"]


def _masked_text_only(event: AfterToolCallEvent) -> None:
    """All three providers end the connection over an image or a document in a tool's result."""
    content = [
        block if "text" in block or "json" in block else {"text": f"[{', '.join(block)} left out]"}
        for block in event.result["content"]
    ]
    content = mask_all(content, for_model=True)
    event.result = {**event.result, "content": content}  # type: ignore[typeddict-item]
