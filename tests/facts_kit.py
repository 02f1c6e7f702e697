"""What kfix infers for a module's last kernel."""

from kfix.discover.kernels import Kernels
from kfix.discover.modules import Module
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.program import Program
from kfix.source.text import SourceText


def facts_of(source):
    module = Module(SourceText(source.encode(), "case.py"), None)
    program = Program(module, Kernels(module, {}))
    kernel = program.kernels.found[-1]
    return KernelFacts(program, kernel, kernel.node)
