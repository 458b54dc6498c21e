"""A traceback for a model: the frames of the user's own code, and none of a library's."""

from __future__ import annotations

import os
import re
import sysconfig

from .summary import clip

_FRAME = re.compile(r'^  (?:File "(?P<file>[^"\n]*)"|Cell [^\n,]*), line \d+.*(?:\n    .*)*', re.MULTILINE)
_CHAIN = re.compile(r"\n\n(?:The above exception was the direct cause|During handling of the above) .*\n\n")
_INSTALLED = re.compile(r"[/\\](?:site|dist)-packages[/\\]|^<frozen |\.(?:pyx|pxi)$")
_LIBRARIES = (sysconfig.get_path("stdlib") + os.sep, os.path.dirname(os.path.dirname(__file__)) + os.sep)


def own_frames(traceback: str, budget: int) -> str:
    """The innermost frames that fit. It reads text, because that is all that a worker process sends."""
    lines: list[str] = []
    *causes, last = _CHAIN.split(traceback)
    for cause in causes:
        if frames := _frames(cause):
            lines += [*frames, f"{clip(cause.rstrip().rpartition(chr(10))[2], 200)}, which led to:"]
    lines += _frames(last)
    kept: list[str] = []
    for line in reversed(lines):
        line = clip(line, max(budget // 2, 0))
        if (budget := budget - len(line) - 1) < 0:
            break
        kept.append(line)
    return "\n".join(reversed(kept))


def _frames(section: str) -> list[str]:
    frames = [frame[0] for frame in _FRAME.finditer(section) if not _is_library(frame["file"] or "")]
    return list(dict.fromkeys(reversed(frames)))[::-1]


def _is_library(file: str) -> bool:
    return bool(_INSTALLED.search(file)) or file.startswith(_LIBRARIES)
