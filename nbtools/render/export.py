"""A whole conversation as one document. It needs no kernel."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ..prompts.code_blocks import fenced
from ..secrets import mask
from ..transcript.call import Call
from ..transcript.conversation import Conversation
from ..transcript.turn import ReplyText, TurnRecord
from .fragments import box
from .html.assets import with_style
from .html.library_charts import ChartPictures
from .html.renderer import Renderer
from .quantities import counted, spending
from .templating import macro
from .text import call_text
from .turn_parts import RESET, Note, cause, turn_parts
from .view_kinds import heading, with_resets

_PARSER = MarkdownIt("commonmark").enable("table")
_PARSER.validateLink = lambda url: True  # type: ignore[method-assign]
_SAFE_LINK = re.compile(r"(https?|mailto):|[^:]*$", re.IGNORECASE)
_ACTIVE = re.compile(r"\\.|(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)|(?P<mark>!(?=\[)|<(?=[A-Za-z/!?]))")


def export(conversation: Conversation, form: str) -> str:
    """`form` is "markdown" or "html". The HTML has no script, and fetches nothing."""
    turns = list(conversation.turns)
    if form == "html":
        renderer = Renderer(live=False, prompts=True)
        view = box("view", "nbt", [heading(conversation), *with_resets(renderer, conversation, turns)])
        html = ChartPictures().put_in(view.to_html(), has_page=False)
        return str(macro("export.document")(with_style(html)))
    parts = ["# Conversation", " · ".join([counted(len(turns), "turn"), *spending(conversation.usage)])]
    for count, turn in enumerate(turns, 1):
        parts += filter(None, [*_markdown(turn), _quoted(RESET) if count in conversation.resets else ""])
    return mask("\n\n".join(parts)).encode(errors="replace").decode() + "\n"


def _markdown(turn: TurnRecord) -> Iterator[str]:
    if turn.prompt is None:
        yield f"## {_inert(cause(turn))}"
    else:
        yield from ("## You", _inert(turn.prompt))
        yield from (f"Sent `@{sent.name}`:\n\n{fenced(sent.text, 'text')}" for sent in turn.attachments)
        yield "## Agent"
    for _, part in turn_parts(turn, grouped=False):
        match part:
            case ReplyText(reasoning=False):
                yield _inert(part.text)
            case ReplyText():
                yield _quoted(f"Reasoning:\n\n{part.text}")
            case Call():
                yield fenced(call_text(part, result=True), "text")
            case Note(text):
                yield _quoted(text)
    stopped = "Stopped." if turn.status == "cancelled" else ""
    yield from (_quoted(text) for text in (turn.error, stopped, turn.hold) if text)
    yield _inert(" · ".join(fact for fact in (turn.credit, *spending(turn.usage)) if fact))


def _quoted(text: str) -> str:
    return _inert(textwrap.indent(text.strip("\n"), "> ", lambda _: True))


def _inert(text: str) -> str:
    """Markdown in which no image or tag is active, and no code block stays open."""
    lines = text.strip("\n").splitlines()
    code = {
        line
        for token in _PARSER.parse("\n".join(lines))
        if token.type in ("fence", "code_block") and token.map
        for line in range(*token.map)
    }
    escaped = "\n".join(line if at in code else _ACTIVE.sub(_escape, line) for at, line in enumerate(lines))
    found: dict[str, Any] = {}
    tokens = _PARSER.parse(f"{escaped}\n\nend", found)
    if tokens[-1].type == "fence":
        escaped += f"\n{tokens[-1].markup}"
    # Escaping line by line can miss a tag, as in a code span that crosses lines, so the result is parsed.
    inline = (child for token in tokens for child in token.children or [token])
    # A link's definition holds for the whole document, so another reply may be the one that uses it.
    definitions = [*found.get("references", {}).values(), *found.get("duplicate_refs", [])]
    if any(map(_is_active, inline)) or not all(_SAFE_LINK.match(link["href"]) for link in definitions):
        return fenced(text, "text")
    return escaped


def _is_active(token: Token) -> bool:
    address = str(token.attrs.get("href", ""))
    return token.type in ("html_block", "html_inline", "image") or not _SAFE_LINK.match(address)


def _escape(match: re.Match[str]) -> str:
    return {"!": "!\\", "<": "&lt;"}.get(match["mark"], match[0])
