"""When news is held back from the model, and how the user lets it go on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..events import Notice, Usage
from ..transcript.failures import describe
from ..transcript.turn import TurnRecord
from .inbox import News

if TYPE_CHECKING:
    from .engine import Engine


class Pauses:
    """Holds news after a failure, at the end of a long chain, and past a budget. It belongs to the loop."""

    def __init__(self, engine: Engine) -> None:
        #: Why the last woken turn was given up, while its news is still held.
        self.error: BaseException | None = None
        #: The turns whose views say that something is held, and have a button for it.
        self.marked: set[TurnRecord] = set()
        self._engine = engine
        self._settings = engine.settings
        self._allowed_from = Usage()
        self._told_of_price = False

    def admit(self, news: News) -> None:
        """Put news into the inbox, paused if the turn that it would wake is one too many in its chain."""
        paused = not news.quiet and news.depth > self._settings.max_chain
        if paused:
            self._pause([news], f"Paused after {self._settings.max_chain} woken turns in a row.")
        self._engine.inbox.put_news(news, paused=paused)

    def price_notice(self, usage: Usage) -> str | None:
        """What to tell the user, once, if `max_cost` cannot work."""
        if (
            self._settings.max_cost is None
            or usage.cost is not None
            or not usage.tokens
            or self._told_of_price
        ):
            return None
        self._told_of_price = True
        return "This model's price is unknown, so max_cost cannot pause anything. Use max_tokens."

    def check_budget(self) -> None:
        if self._engine.inbox.fresh and (spent := self._overspent()):
            self._pause(self._engine.inbox.hold_fresh(), f"Paused, because the budget of {spent} is spent.")

    def give_up(self, news: list[News], error: BaseException) -> None:
        self.error = error
        self._engine.inbox.give_back(news, held=True)
        why = f"The model could not be told the result ({describe(error)})."
        self._mark(news, f"{why} It is kept, and goes with the next prompt or retry.", "Retry")

    def clear(self, *, pauses: bool = True) -> None:
        """A turn has taken the held news; only a prompt's takes what was paused as well."""
        self.error = None
        for record in [record for record in self.marked if pauses or "Retry" in record.actions]:
            self.marked.remove(record)
            record.hold = ""
            record.offer(**{name: action for name, action in record.actions.items() if name == "Stop"})

    def go_on(self) -> None:
        if self._overspent():
            self._allowed_from = self._engine.conversation.usage
        self.clear()
        self._engine.inbox.release()

    def _overspent(self) -> str:
        now, then = self._engine.conversation.usage, self._allowed_from
        max_tokens, max_cost = self._settings.max_tokens, self._settings.max_cost
        if max_tokens is not None and now.tokens - then.tokens >= max_tokens:
            return f"{max_tokens:,} tokens"
        if max_cost is not None and (now.cost or 0) - (then.cost or 0) >= max_cost:
            return f"${max_cost:g}"
        return ""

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
            record.offer(**record.actions | {button: lambda: self._engine.post(self.go_on)})
