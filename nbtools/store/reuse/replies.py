"""The replies that `ask` gets inside a checkpointed item, kept by the exact request."""

from __future__ import annotations

import json
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ...events import Usage
from ..database import Database, Record
from ..errors import StoreError
from ..fields import usage_data
from .digests import Digest, digest_of

if TYPE_CHECKING:
    from ...tasks.run import Run
    from .rule import Item

_KIND = "reply"
#: Two items must not take over the same reply.
_taking = threading.Lock()


class ItemReplies:
    """One item's `Replies`. Any thread may use it.

    A reply belongs to its item, so two items with the same request have separate samples. If the tool's
    parameters have changed, no item has its old name, and each takes over one reply to its request.
    """

    def __init__(self, database: Database, item: Item, dependencies: str, run: Run) -> None:
        self.database, self.dependencies = database, dependencies
        self._item = item
        self._lock = threading.Lock()
        self._counts: dict[str, int] = {}
        #: The replies that this attempt has had, and whether its last request got none.
        self.used: list[_KeptReply] = []
        self.has_missed = False
        #: The keys of the replies whose cost the item has counted, in any attempt.
        self.counted: set[str] = set()
        run.before_end += (lambda _, ending: self.restart() if ending.status == "failed" else None,)

    def next(self, request: object) -> _KeptReply:
        digest = Digest(request, is_argument=True).text
        with self._lock:
            count = self._counts[digest] = self._counts.get(digest, 0) + 1
        own = f"{digest}/{digest_of(sorted(self._item.arguments))[:12]}/"
        key = f"{own}{self._item.name}/{count}"
        self.has_missed = False
        return _KeptReply(self, key, self._stored(digest, own, key) if self.database.is_open else None)

    def restart(self) -> None:
        with self._lock:
            used, self.used, self._counts = self.used, [], {}
        for reply in () if self.has_missed else used:
            reply.reject()

    def _stored(self, request: str, own: str, key: str) -> dict[str, Any] | None:
        database = self.database
        if (data := database.get(_KIND, key)) is None:
            with _taking:
                others = database.keys(_KIND, request, own, 1) or database.keys(
                    _KIND, f"{own}~", f"{request}~", 1
                )
                if others and (data := database.get(_KIND, others[0])):
                    database.put(_KIND, others[0], None)
                    self.write(key, json.loads(data))
        return json.loads(data) if data else None

    def write(self, key: str, data: dict[str, Any] | None) -> None:
        with suppress(StoreError):  # It waits for the item's own commit, which tells of the trouble.
            self.database.put(_KIND, key, None if data is None else Record(json.dumps(data)))
            self.database.commit()


class _KeptReply:
    def __init__(self, replies: ItemReplies, key: str, stored: dict[str, Any] | None) -> None:
        self._replies, self._key, self._data = replies, key, stored or {}
        self.text: str | None = None
        self.usage = Usage()
        if stored and stored.get("failed") != replies.dependencies:
            self.text = stored["text"]
            self.usage = Usage() if key in replies.counted else Usage(*stored.get("usage", ()))
            replies.counted.add(key)
            replies.used.append(self)

    def keep(self, text: str, usage: Usage) -> None:
        self._data = {"text": text, "asked": self._replies.dependencies, "usage": usage_data(usage)}
        self._replies.counted.add(self._key)
        self._replies.write(self._key, self._data)
        self._replies.used.append(self)

    def missed(self) -> None:
        self._replies.has_missed = True

    def reject(self) -> None:
        """Drop a reply that today's code asked for. One that other code asked for is only marked as failed.

        The failure may be a bug in today's code, and the reply is then of use again once that is fixed.
        """
        now = self._replies.dependencies
        self._replies.write(self._key, None if self._data["asked"] == now else self._data | {"failed": now})
