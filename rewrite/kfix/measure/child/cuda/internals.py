"""Every use of numba-cuda's private API."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda import codegen, compiler, dispatcher, types, vectorizers
from numba.cuda.args import ArgHint
from numba.cuda.core import funcdesc
from numba.cuda.cudadrv import devicearray, nvvm
from numba.cuda.typing.typeof import typeof

from ..numba_internals import look_up_without_importing
from ..saved.program import Recipe
from .sass import Traced

Dimensions = tuple[int, int, int]
# Takes the kernel, the arguments, the grid and block, the bytes of dynamic shared memory, and a
# way to launch on the GPU.
LaunchHook = Callable[
    [Any, tuple[Any, ...], tuple[Dimensions, Dimensions], int, Callable[[], Any]], Any
]

FORALL_THREADS = 256  # a driver would choose from the kernel's occupancy


def compile_without_driver(arch: int) -> None:
    """Answer the questions that compiling a kernel would put to a GPU."""
    capability = divmod(arch, 10)
    device = SimpleNamespace(compute_capability=capability)
    _replace(dispatcher, "get_current_device", lambda: device)
    _replace(codegen.CUDACodeLibrary, "_ensure_cc", lambda _, given: given or capability)
    _replace(dispatcher._Kernel, "bind", lambda _: None)
    _replace(dispatcher.CUDADispatcher, "enable_caching", lambda _: None)  # it saves a cubin
    _replace(
        dispatcher.ForAll,
        "_compute_thread_per_block",
        lambda launch, _: launch.thread_per_block or FORALL_THREADS,
    )


def answer_for_host_memory(multiprocessors: int) -> None:
    """Where numba-cuda goes to the driver, or to an array's device pointer, by itself."""

    def repeated(array: Any, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
        return np.lib.stride_tricks.as_strided(array, shape, strides, subok=True)

    def with_axes(_: Any, array: Any, shape: tuple[int, ...]) -> Any:
        return repeated(array, shape, (0,) * (len(shape) - array.ndim) + array.strides)

    ufunc = vectorizers.CUDAGeneralizedUFunc
    _replace(ufunc, "_broadcast_add_axis", with_axes)
    _replace(ufunc, "_broadcast_scalar_input", lambda _, array, n: repeated(array, (n,), (0,)))
    _replace(dispatcher._Kernel, "max_cooperative_grid_blocks", lambda *_, **__: multiprocessors)


def keep_modules_unimported() -> None:
    look_up_without_importing(funcdesc)


def _replace(owner: Any, name: str, value: object) -> None:
    getattr(owner, name)  # fails loudly once numba-cuda renames it
    setattr(owner, name, value)


def hook_launches(hook: LaunchHook) -> None:
    launch = dispatcher.CUDADispatcher.call

    def hooked(self: Any, args: Sequence[Any], configuration: Any) -> Any:
        shape = tuple(configuration.griddim), tuple(configuration.blockdim)
        bare = tuple(arg.value if isinstance(arg, ArgHint) else arg for arg in args)  # `cuda.In`
        shared_bytes = int(configuration.sharedmem)
        return hook(self, bare, shape, shared_bytes, lambda: launch(self, args, configuration))

    dispatcher.CUDADispatcher.call = hooked


def read_device_memory(address: int, length: int) -> memoryview:
    cuda.synchronize()
    interface = {"shape": (length,), "typestr": "|u1", "data": (address, False), "version": 3}
    return memoryview(cuda.from_cuda_array_interface(interface).copy_to_host())


def dlpack_layout(value: Any) -> tuple[int, tuple[int, ...], tuple[int, ...] | None, Any]:
    """The address, shape, strides in elements (None if C-contiguous) and dtype of an export."""
    view = devicearray.StridedMemoryView.from_dlpack(value, stream_ptr=-1)  # -1: do not wait
    return view.ptr, tuple(view.shape), view.strides, view.dtype


def declared_signatures(kernel: Any) -> list[Any]:
    return [] if kernel._can_compile else [made.signature for made in kernel.overloads.values()]


def declared_scalars(kernel: Any) -> list[set[str | None]]:
    """For each parameter of a kernel with signatures, its dtypes there; None for a non-number."""
    return [
        {str(kind) if isinstance(kind, (types.Number, types.Boolean)) else None for kind in kinds}
        for kinds in zip(
            *(signature.args for signature in declared_signatures(kernel)), strict=False
        )
    ]


def describe_kernel(kernel: Any) -> Recipe:
    return Recipe("cuda", dict(kernel.targetoptions), declared_signatures(kernel))


def build_kernel(recipe: Recipe, function: FunctionType, link: Callable[[Any], None]) -> Any:
    kernel = dispatcher.CUDADispatcher(function, targetoptions=dict(recipe.options))
    link(kernel)
    for signature in recipe.signatures:
        if recipe.options.get("device"):
            kernel.compile_device(signature.args, signature.return_type)
        else:
            kernel.compile(signature.args)
    if recipe.signatures:
        kernel.disable_compile()
    return kernel


def argument_types(kernel: Any, args: Sequence[Any]) -> tuple[Any, ...]:
    """The types that a launch compiles for: an explicit signature overrides the arguments'."""
    given = tuple(typeof(arg) for arg in args)
    declared = declared_signatures(kernel)
    if not declared:
        return given
    chosen = kernel.typingctx.resolve_overload(kernel, declared, given, {})
    if chosen is None and len(declared) > 1:
        raise TypeError(f"no signature of {kernel.__name__} matches {given}")
    return tuple((chosen or declared[0]).args)


@dataclass(frozen=True)
class Lowered:
    modules: list[str]  # LLVM IR
    entry: str
    device_arrays: list[Any]  # those whose addresses are compiled in


def lower(kernel: Any, argtypes: tuple[Any, ...], arch: int, *, lines: bool = False) -> Lowered:
    options = {"fastmath": kernel.targetoptions.get("fastmath", False), "cc": divmod(arch, 10)}
    result = compiler.compile_cuda(kernel.py_func, types.void, argtypes, lineinfo=lines, **options)
    modules = map(nvvm.llvm_replace, result.library.llvm_strs)  # defines Numba's own atomics
    arrays = list(result.library.referenced_objects.values())
    return Lowered(list(modules), result.fndesc.llvm_func_name, arrays)


def compile_ptx(kernel: Any, argtypes: tuple[Any, ...], arch: int) -> tuple[str, int | None]:
    """The kernel's PTX under its own options, and its limit on registers."""
    ptx, _ = cuda.compile_ptx(kernel.py_func, argtypes, **_options(kernel, arch))
    return ptx, kernel.targetoptions.get("max_registers")


def compile_traced(kernel: Any, argtypes: tuple[Any, ...], arch: int) -> Traced | None:
    """None for a debug build, which is not unrolled, and where the builds fail."""
    options = _options(kernel, arch)
    if options.get("debug"):
        return None
    with compiler.global_compiler_lock, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the plain build has given them; this adds only noise
        library, _ = compiler._compile_pyfunc_with_fixup(
            kernel.py_func, argtypes, lineinfo=True, device=False, abi="numba", **options
        )
        modules = [_without_unrolling(module) for module in library.llvm_strs]
        try:
            rolled = nvvm.compile_ir(
                modules, **{**library._nvvm_options, "arch": f"compute_{arch}"}
            )
        except Exception:  # NVVM rejects a few kernels in this form only
            return None
        return Traced(library.get_asm_str(options["cc"]), rolled.decode())


def _options(kernel: Any, arch: int) -> dict[str, Any]:
    given = kernel.targetoptions
    options = {k: given[k] for k in ("fastmath", "debug", "opt", "launch_bounds") if k in given}
    return {**options, "cc": divmod(arch, 10)}


def _without_unrolling(module: str) -> str:
    """Mark every branch: LLVM reads the mark on those that close a loop."""
    mark = 1 + max(map(int, re.findall(r"^!(\d+) =", module, re.MULTILINE)), default=0)
    return (
        re.sub(r"^\s+br .*", rf"\g<0>, !llvm.loop !{mark}", module, flags=re.MULTILINE)
        + f"\n!{mark} = distinct !{{!{mark}, !{mark + 1}}}"
        + f'\n!{mark + 1} = !{{!"llvm.loop.unroll.disable"}}\n'
    )
