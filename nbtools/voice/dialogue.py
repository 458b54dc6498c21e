"""A `BidiAgent`'s events, sorted into turns. No other module reads them.

The providers order them differently. Nova Sonic starts a response before the user's words in it; OpenAI's
transcript of those words may come after the whole reply; and none says which message a response answers.
"""

from __future__ import annotations

import base64
from typing import Any, cast

from strands.bidi import types as bidi
from strands.types.events import ToolResultEvent

from ..agent.inbox import Delivery
from ..agent.open_turn import TurnServices
from ..agent.turn import TurnState
from ..agent.turn_queue import TurnQueue
from ..events import Notice, Usage
from ..invocation.budget import Budget
from ..invocation.fold import streamed_update
from ..transcript.conversation import Conversation
from ..transcript.watched import Status
from .reply import CallRouter, Reply
from .speaker import Speaker
from .speech import spoken

#: Stands for the user's words until they have been transcribed.
_UNTRANSCRIBED = "…"
#: The card shows this, and the model is told it, so that it can explain why a "yes" ran nothing.
_SPOKE = "The user spoke before deciding. Only a click on Approve runs it; a spoken yes does not."


class Dialogue:
    """The open turns, and which of them the model is answering. It belongs to the engine's loop."""

    def __init__(
        self, queue: TurnQueue, services: TurnServices, budget: Budget, conversation: Conversation
    ) -> None:
        self.router = CallRouter(services)
        self.speaker = Speaker()
        #: Oldest first. While there is one, the conversation is not at a pause.
        self.open = cast("list[Reply]", queue.open)
        #: Whether the model is in the middle of a response.
        self.responding = False
        #: A turn whose message was lost with its connection.
        self.unsent: Reply | None = None
        #: How many turns the model has finished.
        self.answered = 0
        #: Whether the model has no voice of its own.
        self.read_aloud = False
        #: The name that each turn shows beside its reply.
        self.model_label = ""
        self._queue, self._services, self._budget, self._conversation = queue, services, budget, conversation
        self._answering: Reply | None = None
        self._interrupted = False
        self._transcribing: dict[str, TurnState] = {}

    def begin(self, delivery: Delivery | None, prompt: str | None = None) -> Reply:
        reply = Reply(self._services, self._queue.turn_for(delivery, prompt), delivery)
        self._queue.begin(reply, self.model_label)
        reply.announce()
        return reply

    def end(self, reply: Reply, status: Status, error: BaseException | None = None) -> None:
        """End a turn, and count its news as answered or return it to the inbox; never both."""
        queue, news = self._queue, reply.delivery.news if reply.delivery else []
        if pause := reply.record.pause:
            pause.deny()
        if reply is self._answering:
            self._answering = None
        for ref in reply.open_calls:
            self.router.replies.pop(ref, None)
        if reply is self.unsent:
            self.unsent = None
            queue.inbox.give_back(news, held=False)
        elif error and news:
            queue.pauses.give_up(news, error)
        elif not error:
            for item in news:
                item.call.tell(item.envelope)
            self._services.reports.answered(news)
            self.answered += reply.begun and status == "done"
        queue.end(reply, status, error)

    def drop_partial_response(self) -> None:
        """Forget the response and the transcripts that a connection's end has cut short."""
        self.responding, self._answering = False, None
        self._transcribing.clear()

    def handle(self, event: Any) -> None:
        match event:
            case bidi.BidiResponseStartEvent():
                self.responding, self._interrupted, self._answering = True, False, None
            case bidi.BidiResponseStopEvent():
                self._response_stopped()
            case bidi.BidiBargeInEvent():
                self._interrupted = True
                self.speaker.cut()
            case bidi.BidiTranscriptStartEvent(role="user"):
                self._transcribing[event.content_id] = self._user_speaks()
            case bidi.BidiTranscriptDeltaEvent(role="user") if event.content_id in self._transcribing:
                turn = self._transcribing[event.content_id]
                turn.request = (turn.request + event.delta).lstrip()
                turn.record.prompt = turn.request or _UNTRANSCRIBED
                turn.record.touch()
            case bidi.BidiTranscriptStopEvent(role="user"):
                self._transcribing.pop(event.content_id, None)
            case bidi.BidiTranscriptDeltaEvent(role="assistant") | bidi.BidiTextDeltaEvent():
                self._speaking().say(event.delta, event.content_id)
            case bidi.BidiReasoningDeltaEvent():
                self._reply().reason(event.delta)
            case bidi.BidiTextBlockEvent() if self.read_aloud:
                self.speaker.say(spoken(event.text))
            case bidi.BidiAudioDeltaEvent():
                self._speaking()
                self.speaker.play(base64.b64decode(event.audio), event.sample_rate)
            case bidi.BidiUsageEvent():
                self._count(Usage(event.input_tokens, event.output_tokens))
            case bidi.BidiToolUseBlocksEvent():
                reply = self._reply()
                reply.expects_more = True
                reply.gate.count_call(reply.record.usage)
                reply.end_message(event.tool_uses)
                self.router.replies |= dict.fromkeys(reply.open_calls, reply)
            case ToolResultEvent(tool_result=result):
                if caller := self.router.replies.pop(result["toolUseId"], None):
                    caller.answer(result, event.exception)
            case _ if (update := streamed_update(event)) and update[0] in self.router.replies:
                self.router.replies[update[0]].fold(event)

    def _user_speaks(self) -> TurnState:
        answering = self._answering or next((reply for reply in self.open[-1:] if reply.open_calls), None)
        if answering and answering.delivery is None and answering.record.prompt is None:
            return answering.state  # Gemini may begin the transcript after the reply to it.
        # OpenAI reports no barge-in over a reply that it has finished sending, and that still plays.
        self.speaker.cut()
        self._queue.pauses.resume()  # As a prompt does, it lifts a pause but renews no budget.
        self._services.approvals.deny_all(_SPOKE)
        return self.begin(None, _UNTRANSCRIBED).state

    def _reply(self) -> Reply:
        """The turn that this response answers: the newest. It covers any older ones too."""
        if self._answering is None:
            self._answering = self.open[-1] if self.open else self.begin(None)
            self._answering.begun = True
            self.speaker.next_reply()
            for older in [reply for reply in self.open[:-1] if not reply.open_calls]:
                self.end(older, "done")
        return self._answering

    def _speaking(self) -> Reply:
        reply = self._reply()
        reply.expects_more = bool(reply.open_calls)
        return reply

    def _response_stopped(self) -> None:
        reply = self._answering
        if reply is None and self.open and not self._interrupted:
            # An empty response, as past a rate limit. A typed prompt or a result stays open, to go again.
            newest = self.open[-1]
            if not (newest.begun or newest.delivery):
                newest.record.add(Notice("The model gave no answer."))
            reply = self._speaking() if newest.begun or not newest.delivery else None
        self.responding, self._answering = False, None
        if reply is None or reply.open_calls:
            return
        if self._interrupted:
            reply.record.add(Notice("Interrupted."))
        if self._interrupted or not reply.expects_more:
            self.end(reply, "done")

    def _count(self, usage: Usage) -> None:
        self._budget.spend(usage)
        if self._answering:
            self._answering.publish(usage)
        else:
            self._conversation.spend(usage)
