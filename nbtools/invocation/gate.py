"""Every model call passes a gate, which masks secrets, keeps the limits, counts it and explains a failure."""

from __future__ import annotations

from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..events import Usage
from ..models.checked import Checked, checked_stream, model_proxy
from ..models.errors import StalledError, explain
from ..models.keyless import KeylessModel
from ..models.limits import output_limit, silence_limit
from ..models.names import note_refused_key
from ..models.reply_repair import repaired
from ..models.responses import Response
from ..models.stream_timeout import with_timeout
from ..models.usage import Tokens, count_tokens, guess_tokens
from ..prompts.tool_secrets import without_secrets
from ..secrets import mask_all
from ..tasks.loop_thread import running_loop
from ..transcript.failures import EXPLANATION
from ..waiting import until_done
from .budget import Budget, Request, Reservation
from .limits import Limits, Payer

if TYPE_CHECKING:
    from strands.models import Model
    from strands.types.content import Messages

    from ..tasks.run import Run
    from ..transcript.pause import Pause
    from .fold import Fold

#: How many calls that no budget counts one turn may make before it pauses.
MAX_CALLS = 100
#: How many of a turn's last calls estimate the next turn. All of a long turn's would overstate it.
_RECENT_CALLS = 5

_NO_CONTINUE = "To spend more, click Continue where the agent has paused, or make one with a higher limit."
_PAST_BUDGET = "The work so far is kept. A new prompt gets one model call; for more, raise the limit."
_PAST_CALLS = "The work so far is kept. Send a prompt to go on, or set max_cost or max_tokens."


class LimitReached(RuntimeError):
    """A model call was not made, and nobody let the work go on. `budget` is None for the count of calls."""

    def __init__(self, reason: str, advice: str = "", budget: Budget | None = None) -> None:
        super().__init__(f"{reason} {advice}".rstrip())
        self.reason, self.budget = reason, budget
        #: Whether the user has yet to be asked, because the call was on a thread that cannot wait.
        self.could_not_wait = False
        vars(self)[EXPLANATION] = str(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return LimitReached, (str(self),)


@dataclass
class _Call:
    """What has come back so far."""

    counts: Any = None
    began: bool = False
    output_tokens: int = 0


class Gate:
    """The gate of one turn, or one `ask`. It belongs to the loop on which it is first used.

    Strands makes some calls from another thread, while it blocks that loop. Those pass too, but cannot wait.
    """

    def __init__(
        self,
        limits: Limits,
        count: Callable[[Usage], object],
        pause: Callable[[str], Pause] | None,
        on_wait: Callable[[str], object] = lambda text: None,
        *,
        is_turn: bool = False,
        first_call_exempt: bool = False,
        pace: Callable[[], Awaitable[object]] | None = None,
    ) -> None:
        """`count` gets what each call used. `pause` asks the user to go on; with None, a limit raises.

        `pace` waits until a request may start, as after a rate limit. The limits are checked again after it.
        """
        #: What its last few calls used.
        self.recent: deque[Usage] = deque(maxlen=_RECENT_CALLS)
        self.limits, self._count, self._pause, self._on_wait = limits, count, pause, on_wait
        self._is_turn, self._is_exempt = is_turn, first_call_exempt
        self._pace, self._price_note = pace, ""
        self._uncounted = 0
        self._loop = running_loop()

    @classmethod
    def for_sub_agent(cls, run: Run | None, fold: Fold) -> Gate:
        """Under the limits of the agent that started the task, whose card shows the pause."""
        limits = run.payer.limits if run and isinstance(run.payer, Payer) else Limits()
        return cls(limits, fold.publish, run.pause if run else None, fold.record.wait_for)

    def model(self, model: Model) -> Model:
        """A proxy whose calls pass this gate. Its replies are repaired, or raise if they are of no use."""
        return model_proxy(model, _Gated, gate=self)

    def summary(self) -> list[str]:
        """For a view: any note on the last call's price, and what is spent of each limit."""
        return [*filter(None, [self._price_note]), *self.limits.summary()]

    async def wait_within_limits(self) -> None:
        """For a voice connection, whose requests pass no gate. Raises as `wait_for_continue` does."""
        while limit := self._reached():
            await self.wait_for_continue(limit)

    def count_call(self, used: Usage | None) -> None:
        self._uncounted += not (used and any(budget.counts(used) for budget in self.limits.budgets))

    async def wait_for_continue(self, limit: LimitReached) -> None:
        """Raises if the user does not let the work go on."""
        if self._pause is None:
            raise LimitReached(limit.reason, _NO_CONTINUE, limit.budget) from None
        pause = self._pause(limit.reason)
        # A batch may have paused for another reason. Continuing from that allows no more money.
        if limit.budget and pause.reason == limit.reason:
            limit.budget.renew_on_continue(pause)
        await until_done(pause.over, None)
        if pause.denial.result() is not None:
            advice = _PAST_BUDGET if limit.budget else _PAST_CALLS
            raise LimitReached(limit.reason, advice, limit.budget) from None
        self._uncounted = 0

    async def stream(
        self,
        model: Model,
        messages: Messages,
        tools: Any,
        system: Any,
        options: dict[str, Any],
        *,
        repair: bool,
    ) -> AsyncGenerator[Any, None]:
        tools = without_secrets(tools)  # First, since a default may make a secret known.
        sent = _masked(messages), tools, mask_all(system)
        async with self._metered(model, sent) as call:
            response = Response(has_tools=bool(tools))
            chunks = checked_stream(model, *sent, _masked_options(options), response)
            # Only the gate's own loop may write to the view.
            on_wait = self._on_wait if running_loop() is self._loop else lambda text: None
            chunks = with_timeout(chunks, response, silence_limit(model), on_wait)
            chunks = repaired(chunks, messages, options.get("cancel_signal")) if repair else chunks
            async with aclosing(chunks):
                async for chunk in chunks:
                    # Some clients announce a message before they have sent the request.
                    call.began |= "messageStart" not in chunk and "contentBlockStart" not in chunk
                    if "contentBlockDelta" in chunk:
                        call.output_tokens += guess_tokens(chunk["contentBlockDelta"].get("delta"))
                    elif "metadata" in chunk:
                        call.counts = chunk["metadata"].get("usage") or call.counts
                    yield chunk

    async def summarize(
        self, summarize: Any, model: Model, messages: Messages, options: dict[str, Any]
    ) -> Any:
        """A provider may summarise with a request of its own kind, and reports the sum of its requests."""
        messages, options = _masked(messages), _masked_options(options)
        async with self._metered(model, (messages, options.get("tool_specs"))) as call:
            result = await summarize(messages, **options)
            call.began, call.counts = True, result.usage
        return result

    @asynccontextmanager
    async def _metered(self, model: Model, sent: object) -> AsyncIterator[_Call]:
        is_local = isinstance(model, KeylessModel)
        price = self.limits.price_of(model)
        request = Request(0 if is_local else guess_tokens(sent), output_limit(model), price)
        reservation, call = Reservation(self.limits.budgets, request), _Call()
        try:
            await self._admit(reservation)
        except BaseException:
            reservation.settle(None)
            raise
        is_billed = True
        try:
            yield call
        except Exception as error:
            # A provider charges for a request that it has begun to answer, or that we gave up on.
            is_billed = call.began or isinstance(error, StalledError)
            if explain(error, model).is_wrong_key:
                note_refused_key(model)
            raise
        finally:
            used = None
            if call.counts and not (is_local or count_tokens(call.counts).input):
                call.counts = None  # A gateway that does not count tokens may report zeros.
            if call.counts:
                used = request.usage(count_tokens(call.counts))
            elif is_billed and not is_local:
                used = request.usage(Tokens(request.input_tokens, call.output_tokens))
            reservation.settle(used)
            self._note(request, call, used)

    async def _admit(self, reservation: Reservation) -> None:
        self._loop = self._loop or running_loop()
        if self._is_exempt:
            reservation.force()
        elif running_loop() is self._loop:
            while limit := await self._reserve(reservation):
                await self.wait_for_continue(limit)
        elif limit := self._reached():
            limit.could_not_wait = True
            raise limit
        else:
            reservation.force()

    async def _reserve(self, reservation: Reservation) -> LimitReached | None:
        while not (limit := self._reached()):
            if await reservation.take(first_in_line=self._is_turn):
                if self._pace:
                    await self._pace()
                if not self.limits.exhausted:
                    break
                reservation.settle(None)
        return limit

    def _reached(self) -> LimitReached | None:
        if budget := self.limits.exhausted:
            return LimitReached(budget.reason, budget=budget)
        if self._uncounted >= MAX_CALLS:
            return LimitReached(f"This turn has made {MAX_CALLS} model calls.")
        return None

    def _note(self, request: Request, call: _Call, used: Usage | None) -> None:
        if used:
            self.recent.append(used)
        if call.began:
            self._is_exempt = False
            self.count_call(used)
        if used and call.counts:
            self._price_note = request.price.note if request.price else ""
            if running_loop() is self._loop:
                self._count(used)
            elif self._loop:
                with suppress(RuntimeError):  # The agent's loop has closed.
                    self._loop.call_soon_threadsafe(self._count, used)


class _Gated(Checked):
    gate: Gate

    def stream(
        self, messages: Messages, tool_specs: Any = None, system_prompt: Any = None, **options: Any
    ) -> Any:
        return self.gate.stream(self.unchecked, messages, tool_specs, system_prompt, options, repair=True)


def _masked(messages: Messages) -> Messages:
    """What a model wrote itself stays as it is: it holds nothing new, and may be signed."""
    asked = iter(mask_all([message for message in messages if message["role"] == "user"], for_model=True))
    return [next(asked) if message["role"] == "user" else message for message in messages]


def _masked_options(options: dict[str, Any]) -> dict[str, Any]:
    masks: dict[str, Any] = dict.fromkeys(
        ("system_prompt", "system_prompt_content", "instructions"), mask_all
    )
    masks["tool_specs"] = without_secrets
    return {name: masks[name](value) if name in masks else value for name, value in options.items()}
