"""When news is held back from the model, and how the user lets it go on."""

from __future__ import annotations

import threading
from collections.abc import Callable

from ..events import Usage
from ..transcript.conversation import Conversation
from ..transcript.failures import describe
from ..transcript.turn import TurnRecord
from .inbox import Inbox, News

MAX_CHAIN = 10


class Pauses:
    """Holds news after a failure, at the end of a long chain, and past a budget. Any thread may use it."""

    def __init__(
        self,
        inbox: Inbox,
        conversation: Conversation,
        *,
        max_chain: int = MAX_CHAIN,
        max_tokens: int | None = None,
        max_cost: float | None = None,
    ) -> None:
        #: Why the last woken turn was given up, while its news is still held.
        self.error: BaseException | None = None
        #: Told the reason for each pause.
        self.on_pause: Callable[[str], object] = lambda why: None
        self._inbox = inbox
        self._conversation = conversation
        self._max_chain = max_chain
        self._max_tokens = max_tokens
        self._max_cost = max_cost
        self._lock = threading.RLock()
        self._allowed_from = Usage()
        self._told_of_price = False
        self._marked: set[TurnRecord] = set()

    @property
    def is_holding(self) -> bool:
        return bool(self._marked)

    def post(self, news: News) -> None:
        """Put news into the inbox, paused if the turn that it would wake is one too many in its chain."""
        if news.quiet or news.depth <= self._max_chain:
            self._inbox.put_news(news)
            return
        with self._lock:
            self._pause([news], f"Paused after {self._max_chain} woken turns in a row.")
            self._inbox.put_news(news, paused=True)

    def price_notice(self, usage: Usage) -> str | None:
        """What to tell the user, once, if `max_cost` cannot work."""
        if self._max_cost is None or usage.cost is not None or not usage.tokens or self._told_of_price:
            return None
        self._told_of_price = True
        return "This model's price is unknown, so max_cost cannot pause anything. Use max_tokens."

    def check_budget(self) -> None:
        if self._inbox.has_fresh_news and (spent := self._overspent()):
            with self._lock:
                self._pause(self._inbox.hold_fresh(), f"Paused, because the budget of {spent} is spent.")

    def give_up(self, news: list[News], error: BaseException) -> None:
        with self._lock:
            self.error = error
            self._inbox.give_back(news, held=True)
            why = f"The model could not be told the result ({describe(error)})."
            self._mark(news, f"{why} It is kept, and goes with the next prompt or retry.", "Retry")

    def clear(self, *, pauses: bool = True) -> None:
        """A turn has taken the held news; only a prompt's takes what was paused as well."""
        with self._lock:
            self.error = None
            for record in [record for record in self._marked if pauses or "Retry" in record.actions]:
                self._marked.remove(record)
                record.hold = ""
                record.offer(**{name: action for name, action in record.actions.items() if name == "Stop"})

    def go_on(self) -> None:
        with self._lock:
            if self._overspent():
                self._allowed_from = self._conversation.usage
            self.clear()
            self._inbox.release()

    def _overspent(self) -> str:
        now, then = self._conversation.usage, self._allowed_from
        if self._max_tokens is not None and now.tokens - then.tokens >= self._max_tokens:
            return f"{self._max_tokens:,} tokens"
        if self._max_cost is not None and (now.cost or 0) - (then.cost or 0) >= self._max_cost:
            return f"${self._max_cost:g}"
        return ""

    def _pause(self, news: list[News], why: str) -> None:
        why += " To go on, send any prompt (or, in a notebook, click Continue); the results go with it."
        if not self._marked:
            self.on_pause(why)
        self._mark(news, why, "Continue")

    def _mark(self, news: list[News], why: str, button: str) -> None:
        for record in {item.asker._record for item in news if not item.quiet}:
            self._marked.add(record)
            record.hold = why
            record.offer(**record.actions | {button: self.go_on})
