"""Turns the LLVM IR of a CUDA kernel into a module that this machine's CPU can run.

The IR is the CUDA target's own, so types and arithmetic are the GPU's. Only NVIDIA's intrinsics
are replaced.
"""

import itertools
import re
from typing import Any

import llvmlite.binding as llvm

from . import fibers
from .host_intrinsics import (
    DECLARATION,
    MEETINGS,
    PRELUDE,
    REGISTERS,
    Unsupported,
    definition,
    register,
    without_assembly,
)
from .internals import Lowered

SHARED_BYTES = 2**18  # more dynamic shared memory than any card has
DYNAMIC_ARRAY = re.compile(
    r'^(@"[^"]+") = external addrspace\(3\) global (\[.*\]).*$', re.MULTILINE
)
SHARED = f"addrspace(3) global [{SHARED_BYTES} x i8]"
STATE = f"""
    @host_registers = global [{len(REGISTERS)} x i32] zeroinitializer
    @host_prints = global i64 0
    @host_thread = global i64 0
    @host_shared = {SHARED} zeroinitializer, align 1024
"""


def host_module(lowered: Lowered) -> tuple[Any, bool]:
    """The module, and whether its threads wait for each other.

    `host_bind(...)` takes the arguments, and `host_run(first, end)` runs those threads.
    """
    sites, stand_ins = itertools.count(), {}
    module = llvm.parse_assembly("")
    for text in lowered.modules:
        portable = re.sub(r"^target .*$", "", text, flags=re.MULTILINE)
        portable = without_assembly(_with_one_dynamic_array(portable), sites)
        portable = portable.replace("llvm.nvvm.", "host.")
        for returns, name, parameters in DECLARATION.findall(portable):
            if stand_in := definition(returns, name, parameters):
                stand_ins[name] = stand_in
        module.link_in(llvm.parse_assembly(portable))
    waits = not stand_ins.keys().isdisjoint(MEETINGS)
    parameters = [str(argument.type) for argument in module.get_function(lowered.entry).arguments]
    runtime = [STATE, PRELUDE, *stand_ins.values(), _entry_points(lowered.entry, parameters)]
    module.link_in(llvm.parse_assembly("\n".join(runtime)))
    if waits:
        module.link_in(llvm.parse_assembly(fibers.runtime()))
    for function in module.functions:
        ours = function.name.startswith(("llvm.", "libc_", "host_"))
        if function.is_declaration and not ours:
            raise Unsupported(_feature_of(function.name))
    module.triple = llvm.get_process_triple()
    module.verify()
    return module, waits


def optimise(module: Any, machine: Any, *, for_counting: bool = False) -> None:
    """As Numba leaves it, it is 10x slower. `for_counting` drops more loads, and copies none."""
    level = 2 if for_counting else 1
    if hasattr(llvm, "create_pass_builder"):
        options = llvm.create_pipeline_tuning_options(level)
        if for_counting:
            options.loop_vectorization = options.slp_vectorization = False
            options.loop_interleaving = options.loop_unrolling = False
        passes = llvm.create_pass_builder(machine, options)
        passes.getModulePassManager().run(module, passes)
    else:  # llvmlite 0.43
        builder, manager = llvm.create_pass_manager_builder(), llvm.create_module_pass_manager()
        builder.opt_level, builder.inlining_threshold = level, 225
        builder.disable_unroll_loops = for_counting
        builder.populate(manager)
        manager.run(module)


def _feature_of(external: str) -> str:
    if external.startswith("cudaCG"):
        return "cooperative groups"
    if re.search("half|fp16|bfloat|fp8", external):
        return "floats of under 32 bits"
    return f"the external function {external}"


def _with_one_dynamic_array(text: str) -> str:
    """Every dynamic shared array starts at the same address."""
    arrays = DYNAMIC_ARRAY.findall(text)
    text = DYNAMIC_ARRAY.sub("", text)
    for name, kind in arrays:
        whole = f"[{SHARED_BYTES} x i8] addrspace(3)* @host_shared"
        text = text.replace(name, f"bitcast ({whole} to {kind} addrspace(3)*)")
    return f"{text}\n@host_shared = external {SHARED}"


def _entry_points(entry: str, parameters: list[str]) -> str:
    """Threads go by their number in the grid. From Python the loop would be 100x slower."""

    def each_parameter(line: str, separator: str = "\n") -> str:
        return separator.join(
            line.format(kind=kind, pointer=kind if kind == "ptr" else f"{kind}*", n=n)
            for n, kind in enumerate(parameters)
        )

    arguments = each_parameter("{kind} %a{n}", ", ")
    set_indices = "".join(
        f"""
        %narrow{k} = load volatile i32, i32* {register(REGISTERS[k + 6])}
        %extent{k} = zext i32 %narrow{k} to i64
        %wide{k} = urem i64 %rest{k}, %extent{k}
        %index{k} = trunc i64 %wide{k} to i32
        store volatile i32 %index{k}, i32* {register(REGISTERS[k])}
        %rest{k + 1} = udiv i64 %rest{k}, %extent{k}"""
        for k in range(6)
    )
    return f"""
        {each_parameter("@host_argument{n} = internal global {kind} zeroinitializer")}
        declare i32 @"{entry}"({", ".join(parameters)})

        define void @host_bind({arguments}) {{
            {each_parameter("store {kind} %a{n}, {pointer} @host_argument{n}")}
            ret void
        }}

        define void @host_become(i64 %rest0) {{{set_indices}
            store volatile i64 %rest0, i64* @host_thread
            %area = mul i64 %extent0, %extent1
            %block = mul i64 %area, %extent2
            %within = urem i64 %rest0, %block
            %low = trunc i64 %within to i32
            %lane = and i32 %low, 31
            store volatile i32 %lane, i32* {register("laneid")}
            ret void
        }}

        define void @host_call() {{
            {each_parameter("%a{n} = load {kind}, {pointer} @host_argument{n}")}
            %status = call i32 @"{entry}"({arguments})
            ret void
        }}

        define void @host_run(i64 %first, i64 %end) {{
        start:
            br label %thread
        thread:
            %number = phi i64 [%first, %start], [%next, %thread]
            call void @host_become(i64 %number)
            call void @host_call()
            %next = add i64 %number, 1
            %more = icmp ult i64 %next, %end
            br i1 %more, label %thread, label %done
        done:
            ret void
        }}"""
