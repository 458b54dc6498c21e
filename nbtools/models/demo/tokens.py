"""A prompt cut into words, marks and the values that it spells out."""

from __future__ import annotations

import ast
import json
import re
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

_QUOTED = r"""```(?s:.+?)```|`[^`\n]+`|"[^"]*"|\u201c[^\u201c\u201d]*\u201d|\u2018[^\u2018\u2019]*\u2019
    |(?<!\w)'(?:[^'\n]|(?<=\w)'(?=\w)){0,500}'(?!\w)"""
_BRACKETS = r"\[(?:[^\[\]]|\[[^\[\]]*\])*\]|\{(?:[^{}]|\{[^{}]*\})*\}"
_SCALES = {"k": 10**3, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_COUNTS = "zero one two three four five six seven eight nine ten eleven twelve"
_SPELLED = {word: value for value, word in enumerate(_COUNTS.split()) if word != "one"} | {"twenty": 20}
_NUMBER = re.compile(
    r"""[$€£]?(?P<digits>[-+]?(?:\d{1,3}(?:,\d{3}){1,6}(?!,?\d)|\d[\d_]{0,99}|(?=\.\d))(?:\.\d{1,99})?
    (?:e[-+]?\d{1,2})?|(?:a|one)(?=\s(?:thousand|million|billion)))
    (?:\s?(?P<scale>k|thousand|million|billion)|st|nd|rd|th|%|°[cf]?|s|x|km|kg|cm)?(?!\w|[.:/-]\d|\.[a-z])""",
    re.VERBOSE | re.IGNORECASE,
)
_FUNCTION = r"(?:sqrt|exp|log(?:2|10)?|ln|a?sin|a?cos|a?tan|abs|round|floor|ceil)\("
_OPERAND = (
    rf"(?:[(\s-]|{_FUNCTION}){{0,9}}(?:\d{{1,99}}(?:\.\d{{1,99}})?(?:e-?\d+)?|pi\b|e\b)(?:\s?\)){{0,9}}"
)
_OPERATION = rf"\ ?(?:\*\*|//|[-+*/^%])\ ?{_OPERAND}"
_TOKEN = re.compile(
    rf"""(?P<named>(?P<name>[^\W\d]\w{{0,63}})\ ?=\ ?
        (?P<given>{_QUOTED}|{_BRACKETS}|[^\s;()]*[^\s;().,?!:]))
    |(?P<quoted>{_QUOTED})
    |(?P<brackets>{_BRACKETS})
    |(?P<variable>@\w+)
    |(?P<date>\d{{4}}-\d\d(?:-\d\d)?(?:T[\d:]+)?|\d\d?/\d\d?/\d{{4}}|\d\d?:\d\d(?::\d\d)?)(?![\w-]|\.\w)
    |(?P<sum>(?!\s)(?:(?={_FUNCTION}){_OPERAND}|{_OPERAND}{_OPERATION})(?:{_OPERATION})*)(?!\w|\.\w)
    |(?P<number>{_NUMBER.pattern})
    |(?P<file>https?://[^\s,;]*[^\s,;.?!)]
        |(?:[a-z]:\\|[~.]{{0,2}}/)?[\w@+-][\w@+/\\.-]{{0,255}}\.[a-z][a-z0-9]{{1,7}}(?![\w/])
        |(?:[a-z]:\\|[~.]{{0,2}}/)[\w/\\.-]*[\w/])
    |(?P<word>\w+(?:['\u2019/.-]\w+)*)
    |(?P<mark>[,;:.?!\n&])""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Token:
    """A stretch of the prompt. `kind` is a group's name in `_TOKEN`; `name` is that in `name=value`."""

    kind: str
    text: str
    value: Any
    start: int
    end: int
    name: str = ""

    @property
    def word(self) -> str:
        """A word or a mark in lower case; nothing for a value, whose text is not part of the sentence."""
        return self.text.lower().replace("\u2019", "'") if self.kind in ("word", "mark") else ""


def tokenize(prompt: str) -> list[Token]:
    tokens = []
    for match in _TOKEN.finditer(prompt):
        kind, text = match.lastgroup or "word", match["given"] or match[0]
        value: Any = text
        if kind == "word" and text.lower() in _SPELLED:
            kind, value = "number", _SPELLED[text.lower()]
        elif kind == "number":
            value = number(text)
        elif kind == "variable":
            value = text[1:]
        elif kind in ("quoted", "brackets", "named"):
            value = literal(text)
        tokens.append(Token(kind, text, value, match.start(), match.end(), match["name"] or ""))
    return [
        replace(token, kind="number", value=1) if _is_one(tokens, at) else token
        for at, token in enumerate(tokens)
    ]


def _is_one(tokens: list[Token], at: int) -> bool:
    """Whether a word is the number of "one and two", and not the "one" of "which one"."""
    near = tokens[max(at - 2, 0) : at + 3]
    return tokens[at].word == "one" and any(token.kind == "number" for token in near)


def sentence(tokens: list[Token]) -> str:
    """The words alone, each followed by a space, for matching phrases."""
    return "".join(f"{token.word or '_'} " for token in tokens if token.kind != "mark")


def number(text: str) -> int | float | None:
    """The number that `text` spells, such as 1,000 or 1e-3 or 2 million."""
    match = _NUMBER.fullmatch(text.strip())
    if not match or not match["digits"]:
        return None
    digits = "1" if match["digits"].isalpha() else re.sub("[,_]", "", match["digits"])
    value = Decimal(digits) * _SCALES[match["scale"].lower()] if match["scale"] else Decimal(digits)
    return int(value) if value == int(value) else float(value)


def literal(text: str) -> Any:
    """Quoted text without its quotes, a list or a dict from its brackets, and other text as it is."""
    if text.startswith("```"):
        return re.sub(r"\A\w*\n", "", text[3:-3]).strip("\n")
    if len(text) > 1 and text[0] + text[-1] in ('""', "''", "``", "\u201c\u201d", "\u2018\u2019"):
        return text[1:-1]
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return text
    for parse in (json.loads, ast.literal_eval):
        try:
            return json.loads(json.dumps(parse(text)))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return [item.strip(" '\"") for item in text[1:-1].split(",")] if text[0] == "[" else text
