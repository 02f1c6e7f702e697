"""How far the original strays from itself, where atomics add floats in no fixed order."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .compare import Outcome, relative_error

WIDEST = 1e-3  # an output that varies more than this has a race, not rounding noise


def measure_spread(first: Outcome, others: Iterable[Outcome]) -> dict[str, float]:
    """For each float array, its largest relative difference from the first run.

    It is never less than one rounding: runs that happen to agree promise nothing of the next.
    """
    arrays = {label: value for label, value in first.outputs.items() if _is_float_array(value)}
    spread = {label: float(np.finfo(array.dtype).eps) for label, array in arrays.items()}
    for other in others:
        for label, array in arrays.items():
            spread[label] = max(spread[label], relative_error(array, other.outputs[label]))
    return {label: width for label, width in spread.items() if width <= WIDEST}


def _is_float_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "fc"
