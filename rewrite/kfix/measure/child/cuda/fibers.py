"""Gives each thread of a block a stack of its own, so that it can wait for the others.

The switch is C's `swapcontext`, called from compiled code. With Python's threads, a tiled matrix
product would spend nearly all its time in handing over.
"""

import ctypes
import mmap
import platform
from collections.abc import Callable

import llvmlite.binding as llvm
import numpy as np

from .host_intrinsics import Unsupported
from .meetings import MEETING, VALUE, Meeting, Row, release

MOST_THREADS = 1024
CONTEXT_BYTES = 8192  # a `ucontext_t` takes 968 on x86-64 and 4560 on AArch64
STACK_BYTES = 640 * 1024  # a thread may have 512 KiB of local memory; untouched pages cost nothing
TABLE = f"[{MOST_THREADS} x [{len(Row._fields)} x i64]]"
CONTEXT = f"[{CONTEXT_BYTES} x i8]"
CONTEXTS = f"[{MOST_THREADS} x {CONTEXT}]"


class _ContextHead(ctypes.Structure):
    """The start of glibc's `ucontext_t`."""

    _fields_ = (
        ("flags", ctypes.c_ulong),
        ("link", ctypes.c_void_p),
        ("stack", ctypes.c_void_p),
        ("stack_flags", ctypes.c_int),
        ("stack_bytes", ctypes.c_size_t),
    )


def runtime() -> str:
    """LLVM IR. `host_sweep` runs each thread that is ready, until it calls `host_meet`."""
    if platform.libc_ver()[0] != "glibc":
        raise Unsupported("barriers or warp operations on a system without glibc")
    switch = ctypes.cast(ctypes.CDLL(None).swapcontext, ctypes.c_void_p)
    llvm.add_symbol("libc_swapcontext", switch.value)
    fill_row = "".join(
        f"""
        %{name}_at = getelementptr {TABLE}, {TABLE}* @host_table, i64 0, i64 %me, i64 {column}
        store volatile i64 %{name}, i64* %{name}_at"""
        for column, name in enumerate(Row._fields)
    )
    return f"""
        @host_table = global {TABLE} zeroinitializer
        @host_contexts = global {CONTEXTS}* null
        @host_sweeper = internal global {CONTEXT} zeroinitializer, align 64
        @host_current = internal global i64 0
        declare i32 @libc_swapcontext({CONTEXT}*, {CONTEXT}*)
        declare void @host_become(i64)
        declare void @host_call()

        define internal {CONTEXT}* @host_context(i64 %thread) {{
            %all = load {CONTEXTS}*, {CONTEXTS}** @host_contexts
            %one = getelementptr {CONTEXTS}, {CONTEXTS}* %all, i64 0, i64 %thread
            ret {CONTEXT}* %one
        }}

        define i64 @host_meet({", ".join(f"i64 %{name}" for name in Row._fields)}) {{
            %me = load volatile i64, i64* @host_current{fill_row}
            %context = call {CONTEXT}* @host_context(i64 %me)
            call i32 @libc_swapcontext({CONTEXT}* %context, {CONTEXT}* @host_sweeper)
            %answer = load volatile i64, i64* %{Row._fields[VALUE]}_at
            ret i64 %answer
        }}

        define void @host_fiber() {{
        start:
            br label %block
        block:
            call void @host_call()
            call i64 @host_meet(i64 {Meeting.EXITED.value}, i64 0, i64 0, i64 0, i64 0, i64 0)
            br label %block
        }}

        define void @host_sweep(i64 %first, i64 %count) {{
        start:
            br label %look
        look:
            %thread = phi i64 [0, %start], [%next, %onwards]
            %at = getelementptr {TABLE}, {TABLE}* @host_table, i64 0, i64 %thread, i64 {MEETING}
            %meeting = load volatile i64, i64* %at
            %ready = icmp eq i64 %meeting, {Meeting.NONE.value}
            br i1 %ready, label %resume, label %onwards
        resume:
            store volatile i64 %thread, i64* @host_current
            %number = add i64 %first, %thread
            call void @host_become(i64 %number)
            %context = call {CONTEXT}* @host_context(i64 %thread)
            call i32 @libc_swapcontext({CONTEXT}* @host_sweeper, {CONTEXT}* %context)
            br label %onwards
        onwards:
            %next = add i64 %thread, 1
            %more = icmp ult i64 %next, %count
            br i1 %more, label %look, label %done
        done:
            ret void
        }}"""


class Fibers:
    """The threads of one block, in a module that has `runtime()`. They serve block after block."""

    def __init__(self, address_of: Callable[[str], int], count: int) -> None:
        self.count = count
        cells = (ctypes.c_int64 * (count * len(Row._fields))).from_address(address_of("host_table"))
        self._table = np.ctypeslib.as_array(cells).reshape(count, -1)
        prototype = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)
        self._sweep = prototype(address_of("host_sweep"))
        self._memory = mmap.mmap(-1, count * (CONTEXT_BYTES + STACK_BYTES), mmap.MAP_PRIVATE)
        contexts = np.frombuffer(self._memory, np.uint8).ctypes.data
        ctypes.c_void_p.from_address(address_of("host_contexts")).value = contexts
        libc, start = ctypes.CDLL(None), ctypes.c_void_p(address_of("host_fiber"))
        for thread in range(count):
            context = _ContextHead.from_address(contexts + thread * CONTEXT_BYTES)
            libc.getcontext(ctypes.byref(context))
            context.stack = contexts + count * CONTEXT_BYTES + thread * STACK_BYTES
            context.stack_bytes = STACK_BYTES
            libc.makecontext(ctypes.byref(context), start, 0)

    def run(self, first: int, end: int) -> None:
        """Run these threads of the grid, which are whole blocks."""
        for block in range(first, end, self.count):
            self._table[:, MEETING] = Meeting.NONE
            self._sweep(block, self.count)
            while release(self._table):
                self._sweep(block, self.count)
