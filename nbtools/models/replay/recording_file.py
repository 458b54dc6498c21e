"""The stored form of a recording: JSON Lines, a header and then one line for each model call."""

from __future__ import annotations

import io
import json
from pathlib import Path
from typing import Any

import pydantic

from .inputs import ModelInput

VERSION = 1
MAX_BYTES = 100_000_000

_FORMAT = "nbtools-recording"


class RecordedText(pydantic.BaseModel, extra="forbid"):
    text: str


class Thought(pydantic.BaseModel, extra="forbid"):
    reasoning: str


class RecordedCall(pydantic.BaseModel, extra="forbid"):
    id: str
    tool: str
    arguments: dict[str, Any]


class RecordedReply(pydantic.BaseModel, extra="forbid", serialize_by_alias=True):
    """One model call. The entries that one agent wrote share a `take`."""

    take: str
    model: str
    inputs: list[ModelInput] = pydantic.Field(alias="cues")
    reply: list[RecordedText | Thought | RecordedCall]


def append_entries(path: Path, entries: list[RecordedReply]) -> None:
    """Add lines to a recording, which is begun if there is none."""
    lines = [entry.model_dump(exclude_defaults=True) for entry in entries]
    with path.open("a+b") as file:
        size = file.tell()
        file.seek(max(size - 1, 0))
        # An editor may have saved the file without its last line break.
        text = "" if file.read() in (b"", b"\n") else "\n"
        header = [] if size else [{"format": _FORMAT, "version": VERSION}]
        text += "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in [*header, *lines])
        file.write(text.encode(errors="replace"))


def read_entries(path: Path) -> list[RecordedReply]:
    """Raises ValueError, with the line, for a file that is damaged, newer or no recording."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"'{path}' is larger than {MAX_BYTES // 10**6} MB, the limit for a recording.")
    data = path.read_bytes()
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        number = data.count(b"\n", 0, error.start) + 1
        raise _damaged(path, number, "it is not UTF-8 text", "Save the file as UTF-8.") from None
    # Not splitlines(), which also cuts at separators that JSON allows inside a string.
    lines = [(number, line) for number, line in enumerate(io.StringIO(text, newline=None), 1) if line.strip()]
    _check_header(path, *(lines[0] if lines else (1, "")))
    entries = []
    for number, line in lines[1:]:
        try:
            entries.append(RecordedReply.model_validate_json(line.strip()))
        except pydantic.ValidationError as error:
            if _FORMAT in line[:50]:  # Two recordings, joined end to end.
                _check_header(path, number, line.lstrip("\ufeff"))
                continue
            first = error.errors()[0]
            problem = f"{'.'.join(map(str, first['loc'][:2]))} {first['msg']}".strip()
            raise _damaged(
                path, number, problem.replace("line 1 ", ""), "Repair or delete that line."
            ) from None
    return entries


class _Header(pydantic.BaseModel):
    format: str = pydantic.Field(pattern=f"^{_FORMAT}$")
    version: int = pydantic.Field(ge=1)


def _check_header(path: Path, number: int, line: str) -> None:
    try:
        version = _Header.model_validate_json(line).version
    except pydantic.ValidationError:
        raise ValueError(
            f"'{path}' is damaged or is not a recording: line {number} should be "
            f'{{"format": "{_FORMAT}", "version": {VERSION}}}.'
        ) from None
    if version > VERSION:
        raise ValueError(
            f"The recording '{path}' is from a newer nbtools: line {number} says version {version}, "
            f"and this one reads version {VERSION}. Upgrade nbtools to use it."
        )


def _damaged(path: Path, number: int, problem: str, advice: str) -> ValueError:
    return ValueError(f"The recording '{path}' is damaged at line {number}: {problem}. {advice}")
