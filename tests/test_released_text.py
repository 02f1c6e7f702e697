"""What the first release of `tune` wrote into a file is still understood."""

from kit import assert_left_alone, assert_same, data, new_text
from tuned_kit import tuned

EARLIER = '''
@njit
def _overlap(a, b):
    """Whether two arrays may share memory."""
    below, above = -b.itemsize, a.itemsize
    for axis in range(a.ndim):
        reach = (a.shape[axis] - 1) * a.strides[axis]
        below += reach * (reach < 0)
        above += reach * (reach > 0)
    for axis in range(b.ndim):
        reach = (b.shape[axis] - 1) * b.strides[axis]
        below -= reach * (reach > 0)
        above -= reach * (reach < 0)
    start = a.ctypes.data
    return a.size > 0 and b.size > 0 and start + below < b.ctypes.data < start + above


@njit
def f(x, out, rate, n):
    if (
        x.ndim != 2 or out.ndim != 2 or not isinstance(rate, float) or not isinstance(n, int)
        or x.dtype.kind != "f" or x.shape != out.shape or _overlap(x, out)
    ):
        raise ValueError("f needs 2-D float x; 2-D out; float64 rate; int64 n; x apart from out")
    for i in range(x.shape[0]):
        out[i] = rate * x[i, ::-1] + n
'''
EARLIER_CUDA = """
@cuda.jit
def f(image, width, flat):
    if not isinstance(width, int) or not (0 <= width < 2**32) or flat.shape[0] > 2**32:
        print("f needs int64 width; 0 <= width < 2**32; 32-bit sizes")
        return
    i = cuda.grid(1)
    if i < flat.shape[0]:
        flat[i] = image[i // width, i % width]
"""
EARLIER_PRODUCT = """
@njit(inline="always")
def _matmul(a, b, out):
    for i in range(len(out)):
        for j in np.ndindex(b.shape[1:]):
            total = a[i, 0] * b[(0, *j)]
            for k in range(1, len(b)):
                total += a[i, k] * b[(k, *j)]
            out[(i, *j)] = total


@njit
def f(m, n):
    if m.ndim != 2 or m.dtype.type is not np.float64 or m.shape != (3, 3):
        raise ValueError("f needs 2-D float64 m; m.shape == (3, 3)")
    square, rows = np.empty((3, 3)), np.zeros((n, 3))
    for i in range(n):
        _matmul(m, m, square)
        rows[i] = square[0] * i  # kfix: ignore[element-loop]
    return rows
"""


def test_earlier_preconditions_still_give_their_facts():
    assert_same(EARLIER, lambda: (data(4, 7), data(4, 7), 0.5, 3), rules="element-loop")
    assert_left_alone(EARLIER.replace(" or _overlap(x, out)", ""))


def test_earlier_preconditions_are_not_written_twice():
    _, after = tuned(EARLIER, (data(4, 7), data(4, 7), 0.5, 3))
    assert after.count("raise ValueError") == after.count("def _overlap") == 1


def test_earlier_cuda_precondition_still_gives_its_facts():
    after = new_text(EARLIER_CUDA)
    assert "np.uint32(i) // np.uint32(width)" in after
    assert after.count("print(") == 1


def test_earlier_product_and_mark_are_still_known():
    assert_left_alone(EARLIER_PRODUCT)
    unmarked = EARLIER_PRODUCT.replace("  # kfix: ignore[element-loop]", "")
    assert_same(unmarked, lambda: (data(3, 3), 2), rules="element-loop")
