"""The file of answers: JSON Lines, a header and then a line for each answer. A later line overrules."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from .values import key_of

FORMAT = 1
_HEADER = {"format": "nbtools-review", "version": FORMAT}


class GivenAnswer(NamedTuple):
    """One line. `row` and `answer` are in plain form."""

    column: str
    row: Any
    #: A digest for each of the row's inputs.
    inputs: dict[str, str]
    answer: Any = None
    skipped: bool = False


class AnswerFile:
    """One thread at a time may use it. Other kernels may append to the same file."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self._unwritten: list[GivenAnswer] = []

    def open(self) -> list[GivenAnswer]:
        """The answers so far. It makes the file, so that a place which cannot be written is found now."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        lines = self.path.read_bytes().splitlines() if self.path.exists() else []
        numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
        if not numbered:
            self._write([])
            return []
        header = _parsed(numbered[0][1])
        if header.get("format") != _HEADER["format"] or type(header.get("version")) is not int:
            raise ValueError(
                f"{self.path} is no file of answers, whose first line is {json.dumps(_HEADER)} in UTF-8. "
                "Give keep= the name of such a file, or of a new one."
            )
        if header["version"] > FORMAT:
            raise ValueError(f"{self.path} was written by a newer nbtools. Upgrade nbtools to open it.")
        # Two files that were joined have two headers.
        return [self._answer(number, line) for number, line in numbered if _parsed(line) != header]

    def add(self, answer: GivenAnswer) -> None:
        """If it raises `OSError`, the answer is written with the next."""
        self._unwritten.append(answer)
        self._write([_line(one) for one in self._unwritten])
        self._unwritten.clear()

    def _write(self, lines: list[dict[str, Any]]) -> None:
        with self.path.open("a+b", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            text = "\n" if file.read(1) not in (b"", b"\n") else ""
            for line in lines if size and lines else [_HEADER, *lines]:
                text += json.dumps(line, ensure_ascii=False) + "\n"
            data = text.encode(errors="backslashreplace")
            try:
                while data:
                    data = data[file.write(data) :]
            except OSError:
                file.truncate(size)
                raise

    def _answer(self, number: int, line: bytes) -> GivenAnswer:
        match fields := _parsed(line):
            case {"column": str(column), "row": row, "inputs": dict(inputs)} if (
                "answer" in fields or fields.get("skipped") is True
            ) and all(isinstance(digest, str) for digest in inputs.values()):
                return GivenAnswer(column, row, inputs, fields.get("answer"), "answer" not in fields)
        raise ValueError(
            f'Line {number} of {self.path} is no answer: it must be one JSON object in UTF-8, with "column", '
            '"row", "answer" and "inputs". Mend that line, or delete it.'
        )


def by_row(answers: list[GivenAnswer]) -> list[list[GivenAnswer]]:
    """Each row's answers, newest first."""
    rows: dict[str, list[GivenAnswer]] = {}
    for answer in reversed(answers):
        rows.setdefault(key_of(answer.row), []).append(answer)
    return list(rows.values())[::-1]


def _line(answer: GivenAnswer) -> dict[str, Any]:
    given = {"skipped": True} if answer.skipped else {"answer": answer.answer}
    return {"column": answer.column, "row": answer.row, **given, "inputs": answer.inputs}


def _parsed(line: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}
