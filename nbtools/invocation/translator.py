"""Strands' stream events, translated into ours. No other module reads them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ..events import (
    Event,
    Notice,
    ReasoningDelta,
    ReplyRestarted,
    TextDelta,
    ToolFinished,
    ToolPartial,
    ToolStarted,
    Usage,
)
from ..prompts.results import result_value


class ToolError(Exception):
    """A tool answered with the status `error`, and raised nothing."""


def token_counts(event: Mapping[str, Any]) -> Any:
    """Strands' usage for one model call, if the event carries it."""
    return event.get("event", {}).get("metadata", {}).get("usage") if "delta" not in event else None


def tool_results(event: Mapping[str, Any]) -> list[Any]:
    """The answers to tool calls that the event adds to the history."""
    content = event["message"]["content"] if "message" in event and "delta" not in event else []
    return [block["toolResult"] for block in content if "toolResult" in block]


class Translator:
    """Translates one turn's stream. It belongs to the loop that runs the turn."""

    def __init__(self) -> None:
        #: Names of the calls that have not been answered, by ref.
        self._open: dict[str, str] = {}
        self._spoke_before = False
        self._speaking = False
        self._mid_message = False

    def events(self, event: Mapping[str, Any]) -> Iterator[Event]:
        # A delta also carries the invocation state, whose keys are the user's; so deltas come first.
        match event:
            case {"delta": {"text": str(text)}} if text:
                # Text before and after a tool call are two paragraphs, in `Turn.text` too.
                yield TextDelta(f"\n\n{text}" if self._spoke_before and not self._speaking else text)
                self._speaking = self._mid_message = True
            case {"delta": {"reasoningContent": {"text": str(text)}}} if text:
                self._mid_message = True
                yield ReasoningDelta(text)
            case {"delta": _}:
                pass
            case {"event_loop_throttled_delay": delay}:
                yield from self.restart()
                yield Notice(f"The provider is limiting requests. Waited {delay:g} s before trying again.")
            case {"event": {"messageStart": _}}:
                yield from self.restart()
            case {"event": {"metadata": {"usage": usage}}}:
                yield Usage(usage.get("inputTokens", 0), usage.get("outputTokens", 0))
            case {"tool_stream_event": {"tool_use": {"toolUseId": ref}, "data": data}} if ref in self._open:
                yield ToolPartial(ref, self._open[ref], data)
            case {"message": {"role": "assistant", "content": content}}:
                self._spoke_before |= self._speaking
                self._speaking = self._mid_message = False
                for use in (block["toolUse"] for block in content if "toolUse" in block):
                    self._open[use["toolUseId"]] = use["name"]
                    given = use["input"] if isinstance(use["input"], dict) else {"input": use["input"]}
                    yield ToolStarted(use["toolUseId"], use["name"], dict(given))
            case {"message": _}:
                for result in tool_results(event):
                    yield from self.answered(result, None)

    def restart(self) -> Iterator[Event]:
        """Void what a model call that broke off has said."""
        if self._mid_message:
            self._speaking = self._mid_message = False
            yield ReplyRestarted()

    def answered(self, result: Any, error: BaseException | None) -> Iterator[ToolFinished]:
        """A call's end, once: as soon as a hook reports it, or else when it enters the history."""
        if (name := self._open.pop(result["toolUseId"], None)) is not None:
            value = result_value(result)
            if result["status"] == "error":
                yield ToolFinished(result["toolUseId"], name, None, error or ToolError(value))
            else:
                yield ToolFinished(result["toolUseId"], name, value, None)
