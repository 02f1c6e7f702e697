"""The rules, in the order that the engine tries them."""

from kfix.rule import Rule
from kfix_rules import (
    append_buffer,
    array_loop,
    cuda_row_fill,
    cuda_while_loop,
    element_loop,
    fuse_reduction,
    fuse_temporary,
    inline_call,
    list_extreme,
    mask_loop,
    row_view,
    scalar_temporary,
    scratch_buffer,
    slice_update,
    uniform_update,
)

RULES: tuple[Rule, ...] = (
    list_extreme.RULE,
    append_buffer.RULE,
    inline_call.RULE,
    fuse_temporary.RULE,
    scalar_temporary.RULE,
    fuse_reduction.RULE,
    mask_loop.RULE,
    element_loop.RULE,
    scratch_buffer.RULE,
    array_loop.RULE,
    uniform_update.RULE,
    slice_update.RULE,
    row_view.RULE,
    cuda_row_fill.RULE,
    cuda_while_loop.RULE,  # last, since `while` hides what `range` tells
)
