"""The names that matter to kfix among those that `from X import *` binds."""

from __future__ import annotations

_SIZED = "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64 complex128"
_MATH = """
    acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh e exp expm1 fabs floor fmod hypot
    inf isfinite isinf isnan log log10 log1p log2 nan pi pow sin sinh sqrt tan tanh trunc
"""
_NUMPY = """
    abs absolute add all amax amin any append arange arccos arccosh arcsin arcsinh arctan arctan2
    arctanh argmax argmin array asarray bool bool_ cbrt conj conjugate copy count_nonzero cross
    deg2rad divide divmod dot double empty empty_like exp2 eye full full_like identity int_ intp
    linalg linspace max maximum mean min minimum multiply negative newaxis ones ones_like outer
    power prod rad2deg random rint round sign single square std subtract sum trace true_divide var
    vectorize where zeros zeros_like
"""
_NUMBA = """
    b1 bool bool_ boolean c16 c8 cfunc double experimental f4 f8 guvectorize i1 i2 i4 i8 int_ intc
    intp jit njit prange types u1 u2 u4 u8 uintp vectorize void
"""
_CUDA = "blockDim blockIdx grid gridDim gridsize jit local shared threadIdx"

# Libraries with decorators that look like Numba's. Their other names are not known.
LOOK_ALIKES = dict.fromkeys(
    ("jax", "jax.numpy", "torch", "cupy", "cupyx", "triton", "mlx.core", "pylab"),
    frozenset({"jit", "vectorize"}),
)

STAR_NAMES: dict[str, frozenset[str]] = {
    "math": frozenset(f"{_MATH} erf erfc gamma lgamma prod tau".split()),
    "numpy": frozenset(f"{_MATH} {_NUMPY} {_SIZED}".split()),
    "numba": frozenset(f"{_NUMBA} {_SIZED}".split()),
    "numba.cuda": frozenset(_CUDA.split()),
    "numba.experimental": frozenset({"jitclass"}),
    "numba.extending": frozenset({"register_jitable"}),
}
