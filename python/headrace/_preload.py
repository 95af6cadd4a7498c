"""Loads the native module so that it keeps to its own libraries.

TensorFlow makes its own, incompatible protobuf visible to the whole process. Imported after that
in the usual way, our calls to protobuf would go there and crash.
"""

import importlib
import os
import sys

_flags = sys.getdlopenflags()
sys.setdlopenflags(os.RTLD_NOW | os.RTLD_LOCAL | os.RTLD_DEEPBIND)
try:
    importlib.import_module("._native", __package__)
finally:
    sys.setdlopenflags(_flags)
