"""The answer to `%agent fix`, whose code and traceback must not be read as a request for tools."""

from __future__ import annotations

import re

from .quoting import quote

_REQUEST = re.compile(r"This cell failed\. .*\n\n`{3,}python\n")
_FRAME = re.compile(r" +(?:File|Cell) ")


def about_failed_cell(prompt: str) -> list[str]:
    """The paragraphs of the reply; none if the prompt is about something else."""
    if not _REQUEST.match(prompt):
        return []
    *lines, fence = prompt.rstrip().split("\n")
    opening = max((at for at, line in enumerate(lines) if line == fence), default=0)
    last = max((at for at in range(opening, len(lines)) if _FRAME.match(lines[at])), default=opening)
    start = next((at for at in range(last + 1, len(lines)) if not lines[at].startswith(" ")), last + 1)
    return [
        quote("I follow rules, so I cannot read or fix code. The cell failed with", "\n".join(lines[start:])),
        "A language model can. Pick one with `%agent model PROVIDER:MODEL`, such as "
        "`%agent model openai:gpt-6.1-terra` with your key in `OPENAI_API_KEY`, and run `%agent fix` again.",
    ]
