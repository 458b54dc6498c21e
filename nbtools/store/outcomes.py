"""What is left of a batch's item, as a record and back."""

from __future__ import annotations

from typing import Any

from ..events import Usage
from ..tables.store import RowStore
from ..transcript.items import Outcome
from . import parts
from .blobs import Blobs
from .database import Record
from .values import pack, unpack


def pack_outcome(outcome: Outcome, blobs: Blobs, **more: object) -> Record:
    """Empty fields are left out."""
    fields: dict[str, Any] = {
        "status": outcome.status,
        "elapsed": round(outcome.elapsed, 6),
        "usage": outcome.usage != Usage() and parts.usage_data(outcome.usage),
        "metrics": outcome.metrics and parts.new_points(outcome.metrics, {}),
        "error": outcome.error,
        "traceback": outcome.traceback,
        "exception": parts.error_data(outcome.exception),
    }
    fields = {name: field for name, field in (fields | more).items() if field}
    if outcome.table is not None:
        fields["table"] = outcome.table.frame()
    return pack(fields | {"value": outcome.value}, blobs)


def unpack_outcome(data: str, blobs: Blobs) -> tuple[Outcome, dict[str, Any]]:
    """With all of the record's fields."""
    fields, table = unpack(data, blobs), None
    if "table" in fields:
        (table := RowStore()).append(fields["table"])
    outcome = Outcome(
        fields["status"],
        fields["value"],
        parts.metrics_from([fields["metrics"]]) if "metrics" in fields else None,
        fields.get("elapsed", 0.0),
        Usage(*fields.get("usage", ())),
        table,
        fields.get("error", ""),
        fields.get("traceback", ""),
        parts.error_from(fields.get("exception")),
    )
    return outcome, fields
