"""Replies as HTML."""

from __future__ import annotations

from markdown_it import MarkdownIt
from markupsafe import Markup

_parser = MarkdownIt("js-default").disable("image")


def render_markdown(text: str) -> Markup:
    return Markup(_parser.render(text))


class MarkdownStream:
    def blocks(self, pieces: list[str]) -> list[Markup]:
        return [render_markdown("".join(pieces))]
