"""A review's state: the sample, the answers so far, and the row that is in sight."""

from __future__ import annotations

import itertools
import threading
from typing import Any, NamedTuple

from ..transcript.watched import Watched
from .answer_file import AnswerFile, GivenAnswer
from .grading import Grading
from .matching import match_answers
from .values import key_of, label_text, plain
from .version import Version


class Entry(NamedTuple):
    given: GivenAnswer
    #: The answer as the column holds it, and its key.
    value: Any
    key: str


class ReviewState(Watched):
    """Any thread may use it. A row is its position in `version`, and a place is one in `queue`."""

    def __init__(self, labels: Version, size: int, seed: int, file: AnswerFile | None) -> None:
        super().__init__()
        self.labels, self.file = labels, file
        self.sample = labels.sample(size, seed)
        self._label_keys = {
            row: key_of(labels.labels.iloc[row]) for row in self.sample if labels.has_label[row]
        }
        self._lock = threading.Lock()
        #: Replaced, never changed, as is `refusals`.
        self.entries: dict[int, Entry] = {}
        #: Why what was typed at a place was not taken, and why the file cannot be written.
        self.refusals: dict[int, str] = {}
        self.trouble = ""
        self.notes = self._restore(file) if file else []
        #: The sample in the order shown. Rows that were answered earlier come first, before the cursor.
        self.queue = sorted(self.sample, key=lambda row: row not in self.entries)
        #: The place in sight, and the copy of the view that went there.
        self.cursor = sum(row in self.entries for row in self.sample), ""

    @property
    def answered(self) -> dict[int, Entry]:
        return {row: entry for row, entry in self.entries.items() if not entry.given.skipped}

    def scored(self) -> dict[int, Entry]:
        """The answers up to the sample's first unseen row.

        People seek out wrong rows, with `set` or in a review of the doubtful ones that has the same file.
        """
        entries = self.entries
        seen = itertools.takewhile(entries.__contains__, self.sample)
        return {row: entries[row] for row in seen if not entries[row].given.skipped}

    def grading(self) -> Grading:
        return Grading({row: entry.key for row, entry in self.scored().items()}, self._label_keys)

    def mistakes(self) -> list[int]:
        """In the sample or not."""
        labels = self.labels
        answered = ((row, entry.key) for row, entry in self.answered.items() if labels.has_label[row])
        return [row for row, key in answered if key != key_of(labels.labels.iloc[row])]

    def apart(self) -> list[str]:
        """What the accuracy leaves out."""
        entries, answered = self.entries, self.answered
        sampled = sum(row in answered for row in self.sample)
        skipped = sum(entries[row].given.skipped for row in self._label_keys if row in entries)
        counts = {
            "failed": len(self.sample) - len(self._label_keys),
            "skipped": skipped,
            "waiting for an earlier row of the sample": sampled - len(self.scored()),
            "corrected outside the sample": len(answered) - sampled,
        }
        return [f"{count:,} {what}" for what, count in counts.items() if count]

    def set(self, row: int, value: Any) -> None:
        value = self.labels.choices.read(value)
        with self._lock:
            self._put(row, value)
        self.touch()
        if self.trouble:
            raise OSError(self.trouble)

    def press(self, place: int, key: str, text: str, to: int, by: str) -> None:
        """The page names the row that each key was for, and goes on without waiting."""
        with self._lock:
            if 0 <= place < len(self.queue):
                self._press(place, key, text)
            self.cursor = min(max(to, 0), len(self.queue)), by
        self.touch()

    def _press(self, place: int, key: str, text: str) -> None:
        row, choices = self.queue[place], self.labels.choices
        if key == "accept" and row in self._label_keys:
            self._put(row, self.labels.label(row))
        elif key == "digit":
            self._put(row, choices.by_digit[text])
        elif key == "type":
            try:
                self._put(row, choices.read(text))
            except ValueError as error:
                self._press(place, "skip", "")
                self.refusals = self.refusals | {place: str(error)}
        elif key in ("accept", "skip") and row not in self.entries:
            self._put(row, None, skipped=True)

    def _put(self, row: int, value: Any, *, skipped: bool = False) -> None:
        labels = self.labels
        name = plain(labels.frame.index[row])
        given = GivenAnswer(str(labels.column), name, labels.digests(row), plain(value), skipped)
        self.entries = self.entries | {row: Entry(given, value, key_of(value))}
        self.refusals = {place: why for place, why in self.refusals.items() if self.queue[place] != row}
        if self.file:
            try:
                self.file.add(given)
                self.trouble = ""
            except OSError as error:
                self.trouble = (
                    f"{self.file.path.name} cannot be written ({error.strerror}). "
                    "The answers are in memory, and are written with the next one."
                )

    def _restore(self, file: AnswerFile) -> list[str]:
        stored, column = file.open(), str(self.labels.column)
        own = [one for one in stored if one.column == column]
        found, refused, columns, absent = match_answers(own, self.labels)
        for row, given in found.items():
            self.entries[row] = Entry(given, self.labels.choices.restore(given.answer), key_of(given.answer))
        notes = []
        if refused:
            notes.append(
                f"Not used: {len(refused):,} of the answers in {file.path.name}, such as that for row "
                f"{label_text(refused[0].row)}. {changed_inputs(columns)}"
            )
        if absent:
            notes.append(f"{file.path.name} also has answers for rows that are not in this data: {absent:,}.")
        if others := dict.fromkeys(repr(one.column) for one in stored if one.column != column):
            notes.append(f"{file.path.name} also has answers for other columns: {', '.join([*others][:8])}.")
        return notes


def changed_inputs(columns: list[str]) -> str:
    return (
        f"They were given for rows that differ in {', '.join(map(repr, columns[:8]))}. If rows have moved, "
        "keep their index. If the model wrote such a column, drop it from the frame."
    )
