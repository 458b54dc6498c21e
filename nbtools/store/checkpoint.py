"""`map(…, checkpoint=PATH)`: a folder of finished items, found again by their arguments."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Hashable
from typing import Any

from ..tasks.batches.inputs import Inputs
from ..tasks.run import Run
from ..transcript.items import Outcome
from .database import Database, folder_at, open_database
from .errors import Unavailable, Untrusted
from .fingerprints import NoFingerprint, code_fingerprint, fingerprint, fixed_fingerprint
from .outcomes import pack_outcome, unpack_outcome

OLDER_CODE = "The tool's code has changed, and results of its older code were reused."


class ItemNames:
    """Names items by their arguments, in order. The same arguments twice are two items, as two trials are."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def next(self, arguments: dict[str, Any]) -> str:
        self._seen[digest := fingerprint(arguments)] += 1
        return f"{digest}/{self._seen[digest]}"


class FolderCheckpoint:
    """It has the folder open while a batch runs. One thread names items; any thread may keep one."""

    _database: Database
    _run: Run

    def __init__(self, path: str | os.PathLike[str], tool: str, inputs: Inputs) -> None:
        self._folder = folder_at(path, "checkpoint")
        fixed, self._by_type = fixed_fingerprint(inputs.fixed)
        self._prefix, self._code = fingerprint([tool, fixed]), code_fingerprint(inputs.function)
        self._names = ItemNames()
        self._has_noted_damage = False

    def open(self) -> Database:
        return open_database(self._folder, "checkpoint")

    def begin(self, run: Run) -> None:
        self._run, self._database = run, self.open()
        database = self._database
        run.when_ended(lambda _: database.release())

    def key(self, arguments: dict[str, Any]) -> Hashable:
        try:
            return f"{self._prefix}/{self._names.next(arguments)}"
        except NoFingerprint as error:
            raise TypeError(
                f"A checkpoint finds items by their arguments, and these cannot be compared ({error}). "
                "Give such an object in fixed, or pass a name or a path in its place."
            ) from None

    def find(self, key: Hashable) -> Outcome | None:
        if (data := self._database.get("item", key)) is None:
            return None
        note, afresh = self._run.call.note, f"To start afresh, remove {self._folder} or give another path."
        try:
            outcome, fields = unpack_outcome(data, self._database.blobs)
        except Untrusted as error:
            raise Unavailable(f"A result in the checkpoint was not loaded. {error}\n{afresh}") from None
        except Unavailable as error:
            if not self._has_noted_damage:
                self._has_noted_damage = True
                note(f"Results that cannot be read from the checkpoint are computed again. {error}")
            return None
        if fields["code"] != self._code:
            note(f"{OLDER_CODE} {afresh}")
        if self._by_type:
            note(f"Results were reused without comparing {', '.join(self._by_type)}. {afresh}")
        return outcome

    def keep(self, key: Hashable, outcome: Outcome) -> None:
        database = self._database
        if database.is_open:  # The batch may have been cancelled this instant.
            with database.explained("written"):
                database.put("item", key, pack_outcome(outcome, database.blobs, code=self._code))
            database.commit()
