"""Loading the kernel's machine code from the user's cache, after compiling it on first use.

Only compiling needs Numba, whose import would take longer than a small search.
"""

import ctypes
import hashlib
import logging
import os
import re
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

import llvmlite
import llvmlite.binding as llvm
from platformdirs import user_cache_path

from scipm_asp.errors import InputError

ENTRY = "scipm_asp_descend"
_LOCK = Lock()


def _processor() -> tuple[str, str]:
    """The CPU's name and features: this machine's, or those that it shares with the model in SCIPM_ASP_CPU."""
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list the features on every platform
        features = ""
    if (name := os.environ.get("SCIPM_ASP_CPU") or "native") == "native":
        return llvm.get_host_cpu_name(), features
    return name, ",".join(feature for feature in features.split(",") if feature.startswith("-"))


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
    """The build runs in an empty folder, away from the user's Numba settings, and writes to a file there."""
    logging.getLogger("scipm_asp").info("Compiling the fitting kernel. This happens once on each machine.")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"NUMBA_OPT": "0", "PYTHONPATH": os.pathsep.join(map(os.path.abspath, filter(None, sys.path)))}
    with TemporaryDirectory() as folder:
        output = Path(folder, "kernel.o")
        command = [sys.executable, "-m", f"{__package__}.build", str(output)]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
        if os.environ.get("SCIPM_ASP_CPU") and re.search(rb"not a recognized processor|LLVM ERROR", done.stderr):
            mend = "Unset it, or name a model of this machine's kind, such as x86-64 or haswell."
            raise InputError(f"cannot compile for SCIPM_ASP_CPU={os.environ['SCIPM_ASP_CPU']}", mend=mend)
        if done.returncode:
            raise RuntimeError(f"the kernel did not compile:\n{done.stderr.decode(errors='replace')}")
        return output.read_bytes()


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
        code = _machine_code()  # first, since LLVM would abort this process on a processor that it does not know
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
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
