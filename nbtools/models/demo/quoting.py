"""What a tool returned, as Markdown in which it stays text."""

from __future__ import annotations

import re
from itertools import pairwise

from ...prompts.code_blocks import backticks, fenced

LABEL = "*Demo model (rule-based):*"
MAX_LINES = 20
MAX_CHARACTERS = 2_000

_ACTIVE = re.compile(r"[\\`*\[\]<>&$~|]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|^[#+=-](?!\d)")
_FRAME = re.compile(r'DataFrame of ([\d,]+) rows? and ([\d,]+) columns?(?:, reference "(\w+)")?\.')
_CELL_EDGE = re.compile(r"(?<!\\)\|")
_WHOLE_TABLE = 12


def code(text: str) -> str:
    """A code span, whatever backticks and line breaks `text` holds."""
    text = " ".join(text.splitlines()) or " "
    ticks = backticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"{ticks}{text}{ticks}"


def prose(text: str) -> str:
    """One line in which no character is markup."""
    escaped = _ACTIVE.sub(r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", escaped)  # It would start a numbered list.


def is_frame(text: str) -> bool:
    return bool(_FRAME.match(text))


def frame_reference(text: str) -> str | None:
    match = _FRAME.match(text)
    return match[3] if match else None


def quote(lead: str, output: str) -> str:
    """A sentence that begins with `lead`, such as "`load()` returned", and goes on with the output."""
    output = output.strip("\n")
    if output.startswith(LABEL):
        # A demo sub-agent's reply. Any tool could begin like this, so it too stays text, without its marks.
        output = LABEL.strip("*") + output.removeprefix(LABEL).replace("`", "")
    if table := _table(lead, output):
        return table
    lines = output[:MAX_CHARACTERS].splitlines()[:MAX_LINES]
    shown = "\n".join(lines)
    cut = len(output) > MAX_CHARACTERS or len(output.splitlines()) > MAX_LINES
    ending = "\n\nThat is only its beginning." if cut else ""
    if not shown.strip():
        return f"{lead} no text."
    if len(lines) == 1 and len(shown) <= 60:
        return f"{lead} {code(shown)}{'' if shown.endswith(('.', '!', '?')) else '.'}"
    if len(lines) == 1:
        return f"{lead}:\n\n> {code(shown) if shown[0] in '[{' else prose(shown)}{ending}"
    return f"{lead}:\n\n{fenced(shown, 'text')}{ending}"


def _table(lead: str, output: str) -> str | None:
    """A DataFrame's summary as its shape and one table: a small one's rows, or a large one's statistics."""
    shape = _FRAME.match(output)
    if not shape:
        return None
    rows, columns = (f"{n} {unit}{'s' * (n != '1')}" for n, unit in ((shape[1], "row"), (shape[2], "column")))
    sentence = f"{lead} a table of {rows} and {columns}"
    sections = output.split("\n\n")
    under = dict(pairwise(sections))
    lines = (under.get("All rows:") or under.get("Columns:") or "").splitlines()
    if len(lines) < 3 or shape[1] == "0":
        return f"{sentence}."
    partial = "Only the first" in sections[1]
    if "All rows:" not in under:
        sentence += ". Its first columns" if partial else ". Its columns"
    elif len(lines) - 2 > _WHOLE_TABLE or partial:
        sentence, lines = f"{sentence}. It begins", lines[:7]
    header, _, *body = ([cell.replace("\\|", "|") for cell in _CELL_EDGE.split(line)[1:-1]] for line in lines)
    numeric = [all(_is_number(row[at]) for row in body if at < len(row)) for at in range(len(header))]
    rule = f"|{'|'.join('--:' if right else '---' for right in numeric)}|"
    top, *rest = (f"| {' | '.join(map(prose, row))} |" for row in [header, *body])
    return "\n".join([f"{sentence}:\n", top, rule, *rest])


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?|nan", cell.strip()))
