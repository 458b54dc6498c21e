"""When news is held back from the model, and how the user lets it go on."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from ..events import Notice
from ..invocation.budget import Budget
from ..invocation.gate import LimitReached
from ..invocation.limits import Limits
from ..transcript.conversation import Conversation
from ..transcript.failures import describe
from ..transcript.turn import TurnRecord
from .inbox import Inbox, News
from .listeners import Listeners

_MOST_ASIDE_IN_A_ROW = 3
_HOW_TO_CONTINUE = "To go on, send any prompt (or, in a notebook, click Continue); the results go with it."


@dataclass
class _Hold:
    """Why a turn's view says that its results wait."""

    #: After a failure, the results go with any turn. At a limit, they go only with a prompt.
    after_failure: bool
    #: The budgets that its button renews.
    budgets: set[Budget] = field(default_factory=set)


class Pauses:
    """Holds news after a failure, at the end of a long chain, and past a budget. It belongs to the loop.

    News that the provider will not take is set aside, where only its Retry button reaches it.
    """

    def __init__(
        self,
        inbox: Inbox,
        conversation: Conversation,
        listeners: Listeners,
        post: Callable[..., None],
        limits: Limits,
    ) -> None:
        #: Why the last woken turn was given up, while its news is still held.
        self.error: BaseException | None = None
        #: Why a result was last set aside, until the user next acts.
        self.aside_error: BaseException | None = None
        self._inbox, self._conversation, self._listeners = inbox, conversation, listeners
        self._post, self._limits = post, limits
        self._holds: dict[TurnRecord, _Hold] = {}
        self._aside: dict[TurnRecord, tuple[list[News], str]] = {}
        self._aside_in_a_row = 0
        #: The last woken turn, if it was stopped and no turn has begun since.
        self._stopped: TurnRecord | None = None

    @property
    def is_holding(self) -> bool:
        return bool(self._holds)

    def admit(self, news: News) -> None:
        """Put news into the inbox, paused if the turn that it would wake is one too many in its chain."""
        max_chain = self._limits.plus(news.origin.limits).max_chain
        paused = not news.quiet and news.depth > max_chain
        if paused:
            self._pause([news], f"Paused after {max_chain} woken turn{'s' * (max_chain != 1)} in a row.")
        self._inbox.put_news(news, paused=paused)

    def check_budgets(self) -> None:
        """Pause the news that would wake a turn with nothing to spend."""
        for origin in {news.origin for news in self._inbox.fresh}:
            if budget := self._limits.plus(origin.limits).exhausted:
                self._pause(self._inbox.pause(origin), f"Paused. {budget.reason}", budget)

    def give_up(self, news: list[News], error: BaseException) -> None:
        """After a failed woken turn, hold its news and all other news, which would only fail the same way."""
        self.error = error
        self._inbox.give_back(news, held=True)
        news = news + self._inbox.hold_fresh()
        if isinstance(error, LimitReached):
            self._mark(news, f"Paused. {_HOW_TO_CONTINUE}", after_failure=False, budget=error.budget)
        else:
            why = (
                "The model could not be told the result. It is kept, and goes with the next prompt or retry."
            )
            self._mark(news, why, after_failure=True)

    def refused(self, news: list[News], error: BaseException) -> None:
        """The failure may be due to what was sent. Bisect the news, and set aside the piece that fails."""
        if self._aside_in_a_row >= _MOST_ASIDE_IN_A_ROW:  # The cause is something else.
            self.give_up(news, error)
        elif len(news) > 1:
            self.requeue(news, (len(news) + 1) // 2)
        else:
            self._aside_in_a_row += 1
            self.aside_error, record = error, news[0].origin.record
            earlier, _ = self._aside.get(record, ([], ""))
            names = ", ".join(dict.fromkeys(item.call.name for item in earlier + news))
            why = f"Set aside: the model could not be told the result of {names}. {describe(error)}"
            self._aside[record] = earlier + news, why
            self._listeners.emit(Notice(why))
            if record not in self._holds:
                self._unmark(record)

    def requeue(self, news: list[News], most_per_turn: int | None) -> None:
        """Have this news wake a turn. With a number, it goes with no prompt, so many pieces at most."""
        for item in news:
            item.most_per_turn, item.quiet = most_per_turn, False
        self._inbox.give_back(news, held=False)

    def offer_retry(self, stopped: TurnRecord, news: list[News]) -> None:
        """Give a woken turn that was stopped a button, which has its news answered after all."""

        def retry() -> None:
            if self._stopped is stopped:
                self._withdraw_retry()
                self._inbox.withdraw_quiet(news)
                for item in news:
                    item.origin.record.owed.add(item.key)
                self.requeue(news, None)

        self._stopped = stopped
        stopped.offer(**stopped.actions, Retry=lambda: self._post(retry))

    def note_reply(self) -> None:
        self._aside_in_a_row = 0

    def take_aside(self) -> list[News]:
        return [item for record in list(self._aside) for item in self._take_aside(record)]

    def clear(self, *, pauses: bool = True) -> None:
        """Remove the hold notices after a failure, and with `pauses` those at a limit too."""
        self.error = None
        if pauses:
            self.aside_error = None
        self._withdraw_retry()
        for record in [record for record, hold in self._holds.items() if pauses or hold.after_failure]:
            del self._holds[record]
            self._unmark(record)

    def resume(self, budgets: Iterable[Budget] = ()) -> None:
        """Let all held news wake the agent, and allow as much again of these budgets."""
        for budget in budgets:
            budget.renew()
        self.clear()
        self._inbox.release()

    def _resume_if_renewed(self) -> None:
        """The Continue of a turn or a task renews a budget too."""
        if any(not budget.is_spent for hold in self._holds.values() for budget in hold.budgets):
            self.resume()

    def _withdraw_retry(self) -> None:
        record, self._stopped = self._stopped, None
        if record and record not in self._holds:
            self._unmark(record)

    def _unmark(self, record: TurnRecord) -> None:
        _, record.hold = self._aside.get(record, ([], ""))
        self._show(record, {"Retry": partial(self._post, self._retry_aside, record)} if record.hold else {})

    def _show(self, record: TurnRecord, actions: dict[str, Callable[[], object]]) -> None:
        self._conversation.held.pop(record, None)
        if record.hold:
            self._conversation.held[record] = None
        record.offer(**actions)
        self._conversation.touch()

    def _take_aside(self, record: TurnRecord) -> list[News]:
        news, _ = self._aside.pop(record, ([], ""))
        self.aside_error, self._aside_in_a_row = None, 0
        self._unmark(record)
        return news

    def _retry_aside(self, record: TurnRecord) -> None:
        self.requeue(self._take_aside(record), 1)

    def _pause(self, news: list[News], why: str, budget: Budget | None = None) -> None:
        why, is_first = f"{why} {_HOW_TO_CONTINUE}", not self._holds
        self._mark(news, why, after_failure=False, budget=budget)
        if is_first:
            self._listeners.emit(Notice(why))
            self._listeners.status("queued", why)

    def _mark(self, news: list[News], why: str, *, after_failure: bool, budget: Budget | None = None) -> None:
        for record in {item.origin.record for item in news if not item.quiet}:
            hold = self._holds.setdefault(record, _Hold(after_failure))
            hold.after_failure |= after_failure
            if budget:
                hold.budgets.add(budget)
                budget.when_renewed(partial(self._post, self._resume_if_renewed))
            record.hold = why
            button = {
                "Retry" if after_failure else "Continue": partial(self._post, self.resume, hold.budgets)
            }
            self._show(record, record.actions | button)
