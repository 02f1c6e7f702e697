"""The rules, in the order that the engine tries them."""

from kfix.rule import Rule
from kfix_rules import (
    cuda_row_fill,
    cuda_while_loop,
    element_loop,
    fuse_temporary,
    inline_call,
    row_view,
    scalar_temporary,
    slice_update,
    uniform_update,
)

RULES: tuple[Rule, ...] = (
    inline_call.RULE,
    fuse_temporary.RULE,
    scalar_temporary.RULE,
    element_loop.RULE,
    uniform_update.RULE,
    slice_update.RULE,
    row_view.RULE,
    cuda_row_fill.RULE,
    cuda_while_loop.RULE,  # last, since `while` hides what `range` tells
)
