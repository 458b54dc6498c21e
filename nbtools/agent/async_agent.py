"""`AsyncAgent`: a Strands agent that background results can wake."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

import strands
from strands.agent.conversation_manager import SlidingWindowConversationManager
from strands.middleware import InvokeModelContext, InvokeModelStage
from strands.models import Model
from strands.session import SessionManager

from ..events import Event, Usage
from ..host import current_host
from ..invocation import stored_history
from ..invocation.memory import Memory
from ..models.names import default_notice, model_label, resolve_model
from ..models.prices import given_price
from ..patches.interrupts import interrupts_deferred
from ..prompts.summary import RESULT_BUDGET
from ..prompts.wording import SYSTEM_PROMPT, joined
from ..tasks import watching
from ..tasks.executors.choice import release_workers
from ..tasks.manager import AsyncToolManager
from ..tasks.relay import Relay
from ..tasks.task import Task, Tasks, run_of
from ..tools.registry import add_tools
from ..transcript.conversation import Conversation
from ..waiting import Notifier
from . import recent, waits
from .approvals import Decide
from .ask import Asker
from .engine import Engine, HasEngine
from .settings import BATCH_BUDGET, MAX_CHAIN, Settings
from .text_driver import TextDriver
from .text_turn import prepare
from .turn import Turn
from .unanswered_tasks import open_journal, report_unanswered

_EXPORTS = {".md": "markdown", ".markdown": "markdown", ".html": "html", ".htm": "html"}


class AsyncAgent(HasEngine):
    """An agent whose slow tools run in the background, and wake it with their results.

    Any thread may use it. Callbacks and listeners are called on the loop that turns run on.

    Args:
        agent: A Strands `Agent` to wrap. Without one, one is built from `model`, `tools` and `agent_options`.
        manager: Runs the background tools that have no manager of their own.
        on_response: Called with the text of each finished reply.
        on_status: Called with a kind (`thinking`, `callback`, `queued`, `draining`, `done`) and a message.
        model: A Strands model, or a name such as `"openai:gpt-6.1-terra"` or `"demo"`.
        tools: nbtools and Strands tools. A wrapped `agent` gets them in place of any with their names.
        loop: `"thread"` runs turns on a thread of their own, and so also during a blocking cell.
        show: Whether turns draw themselves.
        see_figures: Whether the model is sent figures as images. Otherwise it gets a description.
        on_approval: Decides for the user: given a request with `name`, `arguments` and `reason`, it returns
            True, False, or None to ask after all. It may be async.
        session: A folder that keeps the conversation, the turns, and each task's table, metrics, figures
            and value. The same line in a new kernel brings them back.
        session_manager: A Strands session manager, in place of `session`. With it, a new process resumes the
            model's history and hears of the results and tasks that the old one left.
        record: A file in which to record the model's side, for `model="replay:FILE"`.
        result_budget: How many characters of one result the model is told.
        batch_budget: How many characters of results go into one turn.
        max_chain: How many woken turns may follow from one prompt before the agent pauses.
        max_tokens: Pause once the agent's model calls have used this many tokens.
        max_cost: Pause once they have cost this many US dollars. The model's price must be known.
        price: US dollars for a million input and output tokens, in place of the model's listed price.
        agent_options: Passed to `strands.Agent`, such as `system_prompt`, which is added to nbtools' own.
    """

    def __init__(
        self,
        agent: strands.Agent | None = None,
        manager: AsyncToolManager | None = None,
        on_response: Callable[[str], object] | None = None,
        on_status: Callable[[str, str], object] | None = None,
        *,
        model: Model | str | None = None,
        tools: list[Any] | None = None,
        loop: Literal["thread"] | asyncio.AbstractEventLoop | None = None,
        show: bool = True,
        see_figures: bool = True,
        on_approval: Decide | None = None,
        session: str | os.PathLike[str] | None = None,
        session_manager: SessionManager[Any] | None = None,
        record: str | os.PathLike[str] | None = None,
        result_budget: int = RESULT_BUDGET,
        batch_budget: int = BATCH_BUDGET,
        max_chain: int = MAX_CHAIN,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        price: tuple[float, float] | None = None,
        **agent_options: Any,
    ) -> None:
        settings = Settings(
            show=show,
            see_figures=see_figures,
            on_response=on_response,
            on_status=on_status,
            on_approval=on_approval,
            result_budget=result_budget,
            batch_budget=batch_budget,
            max_chain=max_chain,
            max_tokens=max_tokens,
            max_cost=max_cost,
            price=price,
        )
        if not (loop is None or loop == "thread" or isinstance(loop, asyncio.AbstractEventLoop)):
            raise ValueError(f"loop is None, 'thread' or an asyncio event loop, not {loop!r}.")
        if session is not None and session_manager is not None:
            raise TypeError("Give session or session_manager, not both. Only session keeps the results.")
        loop = current_host().loop if loop is None else None if isinstance(loop, str) else loop
        self._engine = engine = Engine(manager, loop, settings)
        notice = memory = None
        if agent is None:
            notice = default_notice(model)
            agent = _build(resolve_model(model), tools or [], session_manager, agent_options)
            memory = _own_memory(agent, agent_options)
        else:
            _check_wrapped(agent, {"model": model} | agent_options)
            check_tools(tools or [])
            add_tools(agent, tools or [])
        if price is not None:
            engine.limits.prices[model_label(agent.model)] = given_price(*price)
        engine.limits.check_price(agent.model)
        stored_history.attach(agent, session_manager)
        if session is None and session_manager is None:
            session_manager = stored_history.session_of(agent)
        recorder = None
        if record is not None:
            from ..models.recorder import record_to

            recorder = record_to(agent, record)

        self._owns_manager = manager is None
        self._agent = agent
        self._asker = Asker(agent, engine.conversation, engine.limits, recorder)
        journal, unanswered = open_journal(agent, session_manager) if session_manager else (None, {})
        engine.notices += [notice] if notice else []
        engine.start(TextDriver(agent, memory, engine.queue, engine.turn_services, engine.steerer))
        recent.add_engine(engine)
        if journal:
            journal.keep_budget(engine.budget)
            report_unanswered(journal, unanswered, engine.reports, engine.notices, show=show)
        with interrupts_deferred():  # Closing this engine would cancel the work that it has taken over.
            if session is not None and not journal:
                from .restore import keep_in_session

                try:
                    keep_in_session(engine, agent, session)
                except BaseException:
                    engine.close()
                    raise
            recent.add_text_agent(self, self._engine)

    @property
    def agent(self) -> strands.Agent:
        """The Strands agent; its `messages` are the history."""
        return self._agent

    @property
    def manager(self) -> AsyncToolManager:
        """Runs the background tools that have no manager of their own."""
        return self._engine.manager

    @property
    def tasks(self) -> Mapping[str, Task]:
        """This agent's background tasks by id, oldest first."""
        return Tasks(self._engine.reports.by_id)

    @property
    def turns(self) -> list[Turn]:
        """Typed and woken turns, oldest first."""
        return [state.turn for state in list(self._engine.turns)]

    @property
    def is_busy(self) -> bool:
        """Whether a turn is running."""
        return bool(self._engine.queue.open)

    @property
    def usage(self) -> Usage:
        """Tokens, seconds and cost of the turns that have ended, of sub-agents, and of `ask`."""
        return self._engine.conversation.usage

    def submit(self, prompt: str, on_event: Callable[[Event], object] | None = None) -> Turn:
        """Queue a prompt, and return its turn at once. `@name` in it attaches that variable.

        `on_event` gets the turn's events. If it raises on a `ToolFinished`, the turn fails.
        """
        return self._engine.submit(prompt, on_event).turn

    def steer(self, text: str) -> Turn:
        """Say something to the running turn, which is returned. The model gets it with its next call.

        If the turn ends first, the text becomes the next prompt. With no turn running, this is `submit`.
        """
        return self._engine.steer(text).turn

    def send(self, prompt: str, on_event: Callable[[Event], object] | None = None) -> Turn:
        """Block until the reply is whole, though not for its background tasks. Raises if the turn fails."""
        waits.check_can_wait(self._engine, "send()", blocking=True)
        with waits.stopping(self._engine) as awaited:
            return waits.finish(self._engine, self._engine.submit(prompt, on_event, on_queued=awaited.append))

    async def send_async(self, prompt: str, on_event: Callable[[Event], object] | None = None) -> Turn:
        """`send`, awaited. Cancelling it stops the turn."""
        waits.check_can_wait(self._engine, "send_async()", blocking=False)
        return await waits.finish_async(self._engine, self._engine.submit(prompt, on_event))

    async def send_stream(self, prompt: str) -> AsyncIterator[Event]:
        """Send a prompt, and iterate over its turn's events. If you leave early, the turn goes on."""
        waits.check_can_wait(self._engine, "send_stream()", blocking=False)
        notifier, listening = Notifier(), True
        relay = Relay(notifier.notify)
        turn = self._engine.submit(prompt, lambda event: relay.put(event) if listening else None)
        turn.ended.add_done_callback(lambda _: notifier.notify())
        try:
            while True:
                notified, ended = notifier.next_notification(), turn.ended.done()
                for event in relay.take():
                    yield event
                if ended:
                    break
                with waits.stopping(self._engine, turn):
                    await current_host().wait_async(notified, None)
        finally:
            listening = False
        turn.outcome()

    def ask(self, prompt: str | Sequence[Any], *, output: Any = None) -> Any:
        """One model call outside the conversation: its text, or an instance of the type `output`.

        `prompt` may be a list of parts: texts, images, figures, and files as a `Path` or bytes.
        It sends the system prompt but no history or tools, and `@name` stays as it is. Any thread or
        in-kernel task may call it, many at once. It counts in `usage` and in the budgets.
        """
        return self._asker.ask(prompt, output)

    async def ask_async(self, prompt: str | Sequence[Any], *, output: Any = None) -> Any:
        """`ask`, awaited."""
        return await self._asker.ask_async(prompt, output)

    def subscribe(self, listener: Callable[[Event], object]) -> Callable[[], None]:
        """Call `listener` with every event, of woken turns and tasks too. Returns what unsubscribes it."""
        return self._engine.listeners.subscribe(listener)

    def wait(self, timeout: float | None = None) -> None:
        """Block until no task is pending and every result is answered, or the agent has paused.

        Raises `TimeoutError` after `timeout` seconds, and the model's error if a woken turn keeps failing.
        """
        waits.until_idle(self._engine, timeout)

    async def wait_async(self, timeout: float | None = None) -> None:
        """`wait`, awaited."""
        await waits.until_idle_async(self._engine, timeout)

    def watch(self, future_or_awaitable: Any, name: str | None = None) -> Task:
        """Adopt work that was started elsewhere as a task, whose end wakes the agent."""
        work = future_or_awaitable
        if isinstance(work, Task):
            if work.id not in self._engine.reports.runs:
                self._engine.adopt(run_of(work))
            return work
        run = watching.run_for(work, name)
        self._engine.adopt(run)
        watching.follow(work, run)
        return run.task

    def cancel(self) -> None:
        """Stop the running turn, or the one that is about to run. Background tasks go on."""
        self._engine.stop()

    def reset(self) -> None:
        """Empty the model's memory, stop the turn and cancel this agent's tasks. The tools and views stay."""
        waits.check_can_wait(self._engine, "reset()", blocking=True)
        if not self._engine.closed:
            waits.block(self._engine, self._engine.forget(), None)

    def close(self) -> None:
        """Stop the turn, drop queued prompts and cancel this agent's tasks. It never waits for a worker."""
        engine = self._engine
        closing = engine.close()
        if closing is None:
            return
        release_workers(list(engine.reports.runs.values()))
        if self._owns_manager:
            self.manager.shutdown(wait=False)
        with suppress(RuntimeError):  # From inside the agent, the closing goes on after this returns.
            waits.check_can_wait(engine, "close()", blocking=True)
            waits.block(engine, closing, waits.GRACE)

    def chat(self) -> Any:
        """A panel with the whole conversation, and an input that stays usable while the agent works."""
        return current_host().chat(self._engine.conversation)

    def board(self) -> Any:
        """A panel with all of this agent's tasks."""
        return current_host().board(self._engine.conversation)

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write the conversation as Markdown (`.md`) or as one HTML file (`.html`)."""
        return export_to(self._engine.conversation, path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = "closed" if self._engine.closed else "busy" if self.is_busy else "idle"
        pending = self._engine.reports.unfinished
        return f"<AsyncAgent {state}: {len(self.turns)} turns, {pending} pending tasks>"


def export_to(conversation: Conversation, path: str | os.PathLike[str]) -> Path:
    path = Path(path).expanduser()
    if path.suffix.lower() not in _EXPORTS:
        raise ValueError(f"Cannot tell the form from the name {path.name!r}. End it with .md or .html.")
    text = current_host().export(conversation, _EXPORTS[path.suffix.lower()])
    path.write_text(text, encoding="utf-8", errors="backslashreplace")
    return path


def check_tools(tools: list[Any]) -> None:
    for tool in tools:
        # Strands would drop it with a line in its log.
        if callable(tool) and not hasattr(tool, "tool_spec") and not isinstance(tool, strands.Agent):
            name = getattr(tool, "__name__", repr(tool))
            raise TypeError(f"{name} is not a tool. Put @tool or @tool_async above its definition.")


def _build(
    model: Model, tools: list[Any], session_manager: SessionManager[Any] | None, options: dict[str, Any]
) -> strands.Agent:
    check_tools(tools)
    # Strands would sit out a rate limit in silence. A turn retries by itself, with a countdown.
    options = {"callback_handler": None, "retry_strategy": None, **options}
    agent = strands.Agent(model=model, tools=tools, session_manager=session_manager, **options)
    prepare(agent)  # First, so that the short prompt comes to stand before the notebook's.
    # Not on the agent itself, where a restored session or an assignment to `system_prompt` would replace it.
    agent.add_middleware(InvokeModelStage.Input, _with_system_prompt)
    return agent


def _with_system_prompt(call: InvokeModelContext) -> InvokeModelContext:
    return call.replace(system_prompt=joined(SYSTEM_PROMPT, call.system_prompt))


def _own_memory(agent: strands.Agent, options: dict[str, Any]) -> Memory | None:
    """Take over the management of the context, unless the user has chosen one or the provider does it."""
    chosen = any(options.get(name) is not None for name in ("context_manager", "conversation_manager"))
    if chosen or not isinstance(agent.conversation_manager, SlidingWindowConversationManager):
        return None
    # Stored sessions name this class, and Strands resumes them with no other. So it stays, and never slides.
    agent.conversation_manager.window_size = sys.maxsize
    return Memory(agent)


def _check_wrapped(agent: object, options: dict[str, Any]) -> None:
    if not isinstance(agent, strands.Agent):
        raise TypeError(
            f"The first argument is a strands.Agent, not {type(agent).__name__}. "
            "To have one built, write AsyncAgent(model=…, tools=[…])."
        )
    if given := [name for name, value in options.items() if value is not None]:
        raise TypeError(f"With agent=…, give {', '.join(given)} to that Strands agent instead.")
