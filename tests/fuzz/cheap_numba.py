"""Makes Numba compile several times faster, by changing only what LLVM does with its IR."""

from typing import Any

from llvmlite.binding import Target
from numba.core.codegen import CPUCodeLibrary


def skip_optimising_and_linking() -> None:
    """Numba's typing and lowering, which decide what a kernel means, stay as they are.

    Library code is not copied into each kernel. The one execution engine of the process has it
    already, and resolves the calls.
    """

    def only_set_layout(library: Any, module: Any) -> None:
        module.data_layout = library._codegen._data_layout

    replacements = {
        "_optimize_functions": only_set_layout,
        "_optimize_final_module": lambda library: None,
        "add_linking_library": lambda library, other: other._ensure_finalized(),
        "_verify_declare_only_symbols": lambda library: None,
        "_finalize_dynamic_globals": lambda library: None,  # only caching asks
    }
    for name, replacement in replacements.items():
        getattr(CPUCodeLibrary, name)  # fails loudly once Numba renames it
        setattr(CPUCodeLibrary, name, replacement)

    create = Target.create_target_machine  # the CUDA host runner asks for an optimising one
    Target.create_target_machine = lambda target, **options: create(target, **options | {"opt": 0})
