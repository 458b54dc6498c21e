"""LaTeX as MathML, which browsers draw by themselves, also in a saved notebook."""

from __future__ import annotations

import re
from functools import lru_cache
from html import escape, unescape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_inline import StateInline

MAX_LENGTH = 4000
_CLOSERS = {"$$": "$$", "\\[": "\\]"}
_FORMULA = re.compile(
    r"\$\$(?P<display>[^$`]+)\$\$"
    r"|\\\[(?P<bracketed>(?:[^\\`]|\\[^\[\]])+)\\\]"
    r"|\\\((?P<round>(?:[^\\`]|\\[^()])+)\\\)"
    # Pandoc's rule, which spares "$5 and $10", and also "$HOME/$USER".
    r"|(?<![0-9A-Z])\$(?P<dollar>(?!\s)(?:[^$`\\\n]|\\.)+)(?<!\s)\$(?![0-9A-Z_{])"
)
_PRICE = re.compile(r"[0-9][^\\^_=<>+]*\s[^\W\d]{2}[^\\^_=]*$")
#: No formula begins or ends like the text between the two signs of "($/kg) and ($/ha)".
_BETWEEN_UNITS = re.compile(r"^[)\]/,;:*\"']|(?<!\\)[(\[/]$")
#: R's "df$age and df$sex".
_BETWEEN_COLUMNS = re.compile(r"(?<=[a-z_)\]])\$[A-Za-z][^$]*\$[A-Za-z]")
_CITATION = re.compile(r"[\w,.-]+(?: [\w,.-]+)*$")
_MACRO = re.compile(r"\\(?:def|(?:re)?newcommand|newenvironment)")
_ATTRIBUTES = re.compile(
    r"display(style)?|math(variant|size|color)|(column|row)(align|lines|spacing)|[lr]space|(min|max)size"
    r"|linethickness|stretchy|fence|form|accent(under)?|movablelimits|scriptlevel|notation|width"
)


def maths_inline(state: StateInline, silent: bool) -> bool:
    if state.src[state.pos] not in "$\\":
        return False
    match = _FORMULA.match(state.src, state.pos, min(state.posMax, state.pos + MAX_LENGTH))
    if not match or not match.lastgroup:
        return False
    kind, source = match.lastgroup, match[match.lastgroup]
    if kind == "dollar" and (
        _PRICE.match(source) or _BETWEEN_UNITS.search(source) or _BETWEEN_COLUMNS.match(state.src, state.pos)
    ):
        return False
    if kind == "bracketed" and "_" not in source and _CITATION.match(source):
        return False
    if not silent:
        token = state.push("maths", "math", 0)
        token.content, token.markup = source, match[0]
        token.info = "display" if kind in ("display", "bracketed") else "inline"
    state.pos = match.end()
    return True


def maths_block(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """A formula whose opening sign has a line to itself. It runs to its closing sign, or to a blank line."""

    def line(number: int) -> str:
        return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].rstrip()

    closer = _CLOSERS.get(line(first))
    if closer is None or state.is_code_block(first):
        return False
    # Such a line may also close a formula that began in the paragraph above.
    if silent:
        return not (closer == "$$" and _is_open_above(state, first))
    lines = [line(first)]
    for number in range(first + 1, end):
        if state.isEmpty(number) or state.sCount[number] < state.blkIndent:
            break
        lines.append(line(number))
        if lines[-1].endswith(closer):
            break
    token = state.push("maths", "math", 0)
    token.block, token.map, token.markup = True, [first, first + len(lines)], "\n".join(lines)
    if len(lines) > 1 and lines[-1].endswith(closer):
        token.content = token.markup[2:-2]
    state.line = first + len(lines)
    return True


def _is_open_above(state: StateBlock, line: int) -> bool:
    return state.src.count("$$", state.bMarks[min(state.line, line)], state.bMarks[line]) % 2 == 1


@lru_cache(maxsize=256)
def render_maths(source: str, written: str, *, display: bool) -> str:
    """The formula, or what was written where it is unfinished or cannot be converted."""
    from latex2mathml.converter import convert_to_element

    # Macros can expand without end.
    if source.strip() and len(source) <= MAX_LENGTH and not _MACRO.search(source):
        try:
            aligned = re.sub(r"\\(begin|end)\{aligned\}", r"\\\1{align*}", source)
            return _markup(convert_to_element(aligned, display="block" if display else "inline"))
        except Exception:  # The converter raises many unrelated types.
            pass
    return f'<code class="nbt-latex">{escape(written)}</code>'


def _markup(element: Element) -> str:
    """The converter's own serialiser lets `\\text{<b>}` and `\\href` through."""
    kept = ((name, value) for name, value in element.attrib.items() if _ATTRIBUTES.fullmatch(name))
    attributes = "".join(f' {name}="{escape(value)}"' for name, value in kept)
    inside = escape(unescape(element.text or "")) + "".join(map(_markup, element))
    return f"<{element.tag}{attributes}>{inside}</{element.tag}>"
