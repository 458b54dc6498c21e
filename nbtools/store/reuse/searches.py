"""`search(…, checkpoint=PATH)`: the list of a search's trials and changes, beside the folder's results."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from ...tasks.batches.batch_run import BatchRun
from ...tasks.searches.search_run import SearchRun
from ...transcript.failures import describe
from ...transcript.outcome import Outcome
from ...transcript.search_state import SearchChange, Trial
from ...transcript.space import space_data
from ..database import Database, Record, open_database
from ..errors import StoreError
from .digests import digest_of
from .folder import Folder
from .rule import Rule


class SearchFolder(Folder):
    def begin(self, run: BatchRun) -> Rule:
        assert isinstance(run, SearchRun)
        rule = super().begin(run)
        run.history = _FolderHistory(self._folder, run, rule)
        return rule


class _ConcurrentPasses:
    """The passes of one search that are under way together, as when its cell is run again."""

    def __init__(self) -> None:
        self.runs: list[SearchRun] = []
        #: What any of them has drawn. One draws at a time.
        self.trials: list[Trial] = []
        self.drawing = threading.Lock()


_lock = threading.Lock()
#: By the folder, the search, and its code and globals.
_concurrent_passes: dict[tuple[Database, str, str], _ConcurrentPasses] = {}


class _FolderHistory:
    """A `History`. It lists only what was tried. The `Rule` decides which results are reused.

    Searches over the same parameters of one tool share a list of trials. Each has its own changes.
    """

    def __init__(self, folder: Path, run: SearchRun, rule: Rule) -> None:
        self._folder, self._database, self._run, self._rule = folder, rule.database, run, rule
        search = run.search_state
        asked = [space_data(search.first_space), str(search.goal), search.prunes]
        self._search_digest = digest_of(json.dumps(asked, sort_keys=True))[:16]
        self._trials = f"trials/{digest_of([run.inputs.name, *sorted(search.space)])[:16]}"
        self._changes = f"changes/{digest_of(run.inputs.name)[:12]}/{self._search_digest}"
        self._made_by = rule.shared_made_by()
        with _lock:
            self._passes = _concurrent_passes.setdefault(
                self._concurrent_key(self._database), _ConcurrentPasses()
            )
            self._passes.runs.append(run)
        run.when_ended(lambda _: self._leave())
        self._heard = 0

    def trials(self) -> list[tuple[Trial, Outcome]]:
        """Of a search with another space or goal, only those that are done and lie in this one's space."""
        search, found = self._run.search_state, []
        known, stale = {trial.id for trial in search.trials}, None
        for id_, data in self._database.all(self._trials).items():
            drawn_by, params = json.loads(data)
            is_own = drawn_by == self._search_digest
            fits = is_own or all(one.holds(params[name]) for name, one in search.first_space.items())
            if id_ not in known and fits:
                arguments = search.arguments(params)
                outcome, is_stale = self._rule.stored(arguments, id_)
                stale = (arguments, id_) if is_stale else stale
                if outcome and (is_own or outcome.status == "done"):
                    found.append((Trial(id_, params), outcome))
        if stale and not (found or known):
            self._rule.explain(*stale)
        return found

    def changes(self) -> list[SearchChange]:
        """Those that were made under this code and these globals: others answered other results."""
        stored = map(json.loads, self._database.all(self._changes).values())
        return [SearchChange(*change) for made_by, change in stored if self._rule.allows(made_by)]

    def next_trial(self, draw: Callable[[], Trial]) -> Trial:
        """A new one is written with the next result. The rule lets only one concurrent pass run it."""
        with self._passes.drawing:
            drawn = self._passes.trials
            while self._heard < len(drawn) and drawn[self._heard].id in self._had:
                self._heard += 1
            if self._heard == len(drawn):
                drawn.append(trial := draw())
                self._database.put(
                    self._trials, trial.id, Record(json.dumps([self._search_digest, trial.params]))
                )
            self._heard += 1
            return drawn[self._heard - 1]

    def keep_change(self, change: SearchChange) -> None:
        try:
            with open_database(self._folder, "checkpoint") as database:  # The search may have ended.
                with _lock:
                    runs = list(
                        _concurrent_passes.get(self._concurrent_key(database), _ConcurrentPasses()).runs
                    )
                for run in runs:
                    run.search_state.replay([change])
                database.put(self._changes, change.id, Record(json.dumps([self._made_by, change])))
                database.commit()
        except StoreError as error:
            self._run.call.note(f"The checkpoint cannot keep a change of course. {describe(error)}")

    @cached_property
    def _had(self) -> set[str]:
        """The search's trials from before its first draw."""
        return {trial.id for trial in self._run.search_state.trials}

    def _concurrent_key(self, database: Database) -> tuple[Database, str, str]:
        return database, self._changes, self._made_by

    def _leave(self) -> None:
        with _lock:
            self._passes.runs.remove(self._run)
            if not self._passes.runs:
                del _concurrent_passes[self._concurrent_key(self._database)]
