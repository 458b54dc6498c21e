"""`map(…, checkpoint=PATH)`: a folder of finished items, found again by their arguments."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from functools import partial
from weakref import WeakKeyDictionary

from ...tasks.batches.batch_run import BatchRun
from ...tasks.batches.item_run import ItemRun
from ...transcript.failures import describe
from ...transcript.outcome import Outcome, Unavailable
from ..database import Database, folder_at, open_database
from ..errors import NotStorable, StoreError, Untrusted
from ..item_store import ItemStore
from .digests import digest_of
from .format_1_items import Format1Items
from .replies import ItemReplies
from .rule import Earlier, Item, MadeBy, Rule


class _Sharing:
    """What the batches of this process know of each other in one open folder."""

    def __init__(self) -> None:
        self.passes = 0
        #: The items that are running, by their keys.
        self.running: dict[str, ItemRun] = {}


_lock = threading.Lock()
_sharing: WeakKeyDictionary[Database, _Sharing] = WeakKeyDictionary()


class Folder:
    """A batch's `Checkpoint`. It has the folder open during each pass."""

    def __init__(self, path: str | os.PathLike[str], reuse: str) -> None:
        self._folder, self._takes_any = folder_at(path, "checkpoint"), reuse == "any"

    def begin(self, run: BatchRun) -> Rule:
        """A folder that cannot be used raises here. The globals are read here too, before `map` returns."""
        database = open_database(self._folder, "checkpoint")
        try:
            rule = Rule(run, results := _FolderResults(database, run), takes_any=self._takes_any)
            results.format_1.begin(rule)
        except BaseException:
            database.release()
            raise
        run.when_ended(lambda _: database.release())
        return rule


class _FolderResults:
    """Each result's key is its tool, its item's name, and what made it. Any thread may use it."""

    advice = ' The older results stay, and reuse="any" takes them.'

    def __init__(self, database: Database, run: BatchRun) -> None:
        self.database, self._run = database, run
        self._store = ItemStore(database, "result")
        self._tool = digest_of(run.inputs.name)[:12]
        self.format_1 = Format1Items(database, run.inputs)
        self._has_noted: set[str] = set()
        with _lock:
            self._sharing = _sharing.setdefault(database, _Sharing())
            self._sharing.passes += 1
        self._was_empty = not database.keys(self._store.kind, self._tool, f"{self._tool}~", 1)

    @property
    def is_shared(self) -> bool:
        return self._sharing.passes > 1

    def earlier(self, item: Item, rule: Rule) -> Sequence[Earlier]:
        if item.digest.not_compared:
            raise TypeError(
                "A checkpoint finds items by their arguments, and these cannot be compared "
                f"({item.digest.not_compared}). Give such an object in fixed, or pass a name or a path."
            )
        if not self.database.is_open:  # The batch was cancelled this instant.
            return []
        start = f"{self._tool}/{item.name}/"
        unadopted = self.format_1.has_items and self._loaded(
            partial(self.format_1.move, item, rule, partial(self.keep, item))
        )
        is_empty = self._was_empty and not (self.is_shared or self.format_1.has_items)
        keys = [] if is_empty else self.database.keys(self._store.kind, start, f"{start}~")
        earlier = [
            Earlier(key[len(start) :], partial(self._loaded, partial(self._store.get, key))) for key in keys
        ]
        return [*earlier, Earlier(unadopted.made_by, lambda: unadopted)] if unadopted else earlier

    def start(self, item: Item, run: ItemRun, made_by: MadeBy, again: Callable[[], None]) -> bool:
        key = f"{self._tool}/{item.name}/{made_by}"
        running = self._sharing.running
        if (holder := running.setdefault(key, run)) is not run:
            self._note("shared", f"It shares the work with task {holder.batch.id}, which has the same items.")
            holder.finished.add_done_callback(lambda _: again())
            return False
        run.replies = ItemReplies(self.database, item, made_by.dependencies, run)
        run.when_ended(lambda _: running.pop(key))
        return True

    def keep(self, item: Item, outcome: Outcome) -> bool:
        try:
            if self.database.is_open:
                self._store.put(f"{self._tool}/{item.name}/{outcome.made_by}", self._store.pack(outcome))
                self.database.commit()
                return True
        except (NotStorable, StoreError) as error:
            self._note("refused", f"An item is done, but the checkpoint cannot keep it. {describe(error)}")
        return False

    def _loaded(self, load: Callable[[], Outcome | None]) -> Outcome | None:
        try:
            return load()
        except Untrusted as error:
            afresh = f"To start afresh, remove {self.database.folder} or give another path."
            raise Unavailable(f"A result in the checkpoint was not loaded. {error}\n{afresh}") from None
        except Unavailable as error:
            self._note(
                "damage", f"Results that cannot be read from the checkpoint are computed again. {error}"
            )
            return None

    def _note(self, subject: str, text: str) -> None:
        if subject not in self._has_noted:
            self._has_noted.add(subject)
            self._run.call.note(text)
