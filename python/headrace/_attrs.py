"""Tags attribute values with their kinds, which Python's own types do not all tell apart."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._arrays import dtype_name
from ._errors import InvalidArgumentError

_SHAPES = {"shape", "element_shape", "element_shape_except0"}
_SHAPE_LISTS = {"shapes", "output_shapes", "_output_shapes", "dense_shapes"}

#: The names of the ops that are defined in Python.
python_ops: set[str] = set()


class Tagged(NamedTuple):
    """A value whose kind is not to be guessed."""

    kind: str
    value: Any


def _int64(name: str, value: Any) -> int:
    if not isinstance(value, int | np.integer) or not -(2**63) <= value < 2**63:
        raise InvalidArgumentError(f"attribute '{name}' has {value!r:.40} where an int64 is needed")
    return int(value)


def _shape(name: str, dims: Any) -> tuple[str, Any]:
    if dims is None:
        return "shape", None
    if not isinstance(dims, Iterable):
        raise InvalidArgumentError(f"attribute '{name}' has {dims!r:.40} where a shape is needed")
    return "shape", [None if dim is None else _int64(name, dim) for dim in dims]


def tag_for(op: str, name: str, value: Any) -> tuple[str, Any]:
    """The schema overrules a name that only sounds like a dtype's, as `executor_type` does."""
    if op in python_ops and not name.startswith(("T", "_")):
        return tag_own(name, value)
    if isinstance(value, str) and _native.defaults_to_text(op, name):
        value = value.encode(errors="surrogateescape")
    return tag(name, value)


def tag_own(name: str, value: Any) -> tuple[str, Any]:
    """For an op defined in Python, whose attributes' names say nothing of their kinds."""
    if isinstance(value, list | tuple):
        return "list", [tag_own(name, item) for item in value]
    if value is None:
        raise InvalidArgumentError(f"attribute '{name}' cannot be None")
    # A plain float attribute is a float32, which would round it.
    if isinstance(value, float | np.ndarray):
        return "tensor", np.asarray(value)
    return tag("", value)


def tag(name: str, value: Any) -> tuple[str, Any]:
    """TensorFlow's names say which attributes are dtypes, shapes and tensors."""
    if isinstance(value, Tagged):
        return value
    if name in _SHAPES:
        return _shape(name, value)
    if name in _SHAPE_LISTS:
        return "list", [_shape(name, shape) for shape in value]
    if name in ("value", "_initial_value"):
        return "tensor", value
    if isinstance(value, list | tuple | np.ndarray):
        return "list", [tag(name, item) for item in value]
    if isinstance(value, bool | np.bool_):
        return "bool", bool(value)
    if isinstance(value, int | np.integer):
        return "int", _int64(name, value)
    if isinstance(value, float | np.floating):
        return "float", float(value)
    if isinstance(value, bytes):
        return "bytes", value
    if value is None:
        raise InvalidArgumentError(f"attribute '{name}' cannot be None")
    names_a_dtype = name.startswith("T") or name.endswith(("T", "type", "types"))
    if isinstance(value, str) and not names_a_dtype:
        return "bytes", value.encode(errors="surrogateescape")
    return "dtype", dtype_name(value)
