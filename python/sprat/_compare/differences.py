"""How far apart two lists of arrays are."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from sprat._compare.report import Difference


def difference(expected: Iterable[Any], actual: Iterable[Any]) -> Difference:
    """NaNs in the same places are equal; a NaN against a number is infinitely far."""
    largest = Difference()
    for a, b in zip(expected, actual, strict=True):
        if a is not None and a.size and a.tobytes() != b.tobytes():  # None is a token.
            with np.errstate(all="ignore"):
                largest |= _of_arrays(a.ravel(), b.ravel())
    return largest


def _of_arrays(a: Any, b: Any) -> Difference:
    if a.dtype.kind == "c":
        a, b = a.view(a.real.dtype), b.view(b.real.dtype)
    if a.dtype.kind in "iu":  # A double cannot tell large integers apart.
        gaps = np.maximum(a, b).astype(np.uint64) - np.minimum(a, b).astype(np.uint64)
        a = a.astype(np.float64)
    else:
        a, b = a.astype(np.float64), b.astype(np.float64)
        gaps = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, abs(a - b))
    gap = float(gaps.max())
    if not math.isfinite(gap):
        return Difference(math.inf, math.inf)
    scale = max(float(abs(x).max(initial=0, where=np.isfinite(x))) for x in (a, b.astype(a.dtype)))
    return Difference(gap, gap and gap / scale)
