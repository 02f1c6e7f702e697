"""Compiles a module's kernel for one list of types, and calls it."""

import builtins
import os
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numba
from numba.core.sigutils import normalize_signature

from calls import Call
from case import ENTRY, INNER, TWIN, Case, signature
from kfix.facts.functions.generated import OVERLAP
from kfix.measure.child.replay.shape_checks import ShapeCheckingCompiler, raising_lost_index_errors
from outcomes import Outcome

Runner = Callable[[Call], Outcome]
Launcher = Callable[[Call, list[Any], list[Any]], int]  # with arguments and buffers; counts prints
CUDA_ARCH = 90
FILENAME = "<case>"
IS_ON_GPU = "KFIX_TEST_ON_GPU" in os.environ  # `make gpu-check` sets it


def load(source: str, **stand_ins: Any) -> Any:
    """The kernel, with these in place of what the module imports from Numba."""
    usual = {"njit": numba.njit, "prange": numba.prange, "cuda": None}
    provided = SimpleNamespace(**{**usual, **stand_ins})

    def importing(name: str, *arguments: Any) -> Any:
        module = builtins.__import__(name, *arguments)
        if name != "numba" or not arguments[2]:
            return module
        return SimpleNamespace(**{**vars(module), **vars(provided)})

    namespace = {"__name__": "case", "__builtins__": {**vars(builtins), "__import__": importing}}
    exec(compile(source, FILENAME, "exec"), namespace)
    return namespace[ENTRY]


def cpu_runner(case: Case, source: str, *, is_checked: bool = False) -> Runner:
    """A checked build is serial, and raises IndexError where `a += b` has shapes that misfit."""
    forced: dict[str, Any] = {"no_cfunc_wrapper": case.trap != "first-class-kernel"}
    called = [case.compiled_name, *[INNER, TWIN] * (not forced["no_cfunc_wrapper"])]
    if is_checked:
        forced["parallel"] = False
    if is_checked and case.has_array_code:
        forced["pipeline_class"] = ShapeCheckingCompiler

    def njit(first: Any = None, **options: Any) -> Any:
        if not callable(first):
            return partial(decorate, signatures=first, **options)
        is_shared = first.__name__ == OVERLAP.name
        return _overlap_test(first) if is_shared else decorate(first, **options)

    def decorate(function: Any, signatures: Any = None, **options: Any) -> Any:
        options |= {**forced, "no_cpython_wrapper": function.__name__ not in called}
        return numba.njit(signatures, **options)(function)

    kernel = load(source, njit=njit)
    if not kernel.signatures:
        # A dispatcher would compile again for each array that happens to be contiguous.
        kernel = kernel.compile(normalize_signature(signature(case.parameters))[0])

    def run(call: Call) -> Outcome:
        arguments, buffers = call.make()
        try:
            with raising_lost_index_errors():
                result = kernel(*arguments)
        except Exception as error:
            return Outcome((), buffers, type(error).__name__, str(error))
        returned = result if isinstance(result, tuple) else (result,)
        return Outcome(() if result is None else returned, buffers)

    return run


_OVERLAP_TESTS: dict[bytes, Any] = {}


def _overlap_test(function: Any) -> Any:
    """Many modules have it, so it is compiled once for each pair of dtypes and ranks."""
    if (code := function.__code__.co_code) not in _OVERLAP_TESTS:
        function.__code__ = function.__code__.replace(co_filename="<shared>")  # of no one module
        shared = numba.njit(function, no_cpython_wrapper=True, no_cfunc_wrapper=True)
        template = shared.get_call_template
        shared.get_call_template = lambda types, keywords: template(
            tuple(kind.copy(layout="A") for kind in types), keywords
        )
        _OVERLAP_TESTS[code] = shared
    return _OVERLAP_TESTS[code]


def cuda_runner(case: Case, source: str) -> Runner:
    import numba.cuda.random  # noqa: F401  (`cuda.random` exists only once it is imported)
    from numba import cuda
    from numba.cuda.core.sigutils import normalize_signature

    from kfix.measure.child.cuda import internals

    if not IS_ON_GPU:
        internals.compile_without_driver(CUDA_ARCH)
    declared: list[str] = []

    real_jit = cuda.jit

    def jit(first: Any = None, **options: Any) -> Any:
        """With a signature, `cuda.jit` would compile for a GPU at once."""
        if callable(first):
            return real_jit(first)
        declared.extend([first] if isinstance(first, str) else first or [])
        return real_jit(**options)

    with patch.object(cuda, "jit", jit):
        kernel = load(source, cuda=cuda, njit=_overlap_test)
    texts = declared or [signature(case.parameters)]
    signatures = [tuple(normalize_signature(text)[0]) for text in texts]
    # Told that no signed integer overflows, LLVM may take a hash as positive in one version only.
    with patch("numba.cuda.cpython.numbers._int_arith_flags", lambda _: []):
        launchers = [(_on_gpu if IS_ON_GPU else _on_host)(kernel, types) for types in signatures]

    def run(call: Call) -> Outcome:
        arguments, buffers = call.make()
        pairs = zip(launchers, signatures, strict=True)
        launch = next(launcher for launcher, types in pairs if _fit(types, arguments))
        prints = launch(call, arguments, buffers)
        return Outcome((), buffers, f"{prints} prints" if prints else "")

    return run


def _on_host(kernel: Any, types: tuple[Any, ...]) -> Launcher:
    from kfix.measure.child.cuda.host_kernel import HostKernel

    host = HostKernel(kernel, types, CUDA_ARCH)

    def launch(call: Call, arguments: list[Any], _: list[Any]) -> int:
        blocks, threads = call.launch
        return host.launch(((blocks, 1, 1), (threads, 1, 1)), arguments).prints

    return launch


def _on_gpu(kernel: Any, types: tuple[Any, ...]) -> Launcher:
    """One thread, since several may race. It shows what NVIDIA's compiler makes of each side."""
    from numba import cuda

    from kfix.measure.child.cuda.gpu import Gpu
    from kfix.measure.child.cuda.gpu_runner import is_printing
    from kfix.measure.child.cuda.resident import ResidentArguments

    gpu, compiled = (
        Gpu(),
        cuda.jit(types, fastmath=kernel.targetoptions["fastmath"])(kernel.py_func),
    )

    def launch(_: Call, arguments: list[Any], buffers: list[Any]) -> int:
        resident = ResidentArguments(gpu, tuple(arguments), [b.view("u1") for b in buffers])
        resident.upload()

        def run() -> None:
            compiled[1, 1](*resident.args)
            resident.download()

        return int(is_printing(run))

    return launch


def _fit(types: tuple[Any, ...], arguments: list[Any]) -> bool:
    pairs = zip(types, arguments, strict=True)
    return all(getattr(kind, "layout", "") != "C" or a.flags.c_contiguous for kind, a in pairs)
