"""Turns the kernel into machine code, in the file that it is given. `loader` runs this in a process of its own.

Numba would optimise each function again inside each of its callers, so it only translates, and LLVM optimises once.
"""

import gc
import sys
from pathlib import Path

import llvmlite.binding as llvm
from numba.core import codegen

from scipm_asp.dynamics.kernel.descent import descend
from scipm_asp.dynamics.kernel.loader import ENTRY, target_machine

_SKIPPED = "_optimize_functions", "_optimize_final_module", "_finalize_specific"


def _translate_only() -> None:
    """Keep Numba from optimising each function and making machine code of it, which takes half of its time."""
    library = codegen.JITCodeLibrary
    for owner, name in *((library, name) for name in _SKIPPED), (codegen.JITCPUCodegen, "set_env"):
        setattr(owner, name, lambda *_: 0)


def build() -> bytes:
    gc.disable()
    _translate_only()
    machine = target_machine()
    machine.emit_object(llvm.parse_assembly("define void @probe() { ret void }"))  # an unknown processor fails here
    descend.compile("void(int64)")
    module = llvm.parse_assembly(descend.inspect_llvm(descend.signatures[0]))
    for function in module.functions:
        if "7descend" in function.name:  # a mangled name gives each part's length first
            function.name = ENTRY
        elif not function.is_declaration:
            function.linkage = "internal"
            if "scipm_asp" in function.name and b"alwaysinline" not in b" ".join(function.attributes):
                function.add_function_attribute("noinline")
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(build())
