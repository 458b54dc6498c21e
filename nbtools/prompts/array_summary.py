"""A NumPy array as text for a model."""

from __future__ import annotations

import warnings
from typing import Any

#: A smaller array is written out whole, and needs no statistics.
SMALL = 100


def summarise_array(array: Any) -> str:
    import numpy as np

    facts = f"Array of shape {array.shape} and type {array.dtype}."
    if array.dtype.kind in "iufb":
        with warnings.catch_warnings(action="ignore"):  # An array of nothing but NaN has no mean.
            facts += f" Min {np.nanmin(array)}, mean {np.nanmean(array):.5g}, max {np.nanmax(array)}."
        if array.dtype.kind == "f" and (missing := int(np.isnan(array).sum())):
            facts += f" {missing:,} are NaN."
    return f"{facts}\n{array}"
