"""Replies as HTML, whole or as they stream. Nothing in the result runs, and nothing in it is fetched."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import accumulate

from markupsafe import Markup

from ..safe_html import encodable
from .blocks import Block, parse
from .code import code_cut
from .prose import LINE_BREAK, prose_cut

_LARGE_BLOCK = 1000
#: A tail this long could not be cut, as in a quotation or a nested list.
_UNCUT_TAIL = 5000
#: For each kind of block that can grow without end: the HTML before its first part, and after its last.
_WRAPPERS = {
    "paragraph_open": (re.compile("<p>"), "</p>\n"),
    "bullet_list_open": (re.compile("<ul>\n"), "</ul>\n"),
    "ordered_list_open": (re.compile("<ol[^>]*>\n"), "</ol>\n"),
    "table_open": (re.compile("<tbody>\n"), "</tbody>\n</table></div>\n"),
    "fence": (re.compile("<code>"), "</code></pre></div>\n"),
}


def render_markdown(text: str) -> Markup:
    return Markup("".join(block.html() for block in parse(_clean(text))))


@dataclass(frozen=True)
class _Beginning:
    """The part of a long block that can no longer change."""

    kind: str
    html: str
    source: str
    #: How much of the tail repeats the block's heading: a table's header, or a code block's fence.
    repeated: int

    def joined(self, html: str) -> str:
        return self.html + _WRAPPERS[self.kind][0].split(html, maxsplit=1)[1]


class MarkdownStream:
    """Renders a growing text, and parses only its end each time. One thread at a time may use it."""

    def __init__(self) -> None:
        self._taken = 0
        self._after_return = False
        self._finished: list[Markup] = []
        self._beginning: _Beginning | None = None
        self._tail = ""
        self._open: list[Markup] = []
        #: How much of the tail has been drawn.
        self._drawn = 0

    def blocks(self, pieces: list[str], *, growing: bool = False) -> list[Markup]:
        """The blocks of the text so far. `pieces` only grows, and a finished block stays the same object.

        While `growing`, a long block that cannot be cut waits until it has grown by a tenth, which keeps
        the cost linear. A call without it gives the whole text.
        """
        fresh = pieces[self._taken :]
        self._taken += len(fresh)
        if text := "".join(fresh):
            self._tail += _clean(text.removeprefix("\n") if self._after_return else text)
            self._after_return = text.endswith("\r")
        may_wait = self._drawn // 10 if growing and self._drawn > _UNCUT_TAIL else 0
        if len(self._tail) > self._drawn + may_wait:
            self._render()
            self._drawn = len(self._tail)
        return self._finished + self._open

    def _render(self) -> None:
        blocks = parse(self._tail)
        if self._beginning and blocks[0].kind != self._beginning.kind:
            # Such as a long paragraph that a line of dashes has turned into a heading.
            self._tail = self._beginning.source + self._tail[self._beginning.repeated :]
            self._beginning, blocks = None, parse(self._tail)
        drawn = [block.html() for block in blocks]
        if self._beginning:
            drawn[0] = self._beginning.joined(drawn[0])
        lines = self._tail.split("\n")
        starts = [0, *accumulate(len(line) + 1 for line in lines)]
        # What a line begins is certain once the next is whole too, since that could make it a table's header.
        certain = len(lines) - 3
        done = max((at for at, block in enumerate(blocks) if block.line <= certain), default=0)
        self._finished += map(Markup, drawn[:done])
        self._open = list(map(Markup, drawn[done:]))
        if done:
            self._tail, self._beginning = self._tail[starts[blocks[done].line] :], None
        elif len(blocks) == 1 and len(self._tail) > _LARGE_BLOCK:
            self._set_aside(blocks[0], starts, certain)

    def _set_aside(self, block: Block, starts: list[int], certain: int) -> None:
        heading_lines = {"table_open": 2, "fence": 1}.get(block.kind, 0)
        heading = self._tail[starts[block.line] : starts[block.line + heading_lines]]
        cut, joint = 0, ""
        if block.kind == "paragraph_open":
            content = block.tokens[1].content
            while step := prose_cut(content, cut):
                cut = step
            joint = {" ": " ", "\n": LINE_BREAK}.get(content[cut - 1], "")
            cut += self._tail.index(content[0]) if cut else 0
        elif block.kind == "fence":
            lines = block.tokens[0].content.split("\n")[:-1]
            while step := code_cut(lines, cut):
                cut = step
            cut = starts[block.line + 1 + cut] if cut else 0
        elif block.kind in _WRAPPERS:
            parts = [line for line in block.part_lines() if line <= certain]
            cut = starts[parts[-1]] if len(parts) > 1 else 0
        source = self._tail[:cut]
        parsed = parse(source)
        if [part.kind for part in parsed] != [block.kind]:
            return
        html = parsed[0].html().removesuffix(_WRAPPERS[block.kind][1]) + joint
        if earlier := self._beginning:
            html, source = earlier.joined(html), earlier.source + source[earlier.repeated :]
        self._beginning = _Beginning(block.kind, html, source, len(heading))
        self._tail = heading + self._tail[cut:]


def _clean(text: str) -> str:
    return encodable(text).replace("\r\n", "\n").replace("\r", "\n")
