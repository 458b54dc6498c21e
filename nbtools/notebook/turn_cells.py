"""What one turn and its follow-ups have done to the notebook, and taking that back."""

from __future__ import annotations

import hashlib
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future

from ..render.quantities import counted
from ..transcript.cells import NOTHING_TO_UNDO, Cell, CellChange, ChangedCells, Verb
from ..transcript.turn import TurnRecord
from ..transcript.watched import ENDED, Status
from ..widgets.front_ends.jupyter import CellRun
from .change_queue import ChangeQueue
from .keep_as_cells import as_cells

_PAST: dict[Verb, str] = {"edit": "edited", "add": "added", "delete": "deleted", "run": "run"}
_VARIABLES = "Variables stay as they are."


def turns_within(turn: TurnRecord) -> Iterator[TurnRecord]:
    """A turn, its follow-ups, and their sub-agents' turns."""
    for one in turn.thread():
        yield one
        for call in list(one.calls.values()):
            yield from turns_within(call.nested) if call.nested else ()


class TurnCells(ChangedCells):
    """Any thread may use it."""

    def __init__(self, turn: TurnRecord, queue: ChangeQueue) -> None:
        super().__init__()
        self._turn, self._queue = weakref.ref(turn), queue
        #: The run of the cell that shows the turn, if a rerun of that cell would ask the same again.
        self._run: CellRun | None = None
        self._lock = threading.RLock()
        self._can_keep = False
        #: The changes in order, each with the number of the turn that made it.
        self._made: dict[CellChange, int] = {}
        self._undone: list[CellChange] = []
        #: The cells that an earlier run added, and that this one wanted just the same.
        self._reused: list[str] = []
        #: The deletions of the other cells of earlier runs; None until the turn is done.
        self._replaced: list[CellChange] | None = None
        self._remark = ""
        turn.changed_cells = self
        self._ending: Status | None = None
        turn.watch(self._turn_changed)

    def shown_by(self, run: CellRun) -> None:
        self._run = run
        self._update()

    def prepare(self, change: CellChange, own: str | None) -> bool:
        """Note in an added cell where it is from. False if an earlier run has left that very cell."""
        if change.verb == "add" and self._reuse(change):
            return False
        is_ours = change.verb == "add" or change.cell in self._added()
        if own and is_ours and change.new is not None:
            change.origin = {"below": own}
            if self._run:
                change.origin |= {"run": self._run["run"], "digest": _digest(change.cell, change.new)}
        return True

    def note(self, change: CellChange, turn: TurnRecord) -> None:
        with self._lock:
            self._made[change], self._remark = turn.number, ""
        change.watch(self._update)

    def undo(self, turn: TurnRecord) -> str:
        """`turn` is the first, or one of its follow-ups."""
        numbers = {one.number for one in turns_within(turn)}
        with self._lock:
            chosen = [change for change in self._in_effect() if self._made[change] in numbers]
            inverses = [change.inverse() for change in reversed(chosen)]
            if not inverses:
                return NOTHING_TO_UNDO
            self._undone += inverses
        for inverse in inverses:
            inverse.watch(self._update)
        self._queue.send_and_wait(inverses, may_wait=True)
        return _undo_summary(inverses)

    def keep(self) -> None:
        """Turn the cell that asked into Markdown, followed by the code that worked."""
        turn, run = self._turn(), self._run
        assert turn and run
        with self._lock:
            if not self._can_keep:  # A second click.
                return
            self._can_keep = False
            del self.actions["Keep as cells"]
        self._queue.send_and_wait(may_wait=True)
        state = self._queue.state
        if (own := state.find(run["cell"])) is None or own.source != run["source"]:
            self._remark = "This cell has been changed since it ran, so it is left as it is."
        else:
            held = {change.cell for change in self._in_effect()} | set(self._reused)
            changes = as_cells(turn, own, [cell for cell in state.cells if cell.id in held])
            for change in changes:
                self.note(change, turn)
            self._queue.send_and_wait(changes, may_wait=True)
        self._update()

    def _in_effect(self) -> list[CellChange]:
        with self._lock:
            undone = {inverse.undoes for inverse in self._undone}
            return [change for change in self._made if change.holds and change not in undone]

    def _added(self) -> list[str]:
        return [*self._reused, *(change.cell for change in self._in_effect() if change.verb == "add")]

    def _earlier(self) -> list[Cell]:
        """The cells that earlier runs of this cell added, and that nobody has changed or used since."""
        run, used = self._run, {*self._reused, *(change.cell for change in self._in_effect())}
        return [
            cell
            for cell in self._queue.state.cells
            if run and cell.origin.get("below") == run["cell"] and cell.origin.get("run") != run["run"]
            if cell.id not in used and cell.origin.get("digest") == _digest(cell.id, cell.source)
        ]

    def _reuse(self, change: CellChange) -> bool:
        """Run All has queued the earlier cell, and its output is lost if another takes its place.

        Only while all cells so far have been the same, so that their order is the one that was asked for.
        """
        if self._earlier():  # The user may have changed or deleted it while the review was open.
            self._queue.send_and_wait(may_wait=True)
        cell, state = next(iter(self._earlier()), None), self._queue.state
        if not cell or (cell.kind, cell.source) != (change.kind, change.new) or self._added() != self._reused:
            return False
        if change.after and state.position(change.after) != state.position(cell.id) - 1:
            return False
        self._reused.append(cell.id)
        change.cell = cell.id
        return True

    def _replace_earlier(self, answered: Future[bool]) -> None:
        changes = [CellChange("delete", cell.id, cell.kind, cell.source, None) for cell in self._earlier()]
        if changes and self._added() and (turn := self._turn()):
            self._replaced = changes
            for change in changes:
                self.note(change, turn)
            self._queue.send(changes)

    def _turn_changed(self) -> None:
        """A tool's thread calls it for each update, so it must be quick."""
        if (turn := self._turn()) and _ending_of(turn) != self._ending:
            self._update()

    def _update(self) -> None:
        if (turn := self._turn()) is None:
            return
        with self._lock:
            self._ending = _ending_of(turn)
            is_done = self._ending == "done"
            actions: dict[str, Callable[[], object]] = {}
            if self._ending and self._in_effect():
                actions["Undo"] = lambda: self.undo(turn)
            self._can_keep = bool(
                is_done and self._run and self._run["source"].lstrip().startswith("%%agent")
            )
            if self._can_keep:
                actions["Keep as cells"] = self.keep
            summary = self._summary()
            has_changed = (summary, list(actions)) != (self.summary, list(self.actions))
            self.summary, self.actions = summary, actions
            if replaces := is_done and self._replaced is None and self._run and self._added():
                self._replaced = []
        if replaces:
            self._queue.send().add_done_callback(self._replace_earlier)
        if has_changed:
            turn.touch()

    def _summary(self) -> str:
        in_effect, replaced = self._in_effect(), self._replaced or []
        made = {(one.verb, one.cell) for one in in_effect if one.state == "made" and one not in replaced}
        counts = Counter(verb for verb, _ in made)
        done = ", ".join(
            f"{counted(counts[verb], 'cell')} {past}" for verb, past in _PAST.items() if counts[verb]
        )
        gone = sum(change.state == "made" and change in replaced for change in in_effect)
        waiting = sum(change.state == "waiting" for change in in_effect)
        refused = sum(change.state in ("changed", "gone") and change not in replaced for change in self._made)
        sentences = [
            done and f"{done}.",
            gone and f"{counted(gone, 'cell')} from an earlier run removed.",
            waiting and f"Waiting for the notebook's page: {counted(waiting, 'change')}.",
            refused and f"{counted(refused, 'change')} not made, since you had changed the cell.",
            self._undone and _undo_summary(self._undone),
            self._remark,
        ]
        return " ".join(sentence for sentence in sentences if isinstance(sentence, str) and sentence)


def _ending_of(turn: TurnRecord) -> Status | None:
    """None while it or a follow-up runs or is owed; "done" only if all of them are."""
    if turn.status not in ENDED or turn.owed:
        return None
    if any(one.owed or one.status not in ENDED for one in turn.thread()):
        return None
    return next((one.status for one in turn.thread() if one.status != "done"), "done")


def _undo_summary(inverses: list[CellChange]) -> str:
    states = {change.state for change in inverses}
    if states & {"proposed", "waiting"}:
        return f"Undo waits for the notebook's page. {_VARIABLES}"
    if "out of reach" in states:
        return "Nothing was undone: this front end gives no access to the notebook's cells."
    spared = {one.cell for one in inverses if one.state in ("changed", "locked") and one.verb != "run"}
    but = f", but for {counted(len(spared), 'cell')} that you have changed since" if spared else ""
    return f"The cells are put back{but}. {_VARIABLES}"


def _digest(cell: str, source: str) -> str:
    """With the id in it, a copy that the user has pasted counts as the user's own."""
    return hashlib.sha256(f"{cell}\n{source}".encode(errors="replace")).hexdigest()[:12]
