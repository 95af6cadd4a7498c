"""Loads the native module that suits the processor, so that it keeps to its own libraries.

TensorFlow makes its own, incompatible protobuf visible to the whole process. Imported after that
in the usual way, our calls to protobuf would go there and crash. Memory is the exception: see
native/allocator.cc.
"""

import ctypes
import importlib
import os
import sys
from pathlib import Path

_PACKAGE = Path(__file__).parent


def _choose_kernels() -> str:
    """Raises ImportError on a processor that can run none."""
    check = ctypes.CDLL(str(_PACKAGE / "libheadrace_processor_check.so"))
    check.headrace_instruction_set_complaint.restype = ctypes.c_char_p
    check.headrace_can_run_avx512_kernels.restype = ctypes.c_bool
    if complaint := check.headrace_instruction_set_complaint():
        raise ImportError(complaint.decode())
    if not (_PACKAGE / "avx512").exists():
        return "native"
    usable = ["avx512", "avx2"] if check.headrace_can_run_avx512_kernels() else ["avx2"]
    chosen = os.environ.get("HEADRACE_KERNELS") or usable[0]
    if chosen not in usable:
        raise ImportError(
            f"HEADRACE_KERNELS is {chosen!r}, but this processor can run only {' or '.join(usable)}"
        )
    return chosen


#: "avx512" or "avx2" in a wheel that has both, and "native" in any other build.
kernels = _choose_kernels()
if kernels == "avx512":
    sys.modules[__name__.rpartition(".")[0]].__path__.insert(0, str(_PACKAGE / "avx512"))

# `_native` would import NumPy while the flags are set, and so bind NumPy's libraries deeply too.
importlib.import_module("numpy")

_flags = sys.getdlopenflags()
sys.setdlopenflags(os.RTLD_NOW | os.RTLD_LOCAL | os.RTLD_DEEPBIND)
try:
    importlib.import_module("._native", __package__)
finally:
    sys.setdlopenflags(_flags)
