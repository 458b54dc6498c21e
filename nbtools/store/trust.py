"""Signing a folder's pickles, because the user says that they are safe."""

from __future__ import annotations

import json
from typing import Any

from .database import Noun, folder_at, open_database
from .errors import StoreError
from .signatures import sign


def trust(path: str) -> int:
    """Returns how many pickles there are."""
    folder, count = folder_at(path, "session"), 0
    nouns: list[Noun] = ["session", "checkpoint"]
    if not (nouns := [noun for noun in nouns if (folder / f"{noun}.sqlite").exists()]):
        raise StoreError(f"There is no session or checkpoint in {folder}.")

    def signed(node: dict[str, Any]) -> dict[str, Any]:
        nonlocal count
        if list(node) == ["$pickle"]:
            node["$pickle"]["signature"] = sign(node["$pickle"]["sha256"])
            count += 1
        return node

    for noun in nouns:
        with open_database(folder, noun) as database:
            for kind, key, record in database.holding('"$pickle"'):
                data = json.dumps(json.loads(record.data, object_hook=signed))
                database.put(kind, key, record._replace(data=data))
            database.commit()
    return count
