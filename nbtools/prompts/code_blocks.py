"""Text inside Markdown's backticks."""

from __future__ import annotations

import re


def backticks(text: str, least: int) -> str:
    """A run of backticks that is longer than any in `text`."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def fenced(text: str, language: str = "") -> str:
    """A code block that nothing in `text` can close."""
    fence = backticks(text, 3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
