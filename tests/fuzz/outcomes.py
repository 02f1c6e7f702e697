"""What a call did, and whether two calls did the same."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

TOLERANCE = 1e-4  # of an output's largest magnitude, where rounding is allowed


@dataclass(frozen=True)
class Outcome:
    returned: tuple[Any, ...]
    buffers: list[NDArray[Any]]
    error: str = ""  # the exception's type; on CUDA, how often the kernel printed
    message: str = ""

    def outputs(self) -> list[NDArray[Any]]:
        return [*map(np.asarray, self.returned), *self.buffers]


def difference(old: Outcome, new: Outcome, tolerance: float = 0) -> str | None:
    if old.error != new.error:
        return f"{old.error or 'no error'} became {new.error or 'no error'} {new.message}"
    if [type(value) for value in old.returned] != [type(value) for value in new.returned]:
        return f"the result {old.returned!r} became {new.returned!r}"
    for number, (a, b) in enumerate(zip(old.outputs(), new.outputs(), strict=True)):
        what = "the result" if number < len(old.returned) else "an argument"
        if (a.dtype, a.shape) != (b.dtype, b.shape):
            return f"{what} was {a.dtype}{list(a.shape)} and is {b.dtype}{list(b.shape)}"
        if len(places := _unlike(a.ravel(), b.ravel(), tolerance)):
            was, now = (array.ravel()[places[:4]].tolist() for array in (a, b))
            return f"in {what}, {was} became {now}"
    return None


def _unlike(a: NDArray[Any], b: NDArray[Any], tolerance: float) -> NDArray[np.intp]:
    """Any NaN equals any other, and -0.0 is not 0.0."""
    if a.dtype.names:
        places = [_unlike(a[name], b[name], tolerance) for name in a.dtype.names]
        return np.unique(np.concatenate(places))
    if a.dtype.kind == "c":
        return np.union1d(_unlike(a.real, b.real, tolerance), _unlike(a.imag, b.imag, tolerance))
    if a.dtype.kind != "f":
        return np.flatnonzero(a != b)
    alike = ((a == b) & (np.signbit(a) == np.signbit(b))) | (np.isnan(a) & np.isnan(b))
    if tolerance:
        alike |= np.abs(a - b) <= tolerance * np.abs(a[np.isfinite(a)]).max(initial=0)
    return np.flatnonzero(~alike)
