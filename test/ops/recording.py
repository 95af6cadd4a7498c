"""What the files in cases/ state their cases with. Values are stored as in .hr files."""

import inspect
import json

import numpy as np
import tensorflow as tf

rng = np.random.default_rng(0)
cases = []

BFLOAT16 = tf.bfloat16.as_numpy_dtype
FLOATS = [np.float32, np.float64, np.float16, BFLOAT16]
COMPLEXES = [np.complex64, np.complex128]
INTS = [np.int32, np.int64]
SMALL_INTS = [np.int8, np.int16, np.uint8, np.uint16]
UNSIGNED = [np.uint32, np.uint64]
SPECIALS = [0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -1.0, 7.0, np.inf, -np.inf, np.nan]


def element_text(value):
    if isinstance(value, bytes):
        return '"' + "".join(f"\\x{byte:02x}" for byte in value) + '"'
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, np.complexfloating):
        return f"({value.real!s},{value.imag!s})"
    return str(np.float32(value) if isinstance(value, np.float16 | BFLOAT16) else value)


def tensor_text(tensor):
    shape = ",".join(map(str, tensor.shape))
    dtype = tensor.dtype.name[1:] if tensor.dtype.is_quantized else tensor.dtype.as_numpy_dtype
    values = np.asarray(tensor.numpy(), dtype=dtype).flat
    return f"{tensor.dtype.name}<{shape}>[{','.join(map(element_text, values))}]"


def attr_text(value):
    if isinstance(value, tf.TensorShape):
        return "<" + ",".join("?" if dim is None else str(dim) for dim in value) + ">"
    if isinstance(value, list):
        return "[" + ",".join(map(attr_text, value)) + "]"
    return value.name if isinstance(value, tf.DType) else json.dumps(value, separators=(",", ":"))


def case(op, *inputs, ulps=0, fails=False, open_shape=False, implied=None, among=None, **attrs):
    """`ulps` is the error allowed, in units of the last place of 1 or of the result, if larger.

    An `open_shape` depends on the inputs' values. `implied` has attributes that TensorFlow's Python
    works out from the inputs, but that a graph must state. `among` is the module that has
    the op, if tf.raw_ops does not.
    """
    stated = attrs | (implied or {})
    arguments = [
        [tf.constant(item) for item in given] if isinstance(given, tuple) else tf.constant(given)
        for given in inputs
    ]
    function = getattr(among or tf.raw_ops, op)
    names = [name for name in inspect.signature(function).parameters if name not in attrs]
    row = {
        "op": op,
        "attrs": " ".join(f"{name}={attr_text(value)}" for name, value in stated.items()),
        "inputs": [tensor_text(tensor) for tensor in tf.nest.flatten(arguments)],
    }
    try:
        outputs = function(**dict(zip(names, arguments, strict=False)), **attrs)
    # TruncateDiv and TruncateMod report a division by zero as an internal error.
    except (
        tf.errors.InvalidArgumentError,
        tf.errors.InternalError,
        tf.errors.OutOfRangeError,
        ValueError,
    ):
        if not fails:
            raise
        row["fails"] = True
    else:
        assert not fails, row
        row |= {"outputs": [tensor_text(t) for t in tf.nest.flatten(outputs)], "ulps": ulps}
        if open_shape:
            row["open_shape"] = True
    cases.append(row)


def random(shape, dtype=np.float32, low=-4, high=4):
    """Multiples of 1/8, so that they are short to write and that small sums are exact."""
    if dtype in COMPLEXES:
        return (random(shape) + 1j * random(shape)).astype(dtype)
    if dtype is np.bool_:
        return rng.integers(0, 2, shape).astype(dtype)
    if np.issubdtype(dtype, np.integer):
        info = np.iinfo(dtype)
        return rng.integers(max(info.min, low * 25), high * 25, shape).astype(dtype)
    return (rng.integers(low * 8, high * 8, shape) / 8).astype(dtype)


def with_specials(dtype):
    if dtype not in FLOATS:
        return random(9, dtype)
    return np.concatenate([np.array(SPECIALS).astype(dtype), random(10, dtype)])


def nonzero(array):
    return np.where(array == 0, np.ones_like(array), array)
