"""`VoiceAgent`: a Strands `BidiAgent` that speaks background results when they come."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine, Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, Self

from ..agent.async_agent import check_tools
from ..host import current_host
from ..tasks.executors.choice import release_workers
from ..tasks.manager import AsyncToolManager
from ..tasks.task import Task, Tasks

if TYPE_CHECKING:
    from strands.bidi.models import BidiModel

    from ..agent.turn import Turn
    from .panel import Panel


class VoiceAgent:
    """An agent that you talk to, and that goes on talking while its slow tools run. Experimental.

    Displayed in a notebook, it is the voice panel. Any thread or event loop may use it.

    A missing key or package, or too old a Python, is shown in the panel and raised by `start`.

    Args:
        model: `"nova-sonic"`, `"openai-realtime"`, `"gemini-live"`, `"demo"`, or any Strands `BidiModel`.
            A name may go on with a model id, as in `"openai-realtime:gpt-realtime-2.1-mini"`.
        tools: nbtools and Strands tools.
        manager: Runs the background tools that have no manager of their own.
        agent_options: Passed to `BidiAgent`, such as `system_prompt`.
    """

    def __init__(
        self,
        model: BidiModel | str,
        tools: list[Any] | None = None,
        manager: AsyncToolManager | None = None,
        **agent_options: Any,
    ) -> None:
        from .session import Session

        if not isinstance(manager, AsyncToolManager | None):
            raise TypeError(f"manager is an AsyncToolManager, not {type(manager).__name__}.")
        check_tools(tools or [])
        self._session = Session(model, list(tools or []), manager or AsyncToolManager(), agent_options)
        self._panel: Panel | None = None

    @property
    def tasks(self) -> Mapping[str, Task]:
        """This agent's background tasks by id, oldest first."""
        return Tasks(self._session.desk.ledger.by_id)

    async def start(self) -> None:
        """Connect to the model, if not yet connected. Only the panel's Start button opens the microphone."""
        try:
            await self._run(self._session.connection.start())
        except asyncio.CancelledError:
            self._session.spawn(self._session.connection.stop())
            raise

    async def stop(self) -> None:
        """Disconnect and close the microphone. Tasks go on, and their results wait for the next start."""
        await self._run(self._session.connection.stop())
        release_workers(list(self._session.desk.ledger.runs.values()))

    async def send_async(self, text: str) -> Turn:
        """Say something in writing, and wait for the reply, though not for its background tasks."""
        self._session.check_can_wait("send_async()")
        if self._session.connection.phase == "stopped":
            raise RuntimeError("This VoiceAgent is not connected. Click Start, or await its start() first.")
        return await self._session.submit(text)

    async def wait_async(self, timeout: float | None = None) -> None:
        """Wait until no task is pending and every result is answered, or the agent has paused.

        Raises `TimeoutError` after `timeout` seconds, and an error if the connection ends first.
        """
        self._session.check_can_wait("wait_async()", for_tasks=True)
        idle = self._session.when_idle()
        if not await current_host().wait_async(idle, timeout):
            pending = len(self._session.desk.ledger.pending)
            raise TimeoutError(
                f"After {timeout:g} s the agent is still at work, with {pending} pending tasks."
            )
        if error := idle.result():
            raise error

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        """Stop, and cancel the tasks that are still pending."""
        for run in self._session.desk.ledger.pending:
            run.cancel()
        await self.stop()

    def __repr__(self) -> str:
        session = self._session
        return f"<VoiceAgent {session.connection.phase}: {len(session.desk.ledger.pending)} pending tasks>"

    def _ipython_display_(self) -> None:
        from .panel import Panel

        self._panel = self._panel or Panel(self._session)
        self._panel.display()

    async def _run(self, work: Coroutine[Any, Any, None]) -> None:
        done: Future[None] = self._session.spawn(work)
        await current_host().wait_async(done, None)
        done.result()
