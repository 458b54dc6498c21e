"""Reasoning that a model writes into its text, as a leading <think> or <thinking> block."""

from __future__ import annotations

from collections.abc import Iterator

_TAGS = ("<think>", "<thinking>")


class ThinkingSplitter:
    """Divides one message's text as it streams. A tag may be spread over any number of pieces."""

    def __init__(self) -> None:
        self._held = ""
        #: The tag that will end the block; None outside one.
        self._closing: str | None = None
        self._had_block = False
        self._in_answer = False

    def feed(self, piece: str) -> Iterator[tuple[bool, str]]:
        """Whether it is reasoning, and the text, for all that is certain by now."""
        text, self._held = self._held + piece, ""
        while text and not self._in_answer:
            if self._closing:
                thought, closed, text = text.partition(self._closing)
                if closed:
                    self._closing = None
                elif (start := thought.rfind("<")) >= 0 and self._closing.startswith(thought[start:]):
                    thought, self._held = thought[:start], thought[start:]
                yield True, thought
                continue
            lead = text.lstrip()
            if tag := next(filter(lead.startswith, _TAGS), None):
                self._closing, self._had_block, text = f"</{tag[1:]}", True, lead[len(tag) :]
            elif any(tag.startswith(lead) for tag in _TAGS):
                self._held, text = text, ""
            else:
                self._in_answer, text = True, lead if self._had_block else text
        if text:
            yield False, text

    def finish(self) -> Iterator[tuple[bool, str]]:
        if self._held.strip():
            yield self._closing is not None, self._held


def without_thinking(text: str) -> str:
    splitter = ThinkingSplitter()
    return "".join(part for thought, part in [*splitter.feed(text), *splitter.finish()] if not thought)
