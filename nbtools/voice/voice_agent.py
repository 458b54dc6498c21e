"""`VoiceAgent`: a Strands `BidiAgent` that speaks background results when they come."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine, Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, Self

from ..agent import recent, waits
from ..agent.async_agent import check_tools
from ..agent.engine import Engine, HasEngine
from ..agent.settings import BATCH_BUDGET, MAX_CHAIN, Settings
from ..host import current_host
from ..prompts.summary import RESULT_BUDGET
from ..tasks.executors.choice import release_workers
from ..tasks.loop_thread import running_loop, shared_loop
from ..tasks.manager import AsyncToolManager
from ..tasks.task import Task, Tasks

if TYPE_CHECKING:
    from strands.bidi.models import BidiModel

    from ..agent.approvals import Decide
    from ..agent.turn import Turn
    from .panel import Panel


class VoiceAgent(HasEngine):
    """An agent that you talk to, and that goes on talking while its slow tools run. Experimental.

    Displayed in a notebook, it is the voice panel. Any thread or event loop may use it.

    A missing key or package, or too old a Python, is shown in the panel and raised by `start`.

    Args:
        model: `"nova-sonic"`, `"openai-realtime"`, `"gemini-live"`, `"demo"`, or any Strands `BidiModel`.
            A name may go on with a model id, as in `"openai-realtime:gpt-realtime-2.1-mini"`.
        tools: nbtools and Strands tools.
        manager: Runs the background tools that have no manager of their own.
        on_approval: Decides for the user, as for `AsyncAgent`.
        result_budget: How many characters of one result the model is told.
        batch_budget: How many characters of results go into one turn.
        max_chain: How many woken turns may follow from one prompt before the agent pauses.
        max_tokens: Pause tool calls and woken turns once the agent has used this many tokens.
        agent_options: Passed to `BidiAgent`, such as `system_prompt`.
    """

    def __init__(
        self,
        model: BidiModel | str,
        tools: list[Any] | None = None,
        manager: AsyncToolManager | None = None,
        *,
        on_approval: Decide | None = None,
        result_budget: int = RESULT_BUDGET,
        batch_budget: int = BATCH_BUDGET,
        max_chain: int = MAX_CHAIN,
        max_tokens: int | None = None,
        **agent_options: Any,
    ) -> None:
        from .dialogue import Dialogue
        from .driver import VoiceDriver

        settings = Settings(
            on_approval=on_approval,
            images_in_results=False,
            result_budget=result_budget,
            batch_budget=batch_budget,
            max_chain=max_chain,
            max_tokens=max_tokens,
        )
        check_tools(tools or [])
        current_host()  # From now on, what a tool prints goes to its card.
        self._engine = engine = Engine(manager, shared_loop("voice"), settings)
        dialogue = Dialogue(engine.queue, engine.turn_services, engine.budget, engine.conversation)
        self._driver = VoiceDriver(
            engine.dispatcher, engine.queue, dialogue, model, list(tools or []), agent_options
        )
        engine.start(self._driver)
        recent.add_engine(engine)
        self._panel: Panel | None = None

    @property
    def tasks(self) -> Mapping[str, Task]:
        """This agent's background tasks by id, oldest first."""
        return Tasks(self._engine.reports.by_id)

    async def start(self) -> None:
        """Connect to the model, if not yet connected. Only the panel's Start button opens the microphone."""
        try:
            await self._run(self._driver.connection.start())
        except asyncio.CancelledError:
            self._driver.spawn(self._driver.connection.stop())
            raise

    async def stop(self) -> None:
        """Disconnect and close the microphone. Tasks go on, and their results wait for the next start."""
        await self._run(self._driver.connection.stop())
        release_workers(list(self._engine.reports.runs.values()))

    async def send_async(self, text: str) -> Turn:
        """Say something in writing, and wait for the reply, though not for its background tasks."""
        self._check_can_wait("send_async()")
        if self._driver.connection.phase in ("stopped", "stopping"):
            raise RuntimeError("This VoiceAgent is not connected. Click Start, or await its start() first.")
        return await waits.finish_async(self._engine, self._engine.submit(text))

    async def wait_async(self, timeout: float | None = None) -> None:
        """Wait until no task is pending and every result is answered, or the agent has paused.

        Raises `TimeoutError` after `timeout` seconds, and an error if the connection ends first.
        """
        self._check_can_wait("wait_async()")
        await waits.until_idle_async(self._engine, timeout)

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        """Stop, and cancel the tasks that are still pending."""
        self._engine.reports.cancel_all()
        await self.stop()

    def __repr__(self) -> str:
        return (
            f"<VoiceAgent {self._driver.connection.phase}: {self._engine.reports.unfinished} pending tasks>"
        )

    def _ipython_display_(self) -> None:
        from .panel import Panel

        self._panel = self._panel or Panel(self._driver, self._engine.conversation)
        self._panel.display()

    def _check_can_wait(self, what: str) -> None:
        waits.check_can_wait(self._engine, what, blocking=running_loop() is self._engine.loop)

    async def _run(self, work: Coroutine[Any, Any, None]) -> None:
        done: Future[None] = self._driver.spawn(work)
        await current_host().wait_async(done, None)
        done.result()
