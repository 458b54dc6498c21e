"""When news is held back from the model, and how the user lets it go on."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..events import Notice, Usage
from ..transcript.failures import describe
from ..transcript.turn import TurnRecord
from .inbox import News

if TYPE_CHECKING:
    from .engine import Engine

_MOST_ASIDE_IN_A_ROW = 3


class Pauses:
    """Holds news after a failure, at the end of a long chain, and past a budget. It belongs to the loop.

    News that the provider will not take is set aside, where only its Retry button reaches it.
    """

    def __init__(self, engine: Engine) -> None:
        #: Why the last woken turn was given up, while its news is still held.
        self.error: BaseException | None = None
        #: The turns whose views say that something is held, and have a button for it.
        self.marked: set[TurnRecord] = set()
        self._engine = engine
        self._settings = engine.settings
        #: Why a result was last set aside, until the user next acts.
        self.aside_error: BaseException | None = None
        self._aside: dict[TurnRecord, tuple[list[News], str]] = {}
        self._aside_in_a_row = 0
        self._told_of_price = False

    def admit(self, news: News) -> None:
        """Put news into the inbox, paused if the turn that it would wake is one too many in its chain."""
        paused = not news.quiet and news.depth > self._settings.max_chain
        if paused:
            self._pause([news], f"Paused after {self._settings.max_chain} woken turns in a row.")
        self._engine.inbox.put_news(news, paused=paused)

    def price_notice(self, usage: Usage) -> str | None:
        """What to tell the user, once, if `max_cost` cannot work."""
        is_unpriced = usage.cost is None and usage.tokens > 0
        if self._settings.max_cost is None or not is_unpriced or self._told_of_price:
            return None
        self._told_of_price = True
        return "This model's price is unknown, so max_cost cannot pause anything. Use max_tokens."

    def check_budget(self) -> None:
        if self._engine.inbox.fresh and (spent := self._engine.budget.overspent()):
            self._pause(self._engine.inbox.hold_fresh(), f"Paused, because the budget of {spent} is spent.")

    def give_up(self, news: list[News], error: BaseException) -> None:
        """Hold all news: whatever did not fit into the failed turn would wake the same turn again."""
        self.error = error
        self._engine.inbox.give_back(news, held=True)
        news = news + self._engine.inbox.hold_fresh()
        why = f"The model could not be told the result ({describe(error).rstrip('.')})."
        self._mark(news, f"{why} It is kept, and goes with the next prompt or retry.", "Retry")

    def refused(self, news: list[News], error: BaseException) -> None:
        """The failure may be due to what was sent. Halve the news down to the cause, and set that aside."""
        if self._aside_in_a_row >= _MOST_ASIDE_IN_A_ROW:  # The cause is something else.
            self.give_up(news, error)
        elif len(news) > 1:
            self.suspect(news, (len(news) + 1) // 2)
        else:
            self._aside_in_a_row += 1
            self.aside_error, record = error, news[0].asker.record
            earlier, _ = self._aside.get(record, ([], ""))
            names = ", ".join(dict.fromkeys(item.call.name for item in earlier + news))
            why = f"Set aside: the model could not be told the result of {names}. {describe(error)}"
            self._aside[record] = earlier + news, why
            self._engine.listeners.emit(Notice(why))
            if record not in self.marked:
                self._unmark(record)

    def suspect(self, news: list[News], company: int) -> None:
        """Have this news told by itself, at most `company` pieces to a turn."""
        for item in news:
            item.company, item.quiet = company, False
        self._engine.inbox.give_back(news, held=False)

    def note_reply(self) -> None:
        self._aside_in_a_row = 0

    def take_aside(self) -> list[News]:
        return [item for record in list(self._aside) for item in self._take_aside(record)]

    def clear(self, *, pauses: bool = True) -> None:
        """A turn has taken the held news; only a prompt's takes what was paused as well."""
        self.error = None
        if pauses:
            self.aside_error = None
        for record in [record for record in self.marked if pauses or "Retry" in record.actions]:
            self.marked.remove(record)
            self._unmark(record)

    def go_on(self) -> None:
        self._engine.budget.renew()
        self.clear()
        self._engine.inbox.release()

    def _unmark(self, record: TurnRecord) -> None:
        actions = {name: action for name, action in record.actions.items() if name == "Stop"}
        _, record.hold = self._aside.get(record, ([], ""))
        if record.hold:
            actions["Retry"] = lambda: self._engine.post(self._retry_aside, record)
        self._show(record, actions)

    def _show(self, record: TurnRecord, actions: dict[str, Callable[[], object]]) -> None:
        conversation = self._engine.conversation
        conversation.held.pop(record, None)
        if record.hold:
            conversation.held[record] = None
        record.offer(**actions)
        conversation.touch()

    def _take_aside(self, record: TurnRecord) -> list[News]:
        news, _ = self._aside.pop(record, ([], ""))
        self.aside_error, self._aside_in_a_row = None, 0
        self._unmark(record)
        return news

    def _retry_aside(self, record: TurnRecord) -> None:
        self.suspect(self._take_aside(record), 1)

    def _pause(self, news: list[News], why: str) -> None:
        why += " To go on, send any prompt (or, in a notebook, click Continue); the results go with it."
        is_first = not self.marked
        self._mark(news, why, "Continue")
        if is_first:
            self._engine.listeners.emit(Notice(why))
            self._engine.listeners.status("queued", why)

    def _mark(self, news: list[News], why: str, button: str) -> None:
        for record in {item.asker.record for item in news if not item.quiet}:
            self.marked.add(record)
            record.hold = why
            self._show(record, record.actions | {button: lambda: self._engine.post(self.go_on)})
