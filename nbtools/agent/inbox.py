"""The one queue of prompts and task news, and the rule for what goes next."""

from __future__ import annotations

import math
import time
from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..prompts.figures import image_block
from ..prompts.memory import continue_prompt
from ..secrets import mask_all
from .shutdown import seconds_held

if TYPE_CHECKING:
    from strands.types.content import ContentBlock

    from ..prompts.limits import LimitsLeft
    from ..transcript.call import Call
    from .turn import TurnState

#: Seconds that a result waits for others to share its turn. It leaves a margin under the documented 0.3.
WINDOW = 0.24


@dataclass(eq=False)
class News:
    """A result, a failure or a notice that the model has yet to answer."""

    key: str
    envelope: str
    call: Call
    #: The turn that started the task.
    origin: TurnState
    #: A notice: it does not wait for other tasks' results.
    urgent: bool = False
    #: As for a cancellation: it wakes no turn, and goes with the next one.
    quiet: bool = False
    #: True once the model has begun to answer it. If that turn fails, the envelope stays in the history.
    in_history: bool = False
    #: Set if it may have caused a request to fail. It is then sent without a prompt, in a turn with at most
    #: this many pieces of news.
    most_per_turn: int | None = None
    #: How many woken turns in a row the turn that it wakes would make.
    depth: int = 1
    #: The images and documents that follow the envelope.
    media: list[Any] = field(default_factory=list)
    arrived: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class Delivery:
    """What the next turn tells the model: a prompt, with any news that was held for it, or news alone."""

    prompt: TurnState | None
    news: list[News]
    limits_left: LimitsLeft | None = None

    def texts(self) -> dict[News, str]:
        """What the model reads of each piece of news that is not in the history yet."""
        texts = {item: item.envelope for item in self.news if not item.in_history}
        if texts and self.limits_left:
            last = next(reversed(texts))
            texts[last] = self.limits_left.added_to(texts[last])
        return texts

    def content(self) -> list[ContentBlock]:
        content: list[ContentBlock] = []
        for item, text in self.texts().items():
            content += [{"text": text}, *item.media]
        if self.prompt and self.prompt.resumes:
            content.append({"text": continue_prompt(self.prompt.request)})
        elif self.prompt:
            for attachment in self.prompt.record.attachments:
                content.append({"text": attachment.text})
                if attachment.png:
                    content.append(image_block(attachment.png))
            content.append({"text": self.prompt.request})
        return mask_all(content, for_model=True)


class Inbox:
    """It belongs to the engine's loop.

    News is *fresh* while it should wake the agent. After a failure it is *held*, and goes with whichever
    turn comes next. At the end of a chain or a budget it is *paused* until the user acts. *Quiet* news
    wakes nobody, and takes what room is left in any turn.
    """

    def __init__(self, budget: int) -> None:
        self.prompts: deque[TurnState] = deque()
        self.fresh: deque[News] = deque()
        self._held: deque[News] = deque()
        self._paused: deque[News] = deque()
        self._quiet: deque[News] = deque()
        self._budget = budget
        self._urgent = False
        self._woke_last = False
        self._arrivals = 0

    def put_news(self, news: News, *, paused: bool = False) -> None:
        (self._quiet if news.quiet else self._paused if paused else self.fresh).append(news)
        self._urgent |= news.urgent and not paused
        self._arrivals += 1

    def give_back(self, news: list[News], *, held: bool) -> None:
        """Return news that a turn took and did not answer to the front of the queue."""
        for item in reversed(news):
            (self._quiet if item.quiet else self._held if held else self.fresh).appendleft(item)

    def hold_fresh(self) -> list[News]:
        news, self.fresh = list(self.fresh), deque()
        self._held.extend(news)
        return news

    def pause(self, origin: TurnState) -> list[News]:
        """Pause the fresh news of one turn's tasks."""
        news = [item for item in self.fresh if item.origin is origin]
        self.fresh = deque(item for item in self.fresh if item.origin is not origin)
        self._paused.extend(news)
        return news

    def withdraw_quiet(self, news: list[News]) -> None:
        self._quiet = deque(item for item in self._quiet if item not in news)

    def release(self) -> None:
        """Let held and paused news wake the agent again."""
        self._unpause()
        self._unhold()

    def take_all_news(self) -> list[News]:
        queues = (self._paused, self._held, self.fresh, self._quiet)
        return [queue.popleft() for queue in queues for _ in range(len(queue))]

    def take(self, *, tasks_pending: bool) -> Delivery | float | None:
        """What goes next; or the seconds until something will; or None."""
        prompts, fresh = self.prompts, self.fresh
        if (prompts or fresh) and (held := seconds_held()):
            return held
        # Oldest first, except that a prompt never waits through two woken turns in a row.
        if prompts and (not fresh or self._woke_last or prompts[0].arrived <= fresh[0].arrived):
            self._unpause()
            delivery = Delivery(prompts.popleft(), self._fill(self._held, self._quiet, with_prompt=True))
        elif not fresh:
            return None
        elif not prompts and (delay := self._delay(tasks_pending)) > 0:
            return delay
        else:
            delivery = Delivery(None, self._fill(self._held, fresh, self._quiet))
            self._urgent = False
        self._unhold()
        self._woke_last, self._arrivals = delivery.prompt is None, 0
        return delivery

    def _delay(self, tasks_pending: bool) -> float:
        # News that piled up during a woken turn suggests more to come, even if no task is pending now.
        streaming = self._woke_last and self._arrivals > 2
        more_coming = streaming or (tasks_pending and not self._urgent)
        return self.fresh[0].arrived + WINDOW - time.monotonic() if more_coming else 0

    def _fill(self, *queues: deque[News], with_prompt: bool = False) -> list[News]:
        taken: list[News] = []
        room, most = self._budget, math.inf
        for queue in queues:
            while queue and not (with_prompt and queue[0].most_per_turn):
                room -= 0 if queue[0].in_history else len(queue[0].envelope)
                most = min(most, queue[0].most_per_turn or most)
                if taken and (room < 0 or len(taken) >= most):
                    return taken
                taken.append(queue.popleft())
        return taken

    def _unpause(self) -> None:
        for news in self._paused:
            news.depth = 1
        self._held.extend(self._paused)
        self._paused.clear()

    def _unhold(self) -> None:
        self.fresh.extendleft(reversed(self._held))
        self._held.clear()
