"""A written reply as words to read aloud."""

from __future__ import annotations

from markdown_it import MarkdownIt

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table")


def spoken(markdown: str) -> str:
    """The text without its markup, a line for each block. Tables and code blocks are only pointed to."""
    lines, in_table = [], False
    for token in _PARSER.parse(markdown):
        if token.type in ("table_open", "table_close"):
            in_table = token.type == "table_open"
        if token.type in ("table_open", "fence", "code_block"):
            lines.append("The details are on the screen.")
        elif token.type == "inline" and not in_table:
            parts = token.children or []
            lines.append("".join(" " if part.type.endswith("break") else part.content for part in parts))
    return "\n".join(lines)
