"""Loading the kernel's machine code from the user's cache, after compiling it on first use.

Only compiling needs Numba, whose import would take longer than a small search.
"""

import ctypes
import hashlib
import logging
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock

import llvmlite
import llvmlite.binding as llvm
from platformdirs import user_cache_path

ENTRY = "scipm_asp_descend"
_LOCK = Lock()


def _processor() -> tuple[str, str]:
    """The CPU's name and features: this machine's, or those of the model in SCIPM_ASP_CPU."""
    if name := os.environ.get("SCIPM_ASP_CPU"):
        return name, ""
    try:
        return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list the features on every platform
        return llvm.get_host_cpu_name(), ""


def target_machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target, (cpu, features) = llvm.Target.from_triple(llvm.get_process_triple()), _processor()
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(cpu, features, reloc=relocation, codemodel="jitdefault", jit=True)


def _cache_file() -> Path:
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    key = repr((sources, llvmlite.__version__, llvm.get_process_triple(), _processor()))
    folder = os.environ.get("SCIPM_ASP_CACHE") or user_cache_path("scipm-asp")
    return Path(folder) / f"kernel-{hashlib.sha256(key.encode()).hexdigest()[:24]}.bin"


def _compile() -> bytes:
    logging.getLogger("scipm_asp").info("Compiling the fitting kernel. This happens once on each machine.")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"NUMBA_OPT": "0", "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    done = subprocess.run([sys.executable, "-P", "-m", f"{__package__}.build"], env=environment, capture_output=True)
    if done.returncode:
        raise RuntimeError(f"the kernel did not compile:\n{done.stderr.decode(errors='replace')}")
    return done.stdout


def _machine_code() -> bytes:
    """A cached file opens with its checksum, so one that is cut short or still being written is never run."""
    path = _cache_file()
    with suppress(OSError):
        cached = path.read_bytes()
        if cached[:32] == hashlib.sha256(cached[32:]).digest():
            return cached[32:]
    code = _compile()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(code).digest() + code)
    except OSError as error:
        advice = "Cannot keep the kernel in %s (%s). Set SCIPM_ASP_CACHE to a folder that you can write to."
        logging.getLogger("scipm_asp").warning(advice, path.parent, error.strerror)
    return code


class _Kernel:
    def __init__(self) -> None:
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(_machine_code()))
        self._engine.finalize_object()
        # Numba's functions take the places for a result and an exception first. The kernel has neither.
        signature = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
        self._function = signature(self._engine.get_function_address(ENTRY))
        self._unused = ctypes.create_string_buffer(16)

    def __call__(self, address: int) -> None:
        self._function(self._unused, self._unused, address)


_kernel = cache(_Kernel)


def load_kernel() -> Callable[[int], None]:
    """The function that works on the job record at an address."""
    with _LOCK:
        return _kernel()
