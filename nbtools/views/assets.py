"""The built script and stylesheet, from `js/`."""

from __future__ import annotations

import re
from functools import cache
from importlib.resources import files

from markupsafe import Markup

_CLASS = re.compile(r"\bnbt-[a-z-]*[a-z]")


@cache
def asset(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")


def with_style(html: Markup) -> Markup:
    """`html` behind a stylesheet of just the rules that can apply to it."""
    used = set(_CLASS.findall(html))
    rules = "".join(rule for rule, choices in _rules() if any(needed <= used for needed in choices))
    return Markup("<style>{}</style>{}").format(Markup(rules), html)


@cache
def _rules() -> list[tuple[str, list[set[str]]]]:
    """Each top-level rule, with the classes that each of its selectors needs."""
    sheet = asset("views.css")
    rules, start, depth = [], 0, 0
    for brace in re.finditer("[{}]", sheet):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            rule, start = sheet[start : brace.end()].strip(), brace.end()
            rules.append((rule, _needs(rule)))
    return rules


def _needs(rule: str) -> list[set[str]]:
    if rule.startswith("@keyframes"):
        return []
    heads = [head for head in re.findall(r"([^{}]+)\{", rule) if not head.startswith("@")]
    selectors = re.sub(r"\([^()]*\)", "", ",".join(heads)).split(",")
    return [set(_CLASS.findall(selector)) for selector in selectors]
