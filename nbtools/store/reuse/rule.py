"""Deciding, for each item of one pass, whether an earlier result may be reused."""

from __future__ import annotations

import json
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Protocol
from weakref import WeakKeyDictionary

from ...host import current_host
from ...tasks.batches.batch_run import BatchRun
from ...tasks.batches.item_run import ItemRun
from ...tasks.run import Run
from ...transcript.outcome import Outcome
from ..database import Database, Record
from .dependencies import CurrentDependencies, Dependencies, Known
from .digests import Digest, digest_of
from .files import Files, ItemFiles
from .format_1 import code_digest, is_format_1, made_by_code

#: More files than this among `fixed` and the globals are read once, when the batch starts.
_MOST_SHARED_FILES = 32
_MOST_NAMED = 6
#: For the dependencies of an item that ran while they changed.
_UNKNOWN = "unknown"


class MadeBy(NamedTuple):
    """Digests of what made a result, besides its item's own arguments."""

    fixed: str
    dependencies: str
    #: Of the code behind the classes and functions among its arguments.
    own: str
    files: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "/".join([*self[:3], *self.files])

    @classmethod
    def read(cls, text: str) -> MadeBy:
        fixed, dependencies, own, *files = text.split("/") if text else [_UNKNOWN] * 3
        return cls(fixed, dependencies, own, tuple(files))


class Item(NamedTuple):
    """The same arguments twice are two items, as two trials are, so `name` ends in a count."""

    name: str
    arguments: dict[str, object]
    digest: Digest


class Earlier(NamedTuple):
    made_by: str
    #: Gives None if it cannot be read.
    load: Callable[[], Outcome | None]


class Results(Protocol):
    """Where earlier results are: a checkpoint's folder, or a session's batch that was cut off."""

    #: Keeps what each `MadeBy.dependencies` stands for, so that a change can be named.
    database: Database
    #: What the card says to do about a change.
    advice: str

    @property
    def is_shared(self) -> bool:
        """Whether another batch may have added results since this pass began."""

    def earlier(self, item: Item, rule: Rule) -> Sequence[Earlier]:
        """Newest first."""

    def start(self, item: Item, run: ItemRun, made_by: MadeBy, again: Callable[[], None]) -> bool:
        """Whether the item may run now. If not, `again` is called later."""

    def keep(self, item: Item, outcome: Outcome) -> bool:
        """Called on the item's thread before it shows as done. False if it could not be stored."""


class ItemNames:
    """One thread at a time may use it."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def next(self, arguments: dict[str, object], trial_id: str = "") -> Item:
        """A search's trial has an id in place of the count, since its place among the items may change."""
        digest = Digest(tuple(chain(*sorted(arguments.items()))), is_argument=True, masked=False)
        digest.checks = []
        self._seen[digest.text] += 1
        return Item(f"{digest.text}/{trial_id or self._seen[digest.text]}", arguments, digest)


class Rule:
    """The `Reuse` of one pass. One thread calls `find`; any may call the rest."""

    def __init__(self, run: BatchRun, results: Results, *, takes_any: bool = False) -> None:
        self.run, self._results, self._takes_any = run, results, takes_any
        self.database = results.database
        self._names, self._files = ItemNames(), Files()
        #: The items that have yet to start, with the results that they were refused.
        self._items: dict[int, tuple[Item, Sequence[Earlier]]] = {}
        self._known: Known = {}
        self._own: dict[tuple[int, ...], CurrentDependencies] = {}
        self._lock = threading.RLock()
        self._ids: WeakKeyDictionary[Dependencies, str] = WeakKeyDictionary()
        self._described: dict[str, dict[str, str]] = {}
        #: The names in each of the card's notes, and the note.
        self._told: dict[str, tuple[dict[str, None], str]] = {}
        self._changes_told = 0

    @cached_property
    def shared(self) -> CurrentDependencies:
        """What every item depends on. It is read when it is first wanted, which may take seconds."""
        inputs = self.run.inputs
        return CurrentDependencies({inputs.name: inputs.function}, self.run.given_fixed, self._known)

    def find(self, position: int, own: Outcome) -> Outcome | None:
        trial_id = search.trials[position].id if (search := self.run.items.search_state) else ""
        item = self._names.next(self.run.inputs.arguments(position), trial_id)
        earlier = self._results.earlier(item, self)
        kept = [Earlier(own.made_by, lambda: own)] if own.is_kept else []
        found = self._choose(item, [*kept, *earlier], self.shared.first)
        if found is None:
            self._items[position] = item, earlier
        return found

    def stored(self, arguments: dict[str, object], trial_id: str) -> tuple[Outcome | None, bool]:
        """A reusable result of an earlier search's trial; and whether it has results, but none reusable."""
        earlier = self._results.earlier(item := self._names.next(arguments, trial_id), self)
        found = self._choose(item, earlier, self.shared.first, explains=False)
        return found, bool(earlier and not found)

    def explain(self, arguments: dict[str, object], trial_id: str) -> None:
        """Say on the card why that trial's results cannot be reused."""
        item = self._names.next(arguments, trial_id)
        self._choose(item, self._results.earlier(item, self), self.shared.first)

    def shared_made_by(self) -> str:
        """What all items have in common, for `allows`."""
        return str(MadeBy(self.shared.first.fixed, self.describe(self.shared.first), ""))

    def allows(self, shared_made_by: str) -> bool:
        then, now = MadeBy.read(shared_made_by), MadeBy.read(self.shared_made_by())
        return then == now or (self._takes_any and then.fixed == now.fixed)

    def start(self, run: ItemRun, begin: Callable[[], None], reuse: Callable[[Outcome], None]) -> None:
        try:
            if not run.call.settled:
                self._start(run, begin, reuse)
        except Exception as error:
            run.fail(error, "")

    def made_by(self, item: Item, dependencies: Dependencies) -> MadeBy:
        """Without its files."""
        own = self._own_dependencies(item)
        return MadeBy(
            dependencies.fixed, self.describe(dependencies), self.describe(own.now()) if own else ""
        )

    def describe(self, dependencies: Dependencies) -> str:
        """Its id, under which the digests of its names are stored."""
        if dependencies not in self._ids:
            by_name = dependencies.by_name
            if len(dependencies.paths) > _MOST_SHARED_FILES:
                files = list(map(self._files.digest, dependencies.paths))
                by_name = by_name | {"one of its files": digest_of(files)}
            id_ = digest_of(list(by_name.values()))
            self._results.database.put("dependencies", id_, Record(json.dumps(by_name)))
            self._ids[dependencies] = id_
        return self._ids[dependencies]

    def adopt(self, item: Item, dependencies: str) -> str:
        """What a result of format 1 counts as made by, given the id of the dependencies that adopted it."""
        now = self.made_by(item, self.shared.first)
        if dependencies == now.dependencies:
            self.tell(
                "Results from an older nbtools were reused. It stored no globals, classes or files, so those "
                "could not be compared. From now on they are."
            )
        files = tuple(map(self._files.digest, self._paths(item, self.shared.first)))
        return str(now._replace(dependencies=dependencies, files=files))

    def tell(self, note: str, names: Iterable[str] = ()) -> None:
        """Put a note on the card, once. Further `names` join those in its `{}`."""
        with self._lock:
            known, earlier = self._told.get(note, ({}, ""))
            if earlier and len(known) > _MOST_NAMED:
                return
            known = known | dict.fromkeys(names)
            listed = ", ".join([*known][:_MOST_NAMED]) + " and more" * (len(known) > _MOST_NAMED)
            if (text := note.replace("{}", listed)) == earlier:
                return
            self._told[note] = known, text
            self.run.call.unnote(earlier)
            self.run.call.note(text)
        if not current_host().captures_output:
            print(f"{self.run.call.name}: {text}", file=sys.stderr)

    def _start(self, run: ItemRun, begin: Callable[[], None], reuse: Callable[[Outcome], None]) -> None:
        item, earlier = self._items[run.position]
        changes, dependencies = self._count_changes(item), self.shared.now()
        made_by = self.made_by(item, dependencies)
        if not self._results.start(item, run, made_by, partial(self.start, run, begin, reuse)):
            return
        del self._items[run.position]
        if self._results.is_shared:
            earlier = self._results.earlier(item, self)
        may_differ = self._results.is_shared or dependencies is not self.shared.first
        if may_differ and (found := self._choose(item, earlier, dependencies)):
            reuse(found)
            return
        files = ItemFiles(self._files, self._paths(item, dependencies), run)
        marks = [MadeBy.read(one.made_by).files for one in earlier]
        run.before_end += (partial(self._keep, item, made_by, changes, partial(files.marks, marks)),)
        begin()

    def _choose(
        self, item: Item, earlier: Sequence[Earlier], dependencies: Dependencies, *, explains: bool = True
    ) -> Outcome | None:
        if not earlier:
            return None
        now, paths = self.made_by(item, dependencies), self._paths(item, dependencies)
        for one in earlier:
            if is_format_1(one.made_by) and one.made_by == self._made_by_same_code and (old := one.load()):
                adopted = old.copy_to(Outcome())
                adopted.made_by = self.adopt(item, now.dependencies)
                return adopted
            then = MadeBy.read(one.made_by)
            is_same = then[:3] == now[:3] and not self._files.differing(paths, then.files)
            if (is_same or (self._takes_any and then.fixed == now.fixed)) and (outcome := one.load()):
                if not is_same:
                    self.tell(
                        'With reuse="any", results were reused despite a change in {}.',
                        self._changed(then, now, paths),
                    )
                elif dependencies.not_compared:
                    self.tell(
                        "Results were reused without comparing {}: a client, lock or database is not read.",
                        dependencies.not_compared,
                    )
                return outcome
        if explains and (changed := self._changed(MadeBy.read(earlier[0].made_by), now, paths)):
            self.tell(f"Items run again because of a change in {{}}.{self._results.advice}", changed)
        return None

    @cached_property
    def _made_by_same_code(self) -> str:
        return made_by_code(code_digest(self.run.inputs.function))

    def _changed(self, then: MadeBy, now: MadeBy, paths: Sequence[Path]) -> list[str]:
        if then[:3] == now[:3]:
            return [f"the file {path}" for path in self._files.differing(paths, then.files)]
        names = self._differing(then.dependencies, now.dependencies) + self._differing(then.own, now.own)
        return names or ["the tool's code or its variables"]

    def _differing(self, one: str, other: str) -> list[str]:
        before, after = self._description(one), self._description(other)
        if one == other or not (before and after):
            return []
        # A name that has come or gone only follows from a change in the code that mentions it.
        names = [name for name in after if before.get(name, after[name]) != after[name]]
        return names or sorted(before.keys() ^ after.keys())

    def _description(self, id_: str) -> dict[str, str]:
        if id_ not in self._described:
            self._described[id_] = json.loads(self._results.database.get("dependencies", id_) or "{}")
        return self._described[id_]

    def _own_dependencies(self, item: Item) -> CurrentDependencies | None:
        if not (definitions := item.digest.definitions):
            return None
        with self._lock:
            if (key := tuple(map(id, definitions))) not in self._own:
                roots = {f"argument {at + 1}": one for at, one in enumerate(definitions)}
                self._own[key] = CurrentDependencies(roots, {}, self._known)
            return self._own[key]

    def _paths(self, item: Item, dependencies: Dependencies) -> list[Path]:
        if not (item.digest.paths or item.digest.definitions or dependencies.paths):
            return []
        own = self._own_dependencies(item)
        shared = [one.paths for one in (dependencies, own and own.now()) if one]
        few = (path for paths in shared if len(paths) <= _MOST_SHARED_FILES for path in paths)
        return list(dict.fromkeys([*item.digest.paths, *few]))

    def _count_changes(self, item: Item) -> int:
        shared, own = self.shared, self._own_dependencies(item)
        now = shared.now()
        if self._changes_told != shared.changes:
            self._changes_told = shared.changes
            self.tell(
                "This batch's rows were not all made alike: while it ran, there was a change in {}.",
                self._differing(self.describe(shared.first), self.describe(now)),
            )
        return shared.changes + (own.changes if own and own.now() else 0)

    def _keep(
        self,
        item: Item,
        made_by: MadeBy,
        changes: int,
        marks: Callable[[], list[str]],
        run: Run,
        end: Outcome,
    ) -> None:
        if not end.is_kept:
            return
        # Another process has the values from when the function was sent to it, whenever that was.
        if (
            self._count_changes(item) != changes
            or self.run.is_picked_up
            or (changes and not self.run.runs_here)
        ):
            made_by = made_by._replace(dependencies=_UNKNOWN)
        end.made_by = run.call.made_by = str(made_by._replace(files=tuple(marks())))
        self._results.keep(item, end)
