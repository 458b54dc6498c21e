"""The built script and stylesheet, from `js/`."""

from __future__ import annotations

import re
import zlib
from functools import cache, lru_cache
from importlib.resources import files

from markupsafe import Markup

_CLASS = re.compile(r"\bnbt-[a-z-]*[a-z]")
_INNERMOST = re.compile(r"(:is)?\(([^()]*)\)")


@cache
def asset(name: str) -> str:
    return (files("nbtools") / "widgets" / "static" / name).read_text(encoding="utf-8")


def with_style(view: Markup) -> Markup:
    """A view preceded by its own stylesheet, with just the rules that it can use."""
    scope, sheet = _sheet(frozenset(_CLASS.findall(view)))
    # MathJax must leave "$5 and $10" alone.
    scoped = str(view).replace('class="nbt"', f'class="nbt {scope} tex2jax_ignore mathjax_ignore"', 1)
    return Markup(f"<style>{sheet}</style>{scoped}")


@lru_cache(maxsize=64)
def _sheet(used: frozenset[str]) -> tuple[str, str]:
    sheet = "".join(rule for rule, selectors in _rules() if _can_match(selectors, used))
    # A notebook holds sheets of many views and versions, and none may restyle another's.
    scope = f"n{zlib.crc32(sheet.encode()) & 0xFFFFF:x}"
    return scope, re.sub(r"\.nbt(?![\w-])", f".{scope}", sheet)


@cache
def _rules() -> list[tuple[str, str]]:
    """Each top-level rule, with its selectors. Nothing moves in a saved view, so animations are left out."""
    sheet = asset("views.css")
    rules, start, depth = [], 0, 0
    for brace in re.finditer("[{}]", sheet):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            rule, start = sheet[start : brace.end()].strip(), brace.end()
            heads = (head for head in re.findall(r"([^{}]+)\{", rule) if not head.startswith("@"))
            if not re.search("@keyframes|animation:", rule):
                rules.append((rule, ",".join(heads)))
    return rules


def _can_match(selectors: str, used: frozenset[str]) -> bool:
    """Whether any selector in the list names only classes that are in use."""

    def resolve(group: re.Match[str]) -> str:
        return " nbt-nothing " if group[1] and not _can_match(group[2], used) else " "

    while "(" in selectors:
        selectors = _INNERMOST.sub(resolve, selectors)
    return any(used.issuperset(_CLASS.findall(selector)) for selector in selectors.split(","))
