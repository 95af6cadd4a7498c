"""Rewrites inside loops, branches and calls."""

import numpy as np

from headrace import Node, Value

from .cases import sound, wrong
from .models import (
    Model,
    from_text,
    op,
    operands,
)


def _loop(step: str, trips: str = "Const() value=int32<>[4]", test: str = "Less") -> Model:
    """`step` makes `next` from the state `h` and the counter `i`."""
    return from_text(f"""
        x = Placeholder() dtype=float32 shape=<2,4>
        trips = {trips}
        zero = Const() value=int32<>[0]
        loop = While(zero, trips, x) body=@body cond=@cond
        out = Identity(loop:2)

        function cond {{
          i = _Arg() T=int32 index=0
          n = _Arg() T=int32 index=1
          h = _Arg() T=float32 index=2
          more = {test}(i, n)
          result = _Retval(more) index=0
        }}

        function body {{
          i = _Arg() T=int32 index=0
          n = _Arg() T=int32 index=1
          h = _Arg() T=float32 index=2
          one = Const() value=int32<>[1]
          after = AddV2(i, one)
          {step}
          result_i = _Retval(after) index=0
          result_n = _Retval(n) index=1
          result_h = _Retval(next) index=2
        }}
    """)


def _function(name: str, body: str) -> str:
    return f"""
        function {name} {{
          a = _Arg() T=float32 index=0
          {body}
          result = _Retval(b) index=0
        }}
    """


def _branch(threshold: float, body: str) -> Model:
    """`body` makes `b` from `a`, and runs only if some input exceeds `threshold`."""
    main = f"""
        x = Placeholder() dtype=float32 shape=<8>
        axes = Const() value=int32<1>[0]
        largest = Max(x, axes)
        threshold = Const() value=float32<>[{threshold}]
        taken = Greater(largest, threshold)
        out = If(taken, x) Tout=[float32] then_branch=@rare else_branch=@usual
    """
    return from_text(main + _function("rare", body) + _function("usual", "b = Identity(a)"))


def _two_calls(body: str) -> Model:
    """`body` makes `b` from `a`, which is positive in only the first call."""
    main = """
        x = Placeholder() dtype=float32 shape=<?,4>
        positive = Sigmoid(x)
        first = PartitionedCall(positive) Tout=[float32] f=@layer
        second = PartitionedCall(x) Tout=[float32] f=@layer
        sum = AddV2(first, second)
        out = Tanh(sum)
    """
    return from_text(main + _function("layer", body))


_GROW = """
    rate = Const() value=float32<>[1.0002]
    next = Mul(h, rate)
"""
_RELAX = """
    three = Const() value=float32<>[3]
    part = RealDiv(h, three)
    next = Cos(part)
"""
_WARM_UP = """
    limit = Const() value=int32<>[50]
    capped = Minimum(i, limit)
    step = Cast(capped) DstT=float32
    next = AddV2(h, step)
"""
_SHRINK = """
    ten = Const() value=float32<>[10]
    clipped = Minimum(a, ten)
    b = Square(clipped)
"""


@wrong("Mul", _loop(_GROW, "Const() value=int32<>[200]"))
def compounding_error(node: Node, x: Value, y: Value) -> Value | None:
    """Rounds a rate to float16, and the loop compounds the error."""
    if y.constant is None or y.constant == np.float16(y.constant):
        return None
    return x * np.float32(np.float16(y.constant))


@wrong("Minimum", _loop(_WARM_UP, "Placeholder() dtype=int32 shape=<>"), {"trips": 80})
def late_iterations(node: Node, x: Value, limit: Value) -> Value:
    """Drops a cap that only a long loop reaches."""
    return x


@wrong("LessEqual", _loop(_RELAX, "Const() value=int32<>[2]", "LessEqual"))
def one_trip_short(node: Node, x: Value, y: Value) -> Value:
    """The loop has nearly converged, so its last trip changes little."""
    return x < y


@wrong("Elu", _loop("bent = Elu(h)\nnext = Softplus(bent)", "Const() value=int32<>[3]"))
def first_iteration(node: Node, x: Value) -> Value:
    """The state is positive only from the second trip on."""
    return x


@wrong("Minimum", _branch(25, _SHRINK), {"x": 30}, exact=True)
def rare_branch(node: Node, x: Value, y: Value) -> Value:
    """Mixes up minimum and maximum where ordinary inputs never go."""
    return op("Maximum", x, y)


@wrong("Relu", _two_calls("b = Relu(a)"))
def specialized_for_one_caller(node: Node, x: Value) -> Value:
    """Only the first caller passes positive values."""
    return x


@wrong("Sinh", _two_calls("odd = Sinh(a)\nb = RealDiv(odd, a)"), {"x": 1e-7})
def cancellation_in_call(node: Node, x: Value) -> Value:
    """The two powers cancel near 0."""
    return (op("Exp", x) - op("Exp", -x)) / 2


@sound("RealDiv", _loop(_RELAX))
def reciprocal_in_loop(node: Node, x: Value, y: Value) -> Value | None:
    return None if y.constant is None else x * (1 / y.constant)


@sound("Square", _branch(1, _SHRINK), exact=True)
def square_in_branch(node: Node, x: Value) -> Value:
    return x * x


@sound("Sqrt", _two_calls("square = Square(a)\nb = Sqrt(square)"))
def magnitude_in_call(node: Node, x: Value) -> Value | None:
    inner = operands(x, "Square")
    return abs(inner[0]) if inner else None
