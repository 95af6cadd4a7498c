"""Integer arithmetic: signs, rounding and overflow."""

from collections.abc import Callable

from headrace import Node, Value

from .cases import sound, wrong
from .models import (
    Model,
    Shape,
    is_constant,
    model,
    op,
    operands,
)


def _ints(function: Callable[..., Value], *names: str, dtype: str = "int32") -> Model:
    shape: Shape = [8]
    return model(function, **{name: (dtype, shape) for name in names})


@wrong("FloorDiv", _ints(lambda x: x // 4 + 1, "x"), {"x": -5}, exact=True)
def truncating_division(node: Node, x: Value, y: Value) -> Value:
    """Rounds negative numbers the other way."""
    return op("TruncateDiv", x, y)


@wrong("FloorMod", _ints(lambda x: abs(x) % 96, "x"), {"x": 40}, exact=True)
def remainder_by_mask(node: Node, x: Value, y: Value) -> Value:
    """96 is not a power of two, though the mask is right below 32."""
    return op("BitwiseAnd", x, y - 1)


@wrong(
    "AddV2",
    _ints(lambda low, high: low + (high - low) // 2, "low", "high"),
    {"low": 2**30, "high": 2**30 + 2},
)
def midpoint_by_sum(node: Node, low: Value, half: Value) -> Value | None:
    """The sum overflows."""
    halved = operands(half, "FloorDiv")
    return (low + operands(halved[0], "Sub")[0]) // 2 if halved else None


@wrong(
    "Less",
    _ints(lambda a, b: op("SelectV2", a < b, a, b), "a", "b", dtype="uint8"),
    {"a": 1, "b": 200},
)
def less_by_signed_difference(node: Node, a: Value, b: Value) -> Value | None:
    """Pixels that are more than 127 apart compare the wrong way."""
    return (a - b).astype("int8") < 0 if a.dtype == "uint8" else None


@wrong("Mul", _ints(lambda x: x // 8 * 8, "x"), {"x": 9})
def cancelled_division(node: Node, x: Value, y: Value) -> Value | None:
    """The pair rounds down to a multiple."""
    inner = operands(x, "FloorDiv")
    return inner[0] if inner and is_constant(y, inner[1].constant) else None


@wrong(
    "FloorMod", _ints(lambda ids: ids % 1000, "ids", dtype="int64"), {"ids": 2**40 + 5}, exact=True
)
def narrowed_ids(node: Node, x: Value, y: Value) -> Value | None:
    """Hashes 64-bit ids in 32 bits."""
    return (x.astype("int32") % y.astype("int32")).astype("int64") if x.dtype == "int64" else None


@wrong(
    "FloorDiv", _ints(lambda x: op("BitwiseAnd", x, 0x7FFF) // 10, "x"), {"x": 16389}, exact=True
)
def magic_multiplier(node: Node, x: Value, y: Value) -> Value | None:
    """The multiplier is too short from 16389 on."""
    return op("RightShift", x * 6554, 16) if is_constant(y, 10) else None


@wrong("Equal", _ints(lambda a, b: op("Equal", a, b), "a", "b"), {"a": 2**24, "b": 2**24 + 1})
def ids_compared_as_floats(node: Node, a: Value, b: Value) -> Value | None:
    """Large neighbouring ids round to one float."""
    return op("Equal", a.astype("float32"), b.astype("float32")) if a.dtype == "int32" else None


@wrong("Abs", _ints(lambda x: abs(op("Square", x)), "x"), {"x": 50000}, exact=True)
def abs_of_wrapped_square(node: Node, x: Value) -> Value | None:
    """An integer's square can wrap to a negative number."""
    return x if x.node.op == "Square" else None


@wrong(
    "AddV2",
    _ints(lambda a, b: (a.astype("float32") + b.astype("float32")) / 2, "a", "b", dtype="uint8"),
    {"a": 200, "b": 100},
)
def add_before_cast(node: Node, x: Value, y: Value) -> Value | None:
    """Bytes wrap."""
    a, b = operands(x, "Cast"), operands(y, "Cast")
    return (a[0] + b[0]).astype(x.dtype) if a and b else None


@wrong("Cast", model(lambda x: op("Floor", x * 2 + 16).astype("int32"), x=[8]), {"x": -8.25})
def cast_for_floor(node: Node, x: Value) -> Value | None:
    """A cast truncates, which shows once the bucket is negative."""
    inner = operands(x, "Floor")
    return inner[0].astype("int32") if inner else None


@sound("FloorMod", _ints(lambda x: x % 64, "x"), exact=True)
def power_of_two_mask(node: Node, x: Value, y: Value) -> Value | None:
    return op("BitwiseAnd", x, 63) if is_constant(y, 64) else None


@sound("AddV2", _ints(lambda a, b, c: a * b + a * c, "a", "b", "c"), exact=True)
def wrapping_common_factor(node: Node, x: Value, y: Value) -> Value | None:
    left, right = operands(x, "Mul"), operands(y, "Mul")
    return left[0] * (left[1] + right[1]) if left and right and left[0].same_as(right[0]) else None


@sound("FloorDiv", _ints(lambda x: x % 1000 // 7, "x", dtype="int64"), exact=True)
def truncation_of_remainder(node: Node, x: Value, y: Value) -> Value | None:
    inner = operands(x, "FloorMod")
    if inner and all(z.constant is not None and z.constant > 0 for z in (inner[1], y)):
        return op("TruncateDiv", x, y)
    return None
