"""Every use of numba-cuda's private API."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType, SimpleNamespace
from typing import Any

from numba import cuda
from numba.cuda import codegen, compiler, dispatcher, types
from numba.cuda.typing.typeof import typeof

from ..program import Recipe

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


def _replace(owner: Any, name: str, value: object) -> None:
    getattr(owner, name)  # fails loudly once numba-cuda renames it
    setattr(owner, name, value)


def hook_launches(hook: LaunchHook) -> None:
    launch = dispatcher.CUDADispatcher.call

    def hooked(self: Any, args: Sequence[Any], configuration: Any) -> Any:
        shape = tuple(configuration.griddim), tuple(configuration.blockdim)
        shared_bytes = int(configuration.sharedmem)
        return hook(
            self, tuple(args), shape, shared_bytes, lambda: launch(self, args, configuration)
        )

    dispatcher.CUDADispatcher.call = hooked


def read_device_memory(address: int, length: int) -> memoryview:
    cuda.synchronize()
    interface = {"shape": (length,), "typestr": "|u1", "data": (address, False), "version": 3}
    return memoryview(cuda.from_cuda_array_interface(interface).copy_to_host())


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


def lower(kernel: Any, argtypes: tuple[Any, ...], arch: int) -> Lowered:
    options = {"fastmath": kernel.targetoptions.get("fastmath", False), "cc": divmod(arch, 10)}
    result = compiler.compile_cuda(kernel.py_func, types.void, argtypes, **options)
    return Lowered(list(result.library.llvm_strs), result.fndesc.llvm_func_name)


def compile_ptx(kernel: Any, argtypes: tuple[Any, ...], arch: int) -> tuple[str, int | None]:
    """The kernel's PTX under its own options, and its limit on registers."""
    given = kernel.targetoptions
    options = {k: given[k] for k in ("fastmath", "debug", "opt", "launch_bounds") if k in given}
    ptx, _ = cuda.compile_ptx(kernel.py_func, argtypes, cc=divmod(arch, 10), **options)
    return ptx, given.get("max_registers")
