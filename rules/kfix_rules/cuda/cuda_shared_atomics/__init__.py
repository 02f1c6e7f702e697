from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.conditions.sizes import at_most
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.device.global_memory import blind_sum
from kfix.facts.device.thread_identity import is_launched_only
from kfix.facts.device.whole_block import early_exit, other_use
from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import constant_of, fixed
from kfix.facts.domain.paths import Path, Quantity
from kfix.facts.domain.values import Array, Scalar, integer_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.lowering.operands import shown
from kfix.rule import Advice, Change, Refusal, Rule
from kfix.syntax.tree import bound_names, parameters, same_code, walk, walk_statements
from kfix_rules.cuda.cuda_shared_atomics.block_sums import with_block_sums

_SUMMED = ("int32", "int64", "uint32", "uint64")
_BYTE_VALUES, _ROOMS = 256, (1024, 4096)


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    if (call := blind_sum(facts, statement)) is None or not is_launched_only(facts):
        return
    array, target, body = call.args[0], facts.value(call.args[0]), facts.function.body
    sums = ((s, blind_sum(facts, s)) for s in walk_statements(body))
    updates = {s: found for s, found in sums if found and same_code(found.args[0], array)}
    is_argument = getattr(array, "id", None) in set(parameters(facts.function)) - bound_names(*body)
    if statement is not next(iter(updates)) or not is_argument or not isinstance(target, Array):
        return
    if not target.dtype.options & dtypes.INTEGERS or _has_shared_memory(facts):
        return  # a float sum would round differently
    if all(constant_of(integer_of(facts.value(c.args[1]))) is not None for c in updates.values()):
        return  # the compiler sums a warp's updates of one element itself
    if leaving := early_exit(facts):
        raise Refusal(f"a thread may end early, by `{leaving}`, and miss the block's barrier")
    if target.rank != 1 or target.dtype.only not in _SUMMED:
        raise Refusal(f"{shown(array)} is not known to be a vector of one integer dtype")
    if not all(map(facts.is_always_typed, updates)):
        raise Refusal("Numba may skip the atomic for some types")
    if other := other_use(facts, target, updates):
        raise Refusal(f"`{other}` may touch {shown(array)}, or wait for other threads")
    state, by_byte = facts.state(statement), all(_is_byte(facts, c) for c in updates.values())
    fitting = (room for room in _ROOMS if state.at_most(target.shape[0], fixed(room)))
    room = _BYTE_VALUES if by_byte else next(fitting, None)
    message = f"sum each block's share of {shown(array)} in shared memory first"
    if room and not context.settings.is_measured:
        raise Advice(f"`kfix tune` could {message}, if it pays", habit="global atomics")
    if room and target.dtype.only:
        yield Change(
            message, with_block_sums(context, updates, target.dtype.only, room, not by_byte)
        )
        return
    for room in _ROOMS:
        bound = at_most(Quantity(Path.named(ast.unparse(array)), 0), room)
        reason = f"{shown(array)} is not known to have at most {room} elements"
        yield Refusal(reason, bound if context.settings.is_measured else None)


def _has_shared_memory(facts: KernelFacts) -> bool:
    """Then there may be no room for more."""
    kernels = facts.program.reached_from(facts.kernel) - {facts.kernel}
    if any(getattr(node, "attr", None) == "shared" for k in kernels for node in walk(k.node)):
        return True
    return any(facts.library(node) == "numba.cuda.shared.array" for node in walk(facts.function))


def _is_byte(facts: KernelFacts, update: ast.Call) -> bool:
    index = facts.value(update.args[1])
    return isinstance(index, Scalar) and index.dtype.only == "uint8"


RULE = Rule(
    name="cuda-shared-atomics",
    target=Target.CUDA,
    propose=propose,
    may_lose=True,
    summary="On CUDA, sum a histogram of integers in each block's shared memory first.",
    why="""
        Global atomics on one element queue up across the whole GPU. In shared memory only a block's
        own threads meet, and each block then adds to each element once.
    """,
    safety="""
        The array must be a vector of integers, indexed by a uint8 or known to have at most 4,096
        elements, and the atomics' results unused. Nothing else in the kernel may touch it, which
        takes a precondition that the arguments do not overlap. Every thread must reach the end of
        the kernel, so it may have no `return` after its preconditions, nor barriers or shared
        memory of its own. It loses where a block adds to few elements more than once.
    """,
    before="""
        @cuda.jit("void(i4[::1])")
        def hash_spread(counts):
            cuda.atomic.add(counts, np.uint8(cuda.grid(1) * 157 >> 3), 1)
    """,
    after="""
        @cuda.jit("void(i4[::1])")
        def hash_spread(counts):
            block_counts = cuda.shared.array(256, np.int32)
            for b in range(cuda.threadIdx.x, 256, cuda.blockDim.x):
                block_counts[b] = 0
            cuda.syncthreads()
            cuda.atomic.add(block_counts, np.uint8(cuda.grid(1) * 157 >> 3), 1)
            cuda.syncthreads()
            for b in range(cuda.threadIdx.x, 256, cuda.blockDim.x):
                count = cuda.atomic.exch(block_counts, b, 0)
                if count != 0:
                    cuda.atomic.add(counts, b, count)
    """,
)
