"""Entries as plain lines, for a pipe or a file."""

from __future__ import annotations

import re
import textwrap

from ..render.html.cards import call_state
from ..render.quantities import read_bar
from ..render.text import call_text
from ..render.values import clipped, signature
from ..transcript.call import Call
from .feed import Ended, Entry, Heading, Remark, Underway, Words

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """`text` without colour codes, and with whatever else a terminal would obey spelt out."""
    text = _COLOURS.sub("", text).replace("\r\n", "\n")
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def plain(entry: Entry) -> str:
    return inert(_text(entry)) + "\n"


def _text(entry: Entry) -> str:
    match entry:
        case Heading(text, typed=True):
            return textwrap.indent(clipped(text.strip()), "> ")
        case Heading(text) | Remark(text):
            return f"[{clipped(text)}]"
        case Words(text):
            return text
        case Underway(call, just_started):
            state = f"started as task {call.task_id}" if just_started else _progress(call)
            return f"{call.name}({signature(call.arguments)}): {state}"
        case Ended(call, alone):
            return call_text(call, result=alone)


def _progress(call: Call) -> str:
    bars = (f"{bar.label} {read_bar(bar, succeeded=True).count}".strip() for bar in call.bars.values())
    return " · ".join([call_state(call), *bars])
