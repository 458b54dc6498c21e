"""`agent.ask`: model calls outside the conversation, any number at once."""

from __future__ import annotations

import asyncio
import concurrent.futures
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..events import Usage
from ..host import current_host
from ..invocation.gate import Gate, LimitReached
from ..invocation.limits import Limits, NoPrice, Payer
from ..invocation.retries import Retries
from ..models.client_loop import start_on_client_loop
from ..models.errors import BrokenReplyError, explain, label
from ..models.one_off import OneOff
from ..models.output_schemas import unwrapped
from ..models.replay.model import ReplayModel
from ..models.thinking import without_thinking
from ..patches.interrupts import interrupts_deferred
from ..patches.model_logs import quiet_model_logs
from ..prompts.answers import Form, InvalidAnswer, correction, form_of
from ..prompts.questions import Question
from ..tasks.run import Run, acting_run
from ..tasks.tool_context import TaskCancelled
from ..waiting import until_done
from .new_turns import check_prompt

if TYPE_CHECKING:
    from strands import Agent
    from strands.models import Model
    from strands.types.content import Messages

    from ..models.recorder import Recorder
    from ..transcript.conversation import Conversation

#: How many replies a model gets to give one of the right form.
ATTEMPTS = 3
#: Each rate limit doubles the seconds between two calls' starts, within these bounds. Each reply cuts them.
_FIRST_GAP, _LONGEST_GAP, _NO_GAP, _SPEED_UP = 0.01, 10.0, 0.001, 0.97
#: A local server reports a schema that it cannot compile as a crash.
_ABOUT_SCHEMA = re.compile("schema|grammar|response_format|output_?config", re.IGNORECASE)
_CUT = {
    "max_tokens": "reached its output limit",
    "model_context_window_exceeded": "filled its context window",
}


class Asker:
    """Any thread may ask. The calls run on the providers' loop, which owns this object's state."""

    def __init__(
        self, agent: Agent, conversation: Conversation, limits: Limits, recorder: Recorder | None
    ) -> None:
        self._recorder = recorder
        self._agent, self._conversation, self._limits = agent, conversation, limits
        #: After a rate limit no call starts before this time, and then they start `_gap` seconds apart.
        self._next_start = 0.0
        self._gap = self._slowed = 0.0
        self._successes = 0
        #: What has been learnt about requests, by their model's id and their system prompt, with its schema.
        self._refused_schemas: set[tuple[int, str | None]] = set()
        self._long_replies: set[tuple[int, str | None]] = set()

    def ask(self, prompt: object, output: Any) -> Any:
        question = Question.of(prompt)
        with ExitStack() as on_leaving:
            with interrupts_deferred():  # Otherwise the call would go on, and be paid for.
                answer, run = self._start(question, output)
                on_leaving.callback(answer.cancel)
            current_host().wait(answer, None, needs_loop=False)
            return _result(answer, run)

    async def ask_async(self, prompt: object, output: Any) -> Any:
        is_text = isinstance(prompt, str)
        question = Question.of(prompt) if is_text else await asyncio.to_thread(Question.of, prompt)
        answer, run = self._start(question, output)
        try:
            await until_done(answer, None)
            return _result(answer, run)
        finally:
            answer.cancel()

    def _start(self, question: Question, output: Any) -> tuple[concurrent.futures.Future[Any], Run | None]:
        check_prompt(question.words)
        form, run = None if output in (None, str) else form_of(output), acting_run()
        answer = start_on_client_loop(self._answer(question, form, run))
        if run:
            run.on_cancel(answer.cancel)
        return answer, run

    async def _answer(self, question: Question, form: Form | None, run: Run | None) -> Any:
        """The schema is in the prompt even where the provider enforces it, since a server may ignore that."""
        messages: Messages = [{"role": "user", "content": question.content}]
        parts = [self._agent.system_prompt, form.instruction if form else None]
        system = "\n\n".join(filter(None, parts)) or None
        while True:
            if isinstance(model := self._agent.model, ReplayModel):
                text = model.answer_to(question.words, self._agent.system_prompt)
            else:
                text = await self._kept_reply(_Ask(model, messages, system, form), run)
            if self._recorder:
                self._recorder.note_answer(self._agent, question.words, text)
            try:
                return form.read(text) if form else text
            except InvalidAnswer as error:
                if len(messages) // 2 + 1 == ATTEMPTS:
                    raise
                messages.append({"role": "assistant", "content": [{"text": text}]})
                messages.append({"role": "user", "content": [{"text": correction(error)}]})

    async def _kept_reply(self, request: _Ask, run: Run | None) -> str:
        """In an item with a checkpoint, a request that has been answered is not sent again."""
        if not (run and run.replies):
            return await self._reply(request, run)
        slot = run.replies.next((request.model, request.system, request.messages))
        if (text := slot.text) is not None:
            run.call.reused_usage += slot.usage
            return text
        try:
            text = await self._reply(request, run)
        except BaseException:
            slot.missed()
            raise
        slot.keep(text, request.usage)
        return text

    async def _reply(self, request: _Ask, run: Run | None) -> str:
        """One request becomes one reply here: paced, within the limits, and made again after a failure."""
        model = request.model
        retries, successes = Retries(unattended=False), self._successes
        began = 0.0

        async def pace() -> None:
            nonlocal began
            await self._wait_for_pace()
            began = time.monotonic()

        gate, form = self._gate_for(request, run, pace), request.form
        kind = (id(model), request.system)
        is_native = kind not in self._refused_schemas
        while True:
            one_off = OneOff(form.schema if form and is_native else None, kind not in self._long_replies)
            try:
                text = await request.text(gate, one_off)
            except LimitReached:
                if run:  # It has failed, with the reason, and its code must not catch this and go on.
                    raise asyncio.CancelledError from None
                raise
            except NoPrice:
                raise
            except Exception as error:
                failure = explain(error, model)
                if one_off.is_short and one_off.is_cut:
                    self._long_replies.add(kind)
                    continue
                if one_off.is_native and (failure.kind == "rejected" or _ABOUT_SCHEMA.search(str(error))):
                    is_native = False
                    continue
                if failure.is_rate_limit and successes != self._successes:
                    # Other calls get through, so this one has only been unlucky.
                    retries.failures, successes = 0, self._successes
                if (delay := retries.delay_after(failure)) is None:
                    label(error, failure, model)
                    raise
                if failure.is_rate_limit:
                    self._slow_down(delay, began)
                else:
                    await asyncio.sleep(delay)
            else:
                if not is_native:  # Only now is it known that the schema was the trouble.
                    self._refused_schemas.add(kind)
                self._successes += 1
                self._gap *= _SPEED_UP
                return text

    def _gate_for(self, request: _Ask, run: Run | None, pace: Callable[[], Awaitable[None]]) -> Gate:
        """A task's call waits for Continue. If this agent started the task, its request's limits hold too."""

        def count(usage: Usage) -> None:
            request.usage += usage
            self._conversation.spend(usage)
            if run:
                run.call.limits = gate.summary()
                run.spend(usage)

        inherited = run.payer.limits if run and isinstance(run.payer, Payer) else Limits()
        limits = inherited if self._limits.budgets[0] in inherited.budgets else self._limits
        gate = Gate(limits, count, run.pause if run else None, pace=pace)
        return gate

    async def _wait_for_pace(self) -> None:
        while (wait := self._next_start - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        self._next_start = time.monotonic() + self._gap if self._gap > _NO_GAP else 0.0

    def _slow_down(self, delay: float, began: float) -> None:
        now = time.monotonic()
        if began >= self._slowed:  # The calls that were in flight together count as one.
            self._slowed, self._gap = now, min(max(2 * self._gap, _FIRST_GAP), _LONGEST_GAP)
        self._next_start = max(self._next_start, now + delay)


@dataclass
class _Ask:
    """One request, and what it has cost."""

    model: Model
    messages: Messages
    system: str | None
    form: Form | None
    usage: Usage = field(default_factory=Usage)

    async def text(self, gate: Gate, one_off: OneOff) -> str:
        pieces, stop = [], ""
        with quiet_model_logs():
            async for chunk in gate.model(self.model).stream(
                self.messages, None, self.system, one_off=one_off
            ):
                match chunk:
                    case {"contentBlockDelta": {"delta": {"text": str(text)}}}:
                        pieces.append(text)
                    case {"messageStop": {"stopReason": str(reason)}}:
                        stop = reason
                        one_off.is_cut = reason == "max_tokens"
        if stop in _CUT:
            raise BrokenReplyError(f"{_CUT[stop]} in mid-reply.", "permanent", "Ask for less at once.")
        text = without_thinking("".join(pieces)).strip()
        return unwrapped(text, one_off.schema) if one_off.schema and one_off.is_strict else text


def _result(answer: concurrent.futures.Future[Any], run: Run | None) -> Any:
    if answer.cancelled():
        raise (run and run.error) or TaskCancelled
    return answer.result()
