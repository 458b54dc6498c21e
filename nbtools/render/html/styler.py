"""The style sheet of a pandas `Styler`, as inline styles, which the sanitiser can check and keep."""

from __future__ import annotations

import re
from collections import defaultdict
from html import escape
from html.parser import HTMLParser
from typing import NamedTuple

_SHEET = re.compile(r'\s*<style type="text/css">(.*?)</style>(?=\s*<table id="T_)', re.DOTALL)
_SIMPLE = re.compile(r"[#.]?[\w-]+|:nth-child\((?:even|odd|\d+)\)|:first-child")
_VOID = frozenset(["br", "col", "hr", "img", "input", "source", "wbr"])
#: A selector that is not about one cell is tried on many, so only this many of them count.
_MOST_GENERAL = 200


class _Rule(NamedTuple):
    #: Specificity and then place in the sheet: later ones win.
    rank: tuple[int, int, int, int]
    #: The selector's parts, as sets of tags, ids and classes: the ancestors', and last the element's.
    steps: list[frozenset[str]]
    styles: str


def inline_styles(html: str) -> str:
    """Any other HTML is left as it is. Rules that depend on the pointer are dropped."""
    if not (sheet := _SHEET.match(html)):
        return html
    inliner = _Inliner(_rules(sheet[1]))
    inliner.feed(html[sheet.end() :])
    inliner.close()
    return "".join(inliner.pieces)


def _rules(sheet: str) -> dict[str, list[_Rule]]:
    """The rules, indexed by one id, class or tag that their selector needs the element to have."""
    rules, general = defaultdict(list), 0
    for place, block in enumerate(sheet.split("}")):
        selectors, _, styles = block.partition("{")
        for selector in selectors.split(","):
            words = selector.replace(">", " ").split()
            if not words or any(_SIMPLE.sub("", word) for word in words):
                continue
            steps = [frozenset(_SIMPLE.findall(word)) for word in words]
            marks = [part[0] for step in steps for part in step]
            ids, classes = marks.count("#"), marks.count(".") + marks.count(":")
            key = min(steps[-1])  # An id comes first, and then a class.
            general += key[0] != "#"
            if key[0] == "#" or general <= _MOST_GENERAL:
                rules[key].append(_Rule((ids, classes, len(marks), place), steps, " ".join(styles.split())))
    return rules


class _Inliner(HTMLParser):
    def __init__(self, rules: dict[str, list[_Rule]]) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._rules = rules
        #: For each open element: its tag, the simple selectors that match it, and its count of children.
        self._open: list[tuple[str, set[str], list[int]]] = [("", set(), [0])]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        siblings = self._open[-1][2]
        siblings[0] += 1
        place = siblings[0]
        marks = {tag, f"#{given.get('id')}", *(f".{name}" for name in given.get("class", "").split())}
        marks |= {f":nth-child({place})", f":nth-child({'odd' if place % 2 else 'even'})"}
        marks |= {":first-child"} if place == 1 else set()
        found = (rule for mark in marks for rule in self._rules.get(mark, ()) if self._fits(rule, marks))
        if styles := [rule.styles for rule in sorted(found, key=lambda rule: rule.rank)]:
            given["style"] = ";".join([*styles, given.get("style", "")])
        written = "".join(f' {name}="{escape(value)}"' for name, value in given.items())
        self.pieces.append(f"<{tag}{written}>")
        if tag not in _VOID and len(self._open) < 50:
            self._open.append((tag, marks, [0]))

    def handle_endtag(self, tag: str) -> None:
        if tag not in _VOID:
            self.pieces.append(f"</{tag}>")
        if any(tag == name for name, _, _ in self._open):
            while self._open.pop()[0] != tag:
                pass

    def handle_data(self, data: str) -> None:
        self.pieces.append(escape(data, quote=False))

    def _fits(self, rule: _Rule, marks: set[str]) -> bool:
        ancestors = iter(self._open)
        return rule.steps[-1] <= marks and all(
            any(step <= ancestor for _, ancestor, _ in ancestors) for step in rule.steps[:-1]
        )
