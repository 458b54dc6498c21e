"""Migrating the items of a checkpoint of format 1."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from ...transcript.outcome import Outcome
from ..database import Database, Record
from ..item_store import outcome_from
from ..values import unpack
from .format_1 import code_digest, fixed_digest, made_by_code, value_digest
from .rule import Item, Rule

if TYPE_CHECKING:
    from ...tasks.batches.inputs import Inputs


class Format1Items:
    """Those of one tool with one `fixed` in a checkpoint. One thread at a time may use it."""

    def __init__(self, database: Database, inputs: Inputs) -> None:
        self._database, self._inputs = database, inputs
        self._counts: Counter[str] = Counter()
        self._looked_at: set[str] = set()
        self._prefix = ""
        self.has_items = False

    def begin(self, rule: Rule) -> None:
        """The first batch with their code adopts them all, also those that only a later batch asks for."""
        database, inputs, now = self._database, self._inputs, rule.shared.first
        if database.keys("item", "", "~", 1):
            self._prefix = value_digest([inputs.name, fixed_digest(inputs.fixed)[0]])
            self.has_items = bool(database.keys("item", self._prefix, f"{self._prefix}~", 1))
        if (
            self.has_items
            and database.get("adoption", key := self._adoption(code_digest(inputs.function))) is None
        ):
            database.put("adoption", key, Record(json.dumps(rule.describe(now))))
            database.commit()

    def move(self, item: Item, rule: Rule, keep: Callable[[Outcome], bool]) -> Outcome | None:
        """Store the item in today's form if it has been adopted, and else give it. Raises `Unavailable`."""
        database = self._database
        if not ((key := self._key(item)) and (data := database.get("item", key))):
            return None
        fields = unpack(data, database.blobs)
        outcome, adopter = outcome_from(fields), database.get("adoption", self._adoption(fields["code"]))
        if adopter is None:  # It stays, for `reuse="any"` and for the day when its code comes back.
            outcome.made_by = made_by_code(fields["code"], rule.shared.first.fixed)
            return outcome
        outcome.made_by = rule.adopt(item, json.loads(adopter))
        if keep(outcome):
            database.put("item", key, None)
            database.commit()
        return None

    def _adoption(self, code: str) -> str:
        return f"{self._prefix}/{code}"

    def _key(self, item: Item) -> str | None:
        if item.name not in self._looked_at:
            self._looked_at.add(item.name)
            with suppress(Exception):
                self._counts[digest := value_digest(item.arguments)] += 1
                return f"{self._prefix}/{digest}/{self._counts[digest]}"
        return None
