"""Compiled code for people to read: functions only, with symbols that stay put in a diff."""

import re

from .llvm_text import NAME, demangled

# Those that Python and C call through, and the runtime that every module has a copy of.
_WRAPPERS = ("_ZN7cpython", "cfunc.", "NRT_", "nrt_", "__excinfo_unwrap")
_LLVM_FUNCTION = re.compile(rf"^define [^@\n]*@({NAME})(?s:.*?)^\}}\n", re.M)
_ASM_FUNCTION = re.compile(rf"^\s+\.type\s+({NAME}),[@%]function\n((?s:.*?))^\s+\.size", re.M)
_SYMBOL = re.compile(r"_ZN\d\w+?B\d+v\d+\w*")


def llvm_listing(module: str) -> str:
    functions = (found[0] for found in _LLVM_FUNCTION.finditer(module) if _is_shown(found[1]))
    return with_plain_names(re.sub(r",? !dbg !\d+", "", "\n".join(functions)))


def assembly_listing(text: str) -> str:
    """Whole where functions cannot be told apart, which is anywhere but in ELF."""
    functions = [body for name, body in _ASM_FUNCTION.findall(text) if _is_shown(name)]
    return with_plain_names(re.sub(r"^\s+\.cfi_.*\n", "", "\n".join(functions) or text, flags=re.M))


def ptx_listing(text: str) -> str:
    text = re.sub(r"^\s*\.section\s+\.debug_str(?s:.*?)^\s*}\n?", "", text, flags=re.M)
    return with_plain_names(
        re.sub(r"^(//.*|[ \t]*\.(loc|file)\s.*|.*NumbaEnv.*)\n?", "", text, flags=re.M)
    )


def _is_shown(name: str) -> bool:
    return not name.strip('"').startswith(_WRAPPERS)


def with_plain_names(code: str) -> str:
    """A symbol holds a serial number, flags and types; with them, every use would differ."""

    def name(symbol: re.Match[str]) -> str:
        parameter = re.search(r"_param_\d+$", symbol[0])
        plain = re.sub(r"_0x[0-9a-f]+$", "", demangled(symbol[0]))
        return plain + (parameter[0] if parameter else "")

    return re.sub(r"\n{3,}", "\n\n", _SYMBOL.sub(name, code)).strip("\n") + "\n"
