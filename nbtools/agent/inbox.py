"""The one queue of prompts and task news, and the rule for what goes next."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from contextvars import Context

    from ..events import Event
    from ..transcript.call import Call
    from .turn import Turn

BATCH_BUDGET = 32_000
#: Seconds that a result waits for its siblings; the promise is 0.3, with room for a busy machine.
WINDOW = 0.24
MAX_PROMPTS = 10_000


@dataclass(eq=False)
class Prompt:
    turn: Turn
    on_event: Callable[[Event], object] | None
    #: The sender's context, so that what its callbacks print lands in its cell.
    context: Context
    arrived: float = field(default_factory=time.monotonic)


@dataclass(eq=False)
class News:
    """A result, a failure or a notice that the model has yet to answer."""

    key: str
    envelope: str
    call: Call
    asker: Turn
    #: A notice does not wait for siblings; a cancellation wakes nobody and goes with the next turn.
    urgent: bool = False
    quiet: bool = False
    #: True while the envelope stands, unanswered, in the history.
    in_history: bool = False
    #: How many woken turns in a row the turn that it wakes would make.
    depth: int = 1
    arrived: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class Work:
    """The next turn: a prompt, with any news that was held for it, or news alone."""

    prompt: Prompt | None
    news: list[News]


class Inbox:
    """Any thread may put; one consumer takes.

    News is *fresh* while it should wake the agent. After a failure or past a budget it is *held*, and goes
    with whichever turn comes next. At the end of a chain it is *paused* until the user speaks. *Quiet* news
    wakes nobody, and takes what room is left in any turn.
    """

    def __init__(self, changed: Callable[[], None], budget: int = BATCH_BUDGET) -> None:
        self._changed = changed
        self._budget = budget
        self._lock = threading.Lock()
        self._prompts: deque[Prompt] = deque()
        self._fresh: deque[News] = deque()
        self._held: deque[News] = deque()
        self._paused: deque[News] = deque()
        self._quiet: deque[News] = deque()
        self._expected = 0
        self._urgent = False
        self._woke_last = False
        self._arrivals = 0

    @property
    def has_prompts(self) -> bool:
        return bool(self._prompts)

    @property
    def next_prompt(self) -> Turn | None:
        with self._lock:
            return self._prompts[0].turn if self._prompts else None

    @property
    def has_fresh_news(self) -> bool:
        return bool(self._fresh)

    @property
    def is_idle(self) -> bool:
        """Whether nothing waits and no task is pending. Held news does not count."""
        with self._lock:
            return not (self._prompts or self._fresh or self._expected)

    def put_prompt(self, prompt: Prompt) -> None:
        with self._lock:
            self._prompts.append(prompt)
        self._changed()

    def check_room(self) -> None:
        if len(self._prompts) >= MAX_PROMPTS:
            raise RuntimeError(
                f"{MAX_PROMPTS:,} prompts are queued, which is the limit. Wait for some first."
            )

    def withdraw(self, turn: Turn) -> bool:
        with self._lock:
            prompt = next((prompt for prompt in self._prompts if prompt.turn is turn), None)
            if prompt:
                self._prompts.remove(prompt)
        self._changed()
        return prompt is not None

    def expect(self, count: int) -> None:
        """Count a task as pending, or with -1 as ended; its news is put before that."""
        with self._lock:
            self._expected += count
        self._changed()

    def put_news(self, news: News, *, paused: bool = False) -> None:
        with self._lock:
            (self._quiet if news.quiet else self._paused if paused else self._fresh).append(news)
            self._urgent |= news.urgent and not paused
            self._arrivals += 1
        self._changed()

    def give_back(self, news: list[News], *, held: bool) -> None:
        """Return news that a turn took and did not answer to the front of the queue."""
        with self._lock:
            for item in reversed(news):
                (self._quiet if item.quiet else self._held if held else self._fresh).appendleft(item)

    def hold_fresh(self) -> list[News]:
        with self._lock:
            news, self._fresh = list(self._fresh), deque()
            self._held.extend(news)
        return news

    def release(self) -> None:
        """Let held and paused news wake the agent again."""
        with self._lock:
            self._resume()
            self._release()
        self._changed()

    def clear(self) -> tuple[list[Prompt], list[News]]:
        with self._lock:
            queues = (self._paused, self._held, self._fresh, self._quiet)
            dropped = list(self._prompts), [news for queue in queues for news in queue]
            for queue in (self._prompts, *queues):
                queue.clear()
        return dropped

    def take(self) -> Work | float | None:
        """The next turn's work; or the seconds until there will be some; or None."""
        with self._lock:
            prompts, fresh = self._prompts, self._fresh
            # Oldest first, except that a prompt never waits through two woken turns in a row.
            if prompts and (not fresh or self._woke_last or prompts[0].arrived <= fresh[0].arrived):
                self._resume()
                work = Work(prompts.popleft(), self._batch(self._held, self._quiet))
            elif not fresh:
                return None
            elif not prompts and (delay := self._delay()) > 0:
                return delay
            else:
                work = Work(None, self._batch(self._held, fresh, self._quiet))
                self._urgent = False
            self._release()
            self._woke_last, self._arrivals = work.prompt is None, 0
            return work

    def _delay(self) -> float:
        # News that piled up during a woken turn shows a stream, even if no task is pending this instant.
        streaming = self._woke_last and self._arrivals > 2
        more_coming = streaming or (self._expected > 0 and not self._urgent)
        return self._fresh[0].arrived + WINDOW - time.monotonic() if more_coming else 0

    def _batch(self, *queues: deque[News]) -> list[News]:
        batch: list[News] = []
        room = self._budget
        for queue in queues:
            while queue:
                room -= 0 if queue[0].in_history else len(queue[0].envelope)
                if room < 0 and batch:
                    return batch
                batch.append(queue.popleft())
        return batch

    def _resume(self) -> None:
        for news in self._paused:
            news.depth = 1
        self._held.extend(self._paused)
        self._paused.clear()

    def _release(self) -> None:
        self._fresh.extendleft(reversed(self._held))
        self._held.clear()
