"""A `BidiAgent`'s events, sorted into turns. No other module reads them.

The providers order them differently. Nova Sonic starts a response before the user's words in it; OpenAI's
transcript of those words may come after the whole reply; and none says which message a response answers.
"""

from __future__ import annotations

import base64
from collections.abc import Callable
from typing import Any

from strands.bidi import types as bidi
from strands.types.events import ToolResultEvent

from ..agent.desk import Desk
from ..agent.inbox import Work
from ..agent.pauses import Pauses
from ..agent.turn import Turn
from ..events import Notice, Usage
from ..transcript.conversation import Conversation
from ..transcript.turn import TurnRecord
from ..transcript.watched import Status
from .reply import Reply, Switchboard
from .speaker import Speaker
from .speech import spoken

#: Stands for the user's words until they have been transcribed.
_UNHEARD = "…"
#: The card shows this, and the model is told it, so that it can explain why a "yes" ran nothing.
_SPOKE = "The user spoke before deciding. Only a click on Approve runs it; a spoken yes does not."


class Dialogue:
    """The open turns, and which of them the model is answering. It belongs to the session's loop."""

    def __init__(
        self,
        desk: Desk,
        conversation: Conversation,
        holds: Pauses,
        speaker: Speaker,
        on_end: Callable[[Reply, BaseException | None], None],
    ) -> None:
        """`on_end` accounts for a turn's news, just before the turn ends."""
        self.switchboard = Switchboard(desk)
        #: Oldest first. While there is one, the conversation is not at a pause.
        self.open: list[Reply] = []
        #: Whether the model is in the middle of a response.
        self.responding = False
        self.label = ""
        #: Whether the model has no voice of its own.
        self.read_aloud = False
        self._desk, self._conversation, self._holds = desk, conversation, holds
        self._speaker = speaker
        self._on_end = on_end
        self._answering: Reply | None = None
        self._interrupted = False
        self._transcribing: dict[str, Turn] = {}

    def begin(self, turn: Turn, work: Work | None = None) -> Reply:
        turn._record.model = self.label
        turn._record.begin()
        self.open.append(reply := Reply(self._desk, turn, work))
        return reply

    def end(self, reply: Reply, status: Status, error: BaseException | None = None) -> None:
        self.open.remove(reply)
        if reply is self._answering:
            self._answering = None
        for ref in reply.open_calls:
            self.switchboard.replies.pop(ref, None)
        reply.cancel_foreground()
        self._on_end(reply, error)
        reply.turn._error = error
        reply.record.end(status, error)
        reply.turn._ended.set_result(None)

    def break_off(self) -> None:
        """Forget the response and the transcripts that a connection's end has cut short."""
        self.responding, self._answering = False, None
        self._transcribing.clear()

    def hear(self, event: Any) -> None:
        match event:
            case bidi.BidiResponseStartEvent():
                self.responding, self._interrupted, self._answering = True, False, None
            case bidi.BidiResponseStopEvent():
                self._response_stopped()
            case bidi.BidiBargeInEvent():
                self._interrupted = True
                self._speaker.cut()
            case bidi.BidiTranscriptStartEvent(role="user"):
                self._transcribing[event.content_id] = self._user_speaks()
            case bidi.BidiTranscriptDeltaEvent(role="user") if event.content_id in self._transcribing:
                turn = self._transcribing[event.content_id]
                turn._request = (turn._request + event.delta).lstrip()
                turn._record.prompt = turn._request or _UNHEARD
                turn._record.touch()
            case bidi.BidiTranscriptStopEvent(role="user"):
                self._transcribing.pop(event.content_id, None)
            case bidi.BidiTranscriptDeltaEvent(role="assistant") | bidi.BidiTextDeltaEvent():
                self._speaking().write(event.delta, event.content_id)
            case bidi.BidiReasoningDeltaEvent():
                self._reply().write(event.delta, event.content_id, reasoning=True)
            case bidi.BidiTextBlockEvent() if self.read_aloud:
                self._speaker.say(spoken(event.text))
            case bidi.BidiAudioDeltaEvent():
                self._speaking()
                self._speaker.play(base64.b64decode(event.audio), event.sample_rate)
            case bidi.BidiUsageEvent():
                self._count(Usage(event.input_tokens, event.output_tokens))
            case bidi.BidiToolUseBlocksEvent():
                reply = self._reply()
                reply.call(event.tool_uses)
                self.switchboard.replies |= dict.fromkeys(reply.open_calls, reply)
            case ToolResultEvent(tool_result=result):
                if caller := self.switchboard.replies.pop(result["toolUseId"], None):
                    caller.answer(result, event.exception)
            case {"tool_stream_event": {"tool_use": {"toolUseId": ref}}} if ref in self.switchboard.replies:
                self.switchboard.replies[ref].stream(ref, event)

    def _user_speaks(self) -> Turn:
        answering = self._answering or next((reply for reply in self.open[-1:] if reply.open_calls), None)
        if answering and answering.work is None and answering.record.prompt is None:
            return answering.turn  # Gemini may begin the transcript after the reply to it.
        # OpenAI reports no barge-in over a reply that it has finished sending, and that still plays.
        self._speaker.cut()
        self._holds.go_on()
        self._desk.approvals.deny_all(_SPOKE)
        return self._new(_UNHEARD).turn

    def _new(self, prompt: str | None) -> Reply:
        turn = Turn(TurnRecord(prompt))
        self._conversation.add(turn._record)
        return self.begin(turn)

    def _reply(self) -> Reply:
        """The turn that this response answers: the newest. It covers any older ones too."""
        if self._answering is None:
            self._answering = self.open[-1] if self.open else self._new(None)
            self._answering.begun = True
            self._speaker.next_reply()
            for older in [reply for reply in self.open[:-1] if not reply.open_calls]:
                self.end(older, "done")
        return self._answering

    def _speaking(self) -> Reply:
        reply = self._reply()
        reply.owes_more = bool(reply.open_calls)
        return reply

    def _response_stopped(self) -> None:
        reply = self._answering
        if reply is None and self.open and not self._interrupted:
            # An empty response, as past a rate limit. A typed prompt or a result stays open, to go again.
            newest = self.open[-1]
            if not (newest.begun or newest.work):
                newest.record.add(Notice("The model gave no answer."))
            reply = self._speaking() if newest.begun or not newest.work else None
        self.responding, self._answering = False, None
        if reply is None or reply.open_calls:
            return
        if self._interrupted:
            reply.record.add(Notice("Interrupted."))
        if self._interrupted or not reply.owes_more:
            self.end(reply, "done")

    def _count(self, usage: Usage) -> None:
        self._conversation.usage += usage
        if self._answering:
            self._answering.record.apply(usage)
        self._conversation.touch()
