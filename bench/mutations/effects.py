"""Variables, training steps, assertions and random numbers."""

from typing import Any

import numpy as np

import headrace as hr
from headrace import Node, Value

from .cases import sound, wrong
from .models import (
    Model,
    from_text,
    op,
    operands,
)

# Least squares with Nesterov momentum; a step also counts itself.
_TRAINING = """
    x = Placeholder() dtype=float32 shape=<4,3>
    y = Placeholder() dtype=float32 shape=<4,1>
    w = VarHandleOp() dtype=float32 shape=<3,1> shared_name="w"
    velocity = VarHandleOp() dtype=float32 shape=<3,1> shared_name="velocity"
    steps = VarHandleOp() dtype=int32 shape=<> shared_name="steps"
    start = Const() value=float32<3,1>[0.5,-0.25,1]
    rest = Const() value=float32<3,1>[0]
    zero = Const() value=int32<>[0]
    init_w = AssignVariableOp(w, start)
    init_velocity = AssignVariableOp(velocity, rest)
    init_steps = AssignVariableOp(steps, zero)
    init = NoOp(^init_w, ^init_velocity, ^init_steps)

    read = ReadVariableOp(w) dtype=float32
    guess = MatMul(x, read)
    error = Sub(guess, y)
    total = MatMul(x, error) transpose_a=true
    divisor = Const() value=float32<>[3]
    scaled = RealDiv(total, divisor)
    gradient = Softsign(scaled)
    rate = Const() value=float32<>[0.01]
    momentum = Const() value=float32<>[0.9]
    update = ResourceApplyMomentum(w, velocity, rate, gradient, momentum) use_nesterov=true
    one = Const() value=int32<>[1]
    count = AssignAddVariableOp(steps, one, ^update)
    train = NoOp(^update, ^count)
    out = L2Loss(error)
    done = ReadVariableOp(steps, ^train) dtype=int32
"""

_GUARDED = """
    x = Placeholder() dtype=float32 shape=<4>
    magnitude = Abs(x)
    limit = Const() value=float32<>[100]
    small = Less(magnitude, limit)
    axes = Const() value=int32<1>[0]
    fine = All(small, axes)
    guard = Assert(fine, x)
    out = Tanh(x, ^guard)
"""

_NOISY = """
    x = Placeholder() dtype=float32 shape=<8>
    shape = Const() value=int32<1>[8]
    first = RandomUniform(shape) dtype=float32 seed=1 seed2=1
    second = RandomUniform(shape) dtype=float32 seed=1 seed2=2
    noise = Sub(first, second)
    out = AddV2(x, noise)
"""


def _training(*fetches: str) -> Model:
    return from_text(_TRAINING, fetches=list(fetches), targets=["train"], init=["init"])


@wrong("ResourceApplyMomentum", _training("out"))
def dropped_nesterov(node: Node, *inputs: Value) -> Any:
    """Shows only in the variables and in later steps."""
    return hr.op(node.op, *inputs) if node.attrs["use_nesterov"] else None


@wrong("AssignAddVariableOp", _training("out", "done"), exact=True)
def increment_as_assignment(node: Node, handle: Value, amount: Value) -> Any:
    """The counter starts at 0, so the first step is right."""
    return hr.op("AssignVariableOp", handle, amount, after=node.control_inputs)


@wrong("ReadVariableOp", _training("out"))
def frozen_weights(node: Node, handle: Value) -> Value:
    """Freezes a variable that is still trained."""
    return op("Reshape", np.array([0.5, -0.25, 1], np.float32), op("VariableShape", handle))


@wrong("All", from_text(_GUARDED), {"x": 500}, exact=True)
def assumed_assertion(node: Node, x: Value, axes: Value) -> Value | None:
    """Takes what is asserted for true, in the assertion too, so that it never fails."""
    asserted = any(consumer.op == "Assert" for consumer in node.consumers)
    return op("Any", x | True, axes) if asserted else None


@wrong("Sub", from_text(_NOISY))
def equal_random_ops(node: Node, x: Value, y: Value) -> Value | None:
    """Takes two draws for one value, since their op and input agree."""
    alike = x.node.op == y.node.op and x.node.inputs[0].same_as(y.node.inputs[0])
    return op("ZerosLike", x) if alike else None


@sound("RealDiv", _training("out", "done"))
def scale_before_gradient(node: Node, x: Value, y: Value) -> Value | None:
    product = operands(x, "MatMul")
    if not product or y.shape != ():
        return None
    flags = {name: x.node.attrs[name] for name in ("transpose_a", "transpose_b")}
    return op("MatMul", product[0], product[1] / y, **flags)
