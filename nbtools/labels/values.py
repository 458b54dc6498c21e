"""Labels, index labels and inputs in plain form. The file of answers stores these, so they never change."""

from __future__ import annotations

import dataclasses
import datetime
import enum
import hashlib
import json
import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..imported import is_instance
from ..tables.cell_text import full_text
from ..tables.images import image_in, is_pillow_image, own_copy
from ..transcript.figures import draw_figure, figure_of


def is_missing(value: Any) -> bool:
    return bool(pd.api.types.is_scalar(value) and pd.isna(value))


def plain(value: Any) -> Any:
    """As JSON holds it, and the same whichever dtype its column has. Every missing value is None."""
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if is_missing(value):
        return None
    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    elif isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    elif is_instance(value, "pydantic", "BaseModel"):
        value = dict(iter(value))
    elif dataclasses.is_dataclass(type(value)):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    match value:
        case str() | int():
            return value
        case float() if math.isfinite(value):
            return int(value) if value.is_integer() else value
        case datetime.date() | datetime.time():
            return value.isoformat()
        case list() | tuple():
            return [plain(one) for one in value]
        case set() | frozenset():
            return sorted(map(plain, value), key=key_of)
        case Mapping():
            return {full_text(name): plain(one) for name, one in value.items()}
    return _contents(value) or full_text(value)


def key_of(value: Any) -> str:
    """Equal for two values that are the same label."""
    return json.dumps(plain(value), sort_keys=True)


def label_text(value: Any) -> str:
    """As the user reads it, and types it."""
    shown = plain(value)
    return json.dumps(shown, ensure_ascii=False) if isinstance(shown, list | dict) else str(shown)


def input_digest(value: Any) -> str:
    return _sha(key_of(value).encode())


def _contents(value: Any) -> str | None:
    """An image, a chart or a file counts by what is in it."""
    if is_instance(value, "plotly.basedatatypes", "BaseFigure") or is_instance(
        value, "altair", "TopLevelMixin"
    ):
        return _sha(value.to_json().encode())
    if (figure := figure_of(value)) is not None:
        value = draw_figure(figure).png
    if is_instance(value, "IPython.core.display", "Image"):
        value = image_in(value)
    with suppress(OSError, ValueError):
        if is_pillow_image(value):
            with own_copy(value) as image:
                is_deep = image.mode.startswith(("I", "F"))  # Converting would clip these to 255.
                return _sha(
                    repr(image.size).encode() + (image if is_deep else image.convert("RGBA")).tobytes()
                )
        if isinstance(value, Path):
            with value.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return _sha(value) if isinstance(value, bytes) else None


def _sha(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
