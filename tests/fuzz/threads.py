"""Runs parallel loops on real threads that are made to take turns, so that a race shows.

Left alone, one thread finishes a short loop before the next has woken. So a slow thread pauses
each time it addresses an element, and thus also between the load and the store of `a[k] += v`.
"""

import ctypes
import time
from collections.abc import Iterator
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils

from calls import Call
from oracle.typemaps import LOOP_BODY
from outcomes import Outcome, difference
from runners import Runner

SLOW_THREADS = ((0, 1), (0,), (1,))  # in step, then each one behind the other
PAUSES = 300  # in one call; the rest of it runs at full speed
_pauses_left = ctypes.c_int32(0)
_slow: list[int] = []


@ctypes.CFUNCTYPE(None)  # type: ignore[untyped-decorator]
def _pause() -> None:
    if numba.get_thread_id() in _slow:
        _pauses_left.value -= 1
        time.sleep(1e-5)


def compile_with_pauses() -> None:
    address_element = cgutils.get_item_pointer2

    def pausing(context: Any, builder: Any, *arguments: Any, **options: Any) -> Any:
        def pointer(address: int | None, kind: Any) -> Any:
            return builder.inttoptr(ir.Constant(cgutils.intp_t, address), kind.as_pointer())

        if LOOP_BODY in builder.function.name:
            counter = pointer(ctypes.addressof(_pauses_left), cgutils.int32_t)
            left = builder.load_atomic(counter, "monotonic", 4, typ=cgutils.int32_t)
            with builder.if_then(builder.icmp_signed(">", left, cgutils.int32_t(0))):
                address = ctypes.cast(_pause, ctypes.c_void_p).value
                builder.call(pointer(address, ir.FunctionType(ir.VoidType(), [])), [])
        return address_element(context, builder, *arguments, **options)

    cgutils.get_item_pointer2 = pausing


def in_each_order(run: Runner, call: Call) -> Iterator[Outcome]:
    for _slow[:] in SLOW_THREADS:
        _pauses_left.value = PAUSES
        outcome = run(call)
        _pauses_left.value = 0
        yield outcome


def is_steady(run: Runner, call: Call, outcome: Outcome) -> bool:
    """Whether the order of the threads makes no difference.

    Where arguments overlap, nor may their number: one iteration could read what another has
    written.
    """
    if any(difference(outcome, other) for other in in_each_order(run, call)):
        return False
    if not call.shared():
        return True
    threads = numba.get_num_threads()
    numba.set_num_threads(1)
    alone = run(call)
    numba.set_num_threads(threads)
    return not difference(outcome, alone)
