"""Turns what people pass for a tensor into an array that the native code can borrow."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import InvalidArgumentError

_NUMBERS = frozenset(
    ["bool", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"]
    + [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
)
# NumPy holds these as plain integers.
_QUANTIZED = frozenset(["qint8", "quint8", "qint16", "quint16", "qint32"])
# A value converts to a kind of the same or a higher rank. "V" is bfloat16.
_KIND_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2, "V": 2, "c": 3}


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes

        bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return bfloat16
    if name in _QUANTIZED:
        return np.dtype(name.removeprefix("q"))
    if name != "string" and name not in _NUMBERS:
        raise InvalidArgumentError(f"NumPy has no dtype for {name}")
    return np.dtype(object if name == "string" else name)


def dtype_name(dtype: Any) -> str:
    """Takes our name for a dtype, a NumPy or Python type, or a TensorFlow dtype."""
    name = dtype if isinstance(dtype, str) else getattr(dtype, "name", None)
    if name in _NUMBERS or name in _QUANTIZED or name in ("string", "resource", "variant"):
        return str(name)
    if dtype is None:  # NumPy would take it for float64
        raise InvalidArgumentError("None is not a dtype")
    try:
        resolved = np.dtype(dtype)
    except TypeError as error:
        raise InvalidArgumentError(f"{dtype!r} is not a dtype") from error
    if resolved.kind in "OSUT":
        return "string"
    if resolved.name not in _NUMBERS:
        raise InvalidArgumentError(f"dtype {resolved} is not supported")
    return str(resolved.name)


def as_array(value: Any, dtype: str | None, label: str) -> NDArray[Any]:
    """A row-major array of `dtype`; strings become `bytes` objects.

    Floats may be rounded, but nothing else is lost: a float never becomes an integer, and an
    integer must fit. With no dtype, Python numbers become int32 or float32, as in TensorFlow.
    """
    try:
        array = _read(value)
        if dtype in _QUANTIZED and array.dtype.names == (dtype,):  # as TensorFlow labels them
            array = array[str(dtype)]
        target = numpy_dtype(dtype or _default_dtype(value, array))
        if target.kind == "O":
            return _as_strings(array if isinstance(value, np.ndarray) else np.array(value, object))
        _check_converts(array, target)
    except (TypeError, ValueError, OverflowError, BufferError, RuntimeError) as error:
        raise InvalidArgumentError(f"{label}: {error}") from error
    return np.require(array, target, ["C", "A", "E"])


def _read(value: Any) -> NDArray[Any]:
    if not hasattr(value, "__dlpack__"):
        return np.asarray(value)
    try:
        return np.asarray(value) if hasattr(value, "__array__") else np.from_dlpack(value)
    except (TypeError, BufferError, RuntimeError):
        if (copy := _native.copy_bfloat16(value)) is None:
            raise
        return np.asarray(copy)


def _default_dtype(value: Any, array: NDArray[Any]) -> str:
    is_plain_python = not hasattr(value, "dtype") and not hasattr(value, "__dlpack__")
    if is_plain_python and array.dtype == np.float64:
        return "float32"
    if is_plain_python and array.dtype == np.int64 and _fits(array, np.dtype(np.int32)):
        return "int32"
    return dtype_name(array.dtype)


def _fits(integers: NDArray[Any], target: np.dtype[Any]) -> bool:
    if integers.size == 0 or np.can_cast(integers.dtype, target):
        return True
    limits = np.iinfo(target)
    return limits.min <= int(integers.min()) and int(integers.max()) <= limits.max


def _check_converts(array: NDArray[Any], target: np.dtype[Any]) -> None:
    source = dtype_name(array.dtype)
    if array.size > 0 and _KIND_RANKS.get(array.dtype.kind, 4) > _KIND_RANKS[target.kind]:
        kind = array.dtype if array.dtype.kind == "O" else source
        raise TypeError(f"it is {kind}, but {target} is needed")
    if target.kind in "iu" and not _fits(array, target):
        raise OverflowError(f"it has a value that does not fit in {target}")


def _as_strings(array: NDArray[Any]) -> NDArray[Any]:
    strings = np.empty(array.size, object)
    for index, item in enumerate(array.flat):
        if not isinstance(item, str | bytes):
            raise TypeError(f"it holds {type(item).__name__}, but strings are needed")
        strings[index] = item.encode() if isinstance(item, str) else bytes(item)
    return strings.reshape(array.shape)
