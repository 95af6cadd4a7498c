"""Loads the native module, if the processor can run it, so that it keeps to its own libraries.

TensorFlow makes its own, incompatible protobuf visible to the whole process. Imported after that
in the usual way, our calls to protobuf would go there and crash. Memory is the exception: see
native/allocator.cc.
"""

import ctypes
import importlib
import os
import sys

_check = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libheadrace_processor_check.so"))
_check.headrace_instruction_set_complaint.restype = ctypes.c_char_p
if _complaint := _check.headrace_instruction_set_complaint():
    raise ImportError(_complaint.decode())

# `_native` would import NumPy while the flags are set, and so bind NumPy's libraries deeply too.
importlib.import_module("numpy")

_flags = sys.getdlopenflags()
sys.setdlopenflags(os.RTLD_NOW | os.RTLD_LOCAL | os.RTLD_DEEPBIND)
try:
    importlib.import_module("._native", __package__)
finally:
    sys.setdlopenflags(_flags)
