"""Markdown's blocks. Each is drawn without regard to the others, so a finished one never changes."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, table
from markdown_it.token import Token

from .code import render_code
from .maths import maths_block, render_maths
from .prose import render_prose

MAX_TABLE_COLUMNS = 100
_DASHES = re.compile(r"-+")
_UNDER_HEADER = re.compile(r"[-|: \t]+")
_TICK_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}


@dataclass(frozen=True)
class Block:
    tokens: list[Token]

    @property
    def kind(self) -> str:
        return self.tokens[0].type

    @property
    def line(self) -> int:
        return (self.tokens[0].map or [0])[0]

    def part_lines(self) -> list[int]:
        """Where a list's items or a table's body rows begin."""
        parts = (token for token in self.tokens if (token.type, token.level) in _PARTS)
        return [token.map[0] for token in parts if token.map][self.kind == "table_open" :]

    def html(self) -> str:
        return str(_parser.renderer.render(self.tokens, _parser.options, {}))


_PARTS = {("list_item_open", 1), ("tr_open", 2)}


def parse(text: str) -> list[Block]:
    blocks: list[Block] = []
    tokens = _parser.parse(text)
    for at, token in enumerate(tokens):
        if token.level == 0 and token.nesting >= 0:
            blocks.append(Block([]))
        blocks[-1].tokens.append(token)
        if token.type == "inline":
            token.children = [Token("prose", "", 0, content=_ticked(tokens, at))]
        elif token.type == "paragraph_open":
            # CommonMark spaces out a whole list for one blank line in it; here no item affects another.
            leads = at > 0 and tokens[at - 1].type == "list_item_open"
            token.hidden = tokens[at + 2].hidden = leads
    return blocks


def _ticked(tokens: list[Token], at: int) -> str:
    """The text of an inline token, with a box where it begins an item of a task list."""
    text = tokens[at].content
    if tokens[at - 1].hidden and text[:4] in _TICK_BOXES:
        return _TICK_BOXES[text[:4]] + text[4:]
    return text


def _bounded_table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Short rows are filled up with empty cells, so a table ends where those would outweigh its text."""
    if start + 1 >= end:
        return False
    under = _UNDER_HEADER.fullmatch(state.src, state.bMarks[start + 1], state.eMarks[start + 1])
    columns = len(_DASHES.findall(under[0])) if under else 0
    if not 0 < columns <= MAX_TABLE_COLUMNS:
        return False
    stop = start + 2
    while not silent and stop < end and not state.isEmpty(stop):
        if (stop - start) * columns > (state.eMarks[stop] - state.bMarks[start]) // 2 + 500:
            break
        stop += 1
    return table(state, start, stop, silent)


def _make_parser() -> MarkdownIt:
    # A link's definition would change blocks that came long before it, so it is shown as written.
    parser = MarkdownIt("js-default").disable(["reference", "inline", "text_join"])
    parser.block.ruler.at("table", _bounded_table, {"alt": ["paragraph", "reference"]})
    parser.block.ruler.before("table", "maths", maths_block, {"alt": ["paragraph", "blockquote", "list"]})
    rules: Any = parser.renderer.rules  # type: ignore[attr-defined]
    rules["prose"] = lambda tokens, at, *_: render_prose(tokens[at].content)
    rules["fence"] = rules["code_block"] = lambda tokens, at, *_: render_code(
        tokens[at].content, tokens[at].info
    )
    rules["maths"] = lambda tokens, at, *_: render_maths(tokens[at].content, tokens[at].markup, display=True)
    rules["table_open"] = lambda *_: '<div class="nbt-scroll" tabindex="0"><table>\n'
    rules["table_close"] = lambda *_: "</table></div>\n"
    return parser


_parser = _make_parser()
