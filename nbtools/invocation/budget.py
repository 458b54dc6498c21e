"""`max_tokens` and `max_cost`: what is spent, what calls in flight may yet spend, and who waits for room."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from ..events import Usage
from ..models.prices import Price
from ..models.usage import Tokens
from ..transcript.pause import Pause
from ..transcript.watched import Watched
from ..waiting import until_done

#: Estimates are high, so calls in flight may pass the limit by this share. The last ones then run together.
_SLACK = 0.05
#: The fewest output tokens that are reserved for a call, however short earlier replies were.
_SHORTEST_REPLY = 256

#: One for all budgets, since a call is admitted by several at once.
_lock = threading.RLock()


@dataclass(frozen=True)
class Request:
    """What is known of a model call before it is made."""

    #: By the length of its text.
    input_tokens: int
    output_limit: int
    price: Price | None

    def usage(self, tokens: Tokens) -> Usage:
        return Usage(tokens.input, tokens.output, cost=self.price.cost(tokens) if self.price else None)


@dataclass
class _Estimator:
    """Estimates a call's usage: the worst case at first, then from the calls that have ended.

    It is replaced whenever no call is in flight, since the next burst of calls may be other work.
    """

    calls: int = 0
    longest_reply: int = 0
    #: The most by which a request had more tokens than its length suggested.
    extra_input: int = 0

    def estimate(self, request: Request, sample: int) -> Usage:
        """After a `sample` of n replies, the chance that the next is longer than all is 1 in n + 1."""
        output = max(2 * self.longest_reply, _SHORTEST_REPLY) + request.output_limit // (1 + sample)
        return request.usage(
            Tokens(request.input_tokens + self.extra_input, min(output, request.output_limit))
        )

    def learn(self, request: Request, used: Usage) -> None:
        self.calls += 1
        self.longest_reply = max(self.longest_reply, used.output_tokens)
        self.extra_input = max(self.extra_input, used.input_tokens - request.input_tokens)


class Budget(Watched):
    """Any thread may use it. It is touched when `spent` changes."""

    def __init__(
        self, max_tokens: int | None = None, max_cost: float | None = None, name: str = "the budget"
    ):
        super().__init__()
        self.max_tokens, self.max_cost, self._name = max_tokens, max_cost, name
        #: Since the last Continue. It includes an estimate for each call that ended with no count.
        self.spent = Usage()
        #: Oldest first, each with the number of replies that had ended when it began.
        self._in_flight: dict[Reservation, int] = {}
        self._reserved = Usage()
        self._estimator = _Estimator()
        self._waiting: deque[Future[None]] = deque()
        self._pauses: set[Pause] = set()
        self._renewed: Future[None] = Future()

    @property
    def is_set(self) -> bool:
        return self.max_tokens is not None or self.max_cost is not None

    @property
    def is_spent(self) -> bool:
        self._renew_if_continued()
        return self._is_reached()

    @property
    def reason(self) -> str:
        """Why work pauses once it is spent."""
        by_tokens = self.max_tokens is not None and (
            self.max_cost is None or self.spent.tokens >= self.max_tokens
        )
        limit = f"{self.max_tokens:,} tokens" if by_tokens else f"${self.max_cost:g}"
        return f"{self._name.capitalize()} of {limit} is spent."

    def counts(self, usage: Usage) -> bool:
        """Whether spending this brings a limit nearer."""
        return any(amount for amount, _ in self._against_limits(usage))

    def has_room(self, usage: Usage, slack: float = 0.0) -> bool:
        return all(
            amount <= limit * (1 + slack) for amount, limit in self._against_limits(self.spent + usage)
        )

    def summary(self) -> list[str]:
        """What is spent of each limit, as in `["budget: $0.53 of $2 spent"]`."""
        tokens = (
            [f"{self.spent.tokens:,} of {self.max_tokens:,} tokens"] if self.max_tokens is not None else []
        )
        cost = [f"{dollars(self.spent.cost or 0)} of ${self.max_cost:g}"] if self.max_cost is not None else []
        return [f"{self._name.removeprefix('the ')}: {amount} spent" for amount in (*cost, *tokens)]

    def spend(self, usage: Usage) -> None:
        with _lock:
            self.spent += usage
        self.touch()

    def renew(self) -> None:
        """Allow as much again, if it is spent, and let all that paused for it go on."""
        with _lock:
            if not self._is_reached():
                return
            self.spent, pauses, self._pauses = Usage(), self._pauses, set()
            renewed, self._renewed = self._renewed, Future()
        renewed.set_result(None)
        for pause in pauses:
            pause.approve()
        self.touch()

    def when_renewed(self, callback: Callable[[], object]) -> None:
        self._renewed.add_done_callback(lambda _: callback())

    def renew_on_continue(self, pause: Pause) -> None:
        with _lock:
            if pause in self._pauses:
                return
            self._pauses.add(pause)
        pause.denial.add_done_callback(lambda _: self._renew_if_continued())

    def _renew_if_continued(self) -> None:
        """Also called before each check, since a batch's next item may get there before the callback."""
        with _lock:
            answered = {pause for pause in self._pauses if not pause.is_open}
            self._pauses -= answered
            if any(pause.denial.result() is None for pause in answered):
                self.renew()

    def _is_reached(self) -> bool:
        return any(amount >= limit for amount, limit in self._against_limits(self.spent))

    def _against_limits(self, usage: Usage) -> list[tuple[float, float]]:
        pairs = ((usage.tokens, self.max_tokens), (usage.cost or 0, self.max_cost))
        return [(amount, limit) for amount, limit in pairs if limit is not None]

    @property
    def _sample(self) -> int:
        """How many replies had ended when the oldest call in flight began. Later ones are biased to short."""
        return next(iter(self._in_flight.values()), self._estimator.calls)

    def _admits(self, request: Request, estimate: Usage) -> bool:
        if not self._in_flight:
            return True
        # Short calls end first, so the more have ended, the more of those in flight are likely to be long.
        long_ones = min((self._estimator.calls - self._sample) / (1 + self._sample), len(self._in_flight))
        risk = request.usage(Tokens(0, int(long_ones * request.output_limit)))
        return self.has_room(self._reserved + risk + estimate, _SLACK)

    def _wake_next(self) -> None:
        """One at a time: each that is woken wakes the next, unless it has to wait again."""
        if self._waiting:
            self._waiting.popleft().set_result(None)


class Reservation:
    """One call's place in its budgets, from before its request until it has ended."""

    def __init__(self, budgets: Sequence[Budget], request: Request) -> None:
        self._budgets, self._request = budgets, request
        self._held: dict[Budget, Usage] = {}

    async def take(self, *, first_in_line: bool) -> bool:
        """Wait until the calls in flight leave room. False if a budget is spent first."""
        woken_by: Budget | None = None
        while True:
            with _lock:
                spent = any(budget.is_spent for budget in self._budgets)
                estimates = {} if spent else self._estimates()
                full = next(
                    (one for one in estimates if not one._admits(self._request, estimates[one])), None
                )
                if full is None:
                    self._hold(estimates)
                if woken_by and woken_by is not full:
                    woken_by._wake_next()
                if full is None:
                    return not spent
                place: Future[None] = Future()
                (full._waiting.appendleft if first_in_line or woken_by else full._waiting.append)(place)
            try:
                await until_done(place, None)
            except BaseException:
                with _lock:
                    full._wake_next() if place.done() else full._waiting.remove(place)
                raise
            woken_by = full

    def force(self) -> None:
        with _lock:
            self._hold(self._estimates())

    def settle(self, used: Usage | None) -> None:
        """`used` is None for a request that the provider did not take."""
        with _lock:
            for budget in self._budgets:
                budget.spent += used or Usage()
            for budget, held in self._held.items():
                del budget._in_flight[self]
                budget._reserved += Usage(-held.input_tokens, -held.output_tokens, cost=-(held.cost or 0))
                if not (budget._in_flight or budget._waiting):
                    budget._estimator, budget._reserved = _Estimator(), Usage()
                elif used:
                    budget._estimator.learn(self._request, used)
                budget._wake_next()
            self._held = {}
        for budget in self._budgets:
            budget.touch()

    def _estimates(self) -> dict[Budget, Usage]:
        return {
            one: one._estimator.estimate(self._request, one._sample) for one in self._budgets if one.is_set
        }

    def _hold(self, estimates: dict[Budget, Usage]) -> None:
        self._held = estimates
        for budget, estimate in estimates.items():
            budget._in_flight[self] = budget._estimator.calls
            budget._reserved += estimate


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"
