"""cuda-narrow-counter, cuda-narrow-compare, cuda-fixed-index and cuda-signed-divide."""

import subprocess
import sys

import numpy as np
import pytest

from corpus_files import CORPUS
from cuda_kit import assert_same_launch, machine_code
from kfix.api import rewrite_bytes
from kfix.facts.functions.device_helpers import DIVMOD
from kfix.settings import Settings
from kfix.tune.additions import addable_device_helpers, with_function
from kfix.tune.candidate import Candidates
from kit import PRELUDE, assert_left_alone, data, load, new_text
from platforms.needs import needs_cuda
from tuned_kit import assert_same_tuned_launch

TREE = """
    @cuda.jit("void(f4[::1])")
    def f(x):
        me = cuda.threadIdx.x
        s = {}
        while {}:
            if {}:
                x[me] += x[me + s]
            cuda.syncthreads()
            {}
"""
HALF, WHOLE = "cuda.blockDim.x // 2", "cuda.blockDim.x"
COUNTER = {"is_measured": True, "select": frozenset({"cuda-narrow-counter"})}


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ((HALF, "s", "me < s", "s >>= 1"), "s = np.uint32(s >> 1)"),
        ((HALF, "s >= 1", "me < s", "s = int(s / 2)"), "s = np.uint32(s // 2)"),
        ((WHOLE, "s > 1", "me + s < 9", "s = (s + 1) // 2"), "s = np.uint32((s + 1) // 2)"),
        ((WHOLE, "s > 0", "me < s", "s -= 1"), "s = np.uint32(s - 1)"),
        (("1", f"s < {WHOLE}", "me % (2 * s) == 0", "s *= 2"), "if me % (2 * s) == 0"),
        (("1", f"s < {WHOLE}", "me - s >= 0", "s <<= 1"), "if me - np.int64(s) >= 0"),
    ],
)
def test_counter_is_narrowed(parts, expected):
    assert expected in new_text(TREE.format(*parts), **COUNTER)


@pytest.mark.parametrize(
    "parts",
    [
        (WHOLE, "s > 0", "me < s", "s -= 2"),
        ("1", "s < 2**32", "me < s", "s *= 2"),
        ("len(x)", "s > 0", "me < s", "s //= 2"),
        ("me - 1", "s > 0", "me < s", "s //= 2"),
        (HALF, "s > 0", "me < s", "s >>= me"),
    ],
)
def test_counter_that_may_not_fit_stays(parts):
    assert_left_alone(TREE.format(*parts), "`s` is not known to stay from 0 to 2**32", **COUNTER)


def test_tree_reduction_is_the_same_and_shorter():
    code, x = TREE.format(HALF, "s > 0", "me < s", "s //= 2"), data(8, dtype=np.float32)
    text = assert_same_launch(code, lambda: (x.copy(),), launch=(1, 8), is_measured=True)
    assert "if np.uint32(me) < s" in text
    plain, narrow = (machine_code(load(t)["f"], (x,)) for t in (PRELUDE + new_text(code), text))
    assert narrow.hot_loop.per_iteration < plain.hot_loop.per_iteration


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("halved_counter_in_arithmetic", ["span *= 2", "left -= 3"]),
        ("compare_wide_or_negative", ["(j == above)", "(j > below)", "(j != np.uint32(me))"]),
        ("fixed_index_used_later", ["before = i - 1\n    # On a GPU", "// 2 + -i"]),
        ("divisor_from_array", ["_divmod32(i, divisors[k])[1]", "rest // div", "(i - 3) // div"]),
    ],
)
def test_traps_hold_with_all_that_tune_knows(name, expected):
    code = (CORPUS / "cuda-traps" / f"{name}.py").read_text().replace("def kernel(", "def f(")
    module = load(code)
    text = assert_same_tuned_launch(code, module["make_args"], module["LAUNCH"])
    assert [line for line in expected if line not in text] == []


def test_helper_is_divmod_at_the_edges():
    helper = load(f"import numpy as np\n{DIVMOD.source}")[DIVMOD.name]
    edges = [0, 1, 2, 7, 2**31, 2**32 - 2, 2**32 - 1]
    sizes = [*edges[1:], 2**32, 2**32 + 1, 2**63 - 1]
    pairs = [(a, sign * b) for a in edges for b in sizes for sign in (1, -1)]
    assert [helper(a, b) for a, b in pairs] == [divmod(a, b) for a, b in pairs]
    assert helper(5, 0) == (0, 0)


def program_of(source):
    plain = rewrite_bytes(source.encode(), settings=Settings())
    return Candidates(plain, Settings(), []).program


KERNEL = "\n\n@cuda.jit\ndef f(x):\n    x[0] = 1\n"


@pytest.mark.parametrize(
    "head",
    [
        "try:\n    from numba import cuda\nexcept ImportError:\n    pass\n",
        "from numba import cuda\nimport cupy as np\n",
        "from numba import cuda\nfrom numpy import abs\n",
        "from numba import cuda\n_divmod32 = divmod\n",
    ],
)
def test_helper_is_not_added_where_its_names_may_mean_otherwise(head):
    assert addable_device_helpers(program_of(head + KERNEL)) == []


@needs_cuda
def test_helper_brings_numpy_and_runs_in_the_simulator():
    program = program_of("from numba import cuda\n" + KERNEL)
    assert addable_device_helpers(program) == [DIVMOD]
    script = with_function(program, DIVMOD).decode().replace("= 1", "= _divmod32(7, x[0])[0]")
    script = "import os\nos.environ['NUMBA_ENABLE_CUDASIM'] = '1'\n" + script
    script += "x = np.array([-2])\nf[1, 1](x)\nprint(x)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[-4]"
