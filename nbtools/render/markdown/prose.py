"""The text inside a block: emphasis, links, code spans and maths."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from .maths import maths_inline, render_maths

_SHORTEST_SECTION = 600
_LONGEST_SECTION = 4000
_SENTENCE = re.compile(r"(?:[.!?,;] |[^\s\\]\n|。)(?=[^\W\d_])")
_WORD = re.compile(r"[^\s\\] (?=[^\W\d_])")
_BR_TAG = re.compile(r"<br ?/?>")
_PLAIN_ADDRESS = re.compile(r"https?://|mailto:|[^:]*$", re.IGNORECASE)


def render_prose(text: str) -> str:
    """A long text is drawn in sections, which keeps the cost of its growing end small."""
    parts, start = [], 0
    while cut := _section_end(text, start):
        parts += [_section(text[start:cut].rstrip()), {" ": " ", "\n": "<br>\n"}.get(text[cut - 1], "")]
        start = cut
    return "".join([*parts, _section(text[start:])])


def _section_end(text: str, start: int) -> int:
    """Where the section from `start` ends, or 0. Text that is added later never moves the answer."""
    longest = start + _LONGEST_SECTION
    for match in _SENTENCE.finditer(text, start + _SHORTEST_SECTION, longest):
        if _is_closed(text[start : match.end()]) and not _may_be_a_header(text, start, match.end()):
            return match.end()
    word = _WORD.search(text, longest)
    return word.end() if word and not _may_be_a_header(text, start, word.end()) else 0


def _may_be_a_header(text: str, start: int, cut: int) -> bool:
    return "|" in text[start:cut].rpartition("\n")[2]


@lru_cache(maxsize=512)
def _is_closed(text: str) -> bool:
    marks = (text.count(mark) for mark in ("`", "``", "*", "**", "~~", "$", "$$"))
    underscores = len(re.findall(r"\b_", text)) - len(re.findall(r"_\b", text))
    brackets = (text.count(left) - text.count(right) for left, right in ("[]", "()"))
    return not any(count % 2 for count in marks) and not underscores and not any(brackets)


@lru_cache(maxsize=512)
def _section(text: str) -> str:
    return str(_parser.renderInline(text))


def _br_tag(state: StateInline, silent: bool) -> bool:
    """The one tag that is honoured: models use it for a new line inside a table's cell."""
    match = _BR_TAG.match(state.src, state.pos, state.posMax)
    if match:
        if not silent:
            state.push("hardbreak", "br", 0)
        state.pos = match.end()
    return bool(match)


def _link(address: object) -> str:
    return f'<a href="{escape(str(address))}" target="_blank" rel="noopener noreferrer">'


def _image(tokens: Sequence[Token], at: int, *_: object) -> str:
    """A link to the image. Loading it would tell its host whatever the model put in the address."""
    label = f"[image: {escape(tokens[at].content)}]" if tokens[at].content else "[image]"
    in_link = sum(token.nesting for token in tokens[:at] if token.tag == "a")
    return label if in_link else f"{_link(tokens[at].attrs['src'])}{label}</a>"


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_PLAIN_ADDRESS.match(url))


def _make_parser() -> MarkdownIt:
    parser = _Parser("js-default", {"breaks": True, "linkify": True, "maxNesting": 20})
    assert parser.linkify is not None
    parser.linkify.set({"fuzzy_link": False, "fuzzy_email": False})  # "setup.py" is no address.
    parser.inline.ruler.before("escape", "maths", maths_inline)
    parser.inline.ruler.before("autolink", "br_tag", _br_tag)
    rules: Any = parser.renderer.rules  # type: ignore[attr-defined]
    rules["link_open"] = lambda tokens, at, *_: _link(tokens[at].attrs["href"])
    rules["image"] = _image
    rules["maths"] = lambda tokens, at, *_: render_maths(
        tokens[at].content, tokens[at].markup, display=tokens[at].info == "display"
    )
    return parser


_parser = _make_parser()
