"""Signing a folder's pickles, at the user's word."""

from __future__ import annotations

import json
from typing import Any

from .database import Database, Noun, Record, folder_at, open_database
from .errors import StoreError
from .signatures import sign


def trust(path: str) -> int:
    """Returns how many pickles there are."""
    folder, count = folder_at(path, "session"), 0
    nouns: list[Noun] = ["session", "checkpoint"]
    if not (nouns := [noun for noun in nouns if (folder / f"{noun}.sqlite").exists()]):
        raise StoreError(f"There is no session or checkpoint in {folder}.")
    for noun in nouns:
        with open_database(folder, noun) as database:
            for kind, key, record in database.holding('"$pickle"'):
                count += _sign(database, kind, key, record)
            database.commit()
    return count


def _sign(database: Database, kind: str, key: str, record: Record) -> int:
    signed = []

    def visit(node: dict[str, Any]) -> dict[str, Any]:
        if list(node) == ["$pickle"]:
            node["$pickle"]["signature"] = sign(node["$pickle"]["sha256"])
            signed.append(node)
        return node

    database.put(kind, key, record._replace(data=json.dumps(json.loads(record.data, object_hook=visit))))
    return len(signed)
