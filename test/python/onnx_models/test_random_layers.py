"""Random recurrent, attention and quantized ops against ONNX Runtime."""

import numpy as np
import pytest

from random_models import F32, assert_family


def recurrent(c):
    c.since(7)
    kind, gates, functions = c.pick(("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3))
    direction = c.pick("forward", "reverse", "bidirectional")
    ways, (steps, batch, width, hidden) = 1 + (direction == "bidirectional"), c.ints(4, 1, 4)

    def weights(*shape):
        return c.weights(c.values([ways, *shape]) / 2)

    operands = [c.data([steps, batch, width]), weights(gates * hidden, width)]
    operands += [weights(gates * hidden, hidden), c.maybe(weights(2 * gates * hidden))]
    lengths = c.maybe(c.ints(batch, c.pick(0, 1, 1), steps))
    operands += [c.param(lengths, np.int32), c.maybe(weights(batch, hidden))]
    attrs = {"direction": direction, "hidden_size": hidden, "clip": c.maybe(0.8)}
    if c.chance(0.3):
        names = "Tanh", "Sigmoid", "Relu", "Softsign"
        attrs["activations"] = [c.pick(*names) for _ in range(ways * functions)]
    elif c.chance(0.3):
        names = [c.pick("HardSigmoid", "ScaledTanh", "Affine") for _ in range(ways * functions)]
        attrs["activations"] = names
        for name in ("activation_alpha", "activation_beta"):
            attrs[name] = c.rng.uniform(0.1, 0.6, len(names)).tolist()
    if kind == "GRU":
        attrs["linear_before_reset"] = c.maybe(1)
    if kind == "LSTM":
        operands += [c.maybe(weights(batch, hidden)), c.maybe(weights(3 * hidden))]
        attrs["input_forget"] = c.maybe(c.int(0, 1))
    c.out(kind, *operands, outputs=c.int(1, 2 + (kind == "LSTM")), **attrs)


def attention(c):
    c.opset = c.pick(23, 24)
    c.is_annotated = False  # ONNX's inference takes some open sizes of this op for 0.
    batch, kv_heads, queries, keys, width, v_width = c.ints(6, 1, 3)
    heads, past = kv_heads * c.int(1, 2), c.pick(0, c.int(1, 3))
    shapes = [(heads, queries, width), (kv_heads, keys, width), (kv_heads, keys, v_width)]
    attrs = {"is_causal": c.maybe(1), "scale": c.maybe(0.3), "softcap": c.maybe(1.5)}
    if c.chance():
        attrs |= {"q_num_heads": heads, "kv_num_heads": kv_heads}
        shapes = [(length, count * size) for count, length, size in shapes]
    operands = [c.data([batch, *shape]) for shape in shapes]
    mask = c.values([c.pick(1, batch), c.pick(1, heads), queries, past + keys][c.int(0, 2) :])
    if c.chance():
        mask = mask > 0
        mask[..., 0] |= c.chance(0.8)
    operands.append(c.maybe(c.weights(mask)))
    if past:
        operands += [c.data([batch, kv_heads, past, size]) for size in (width, v_width)]
        attrs["qk_matmul_output_mode"] = c.maybe(c.int(0, 3))
    elif c.opset >= 24 and c.chance():
        operands += [None, None, c.param(c.ints(batch, 1, keys))]
    c.out("Attention", *operands, outputs=c.int(3, 4) if past else 1, **attrs)


def rotary_embedding(c):
    c.opset = 23
    batch, heads, length, half = c.ints(4, 1, 3)
    turned = c.maybe(c.int(1, half))
    attrs = {"interleaved": c.maybe(1), "rotary_embedding_dim": turned and 2 * turned}
    shape = [batch, heads, length, 2 * half]
    if c.chance():
        shape, attrs["num_heads"] = [batch, length, heads * 2 * half], heads
    positions = c.maybe(c.weights(c.rng.integers(0, 5, (batch, length))))
    table = [*([5] if positions else [batch, length]), turned or half]
    cos, sin = c.weights(c.values(table)), c.weights(c.values(table))
    c.out("RotaryEmbedding", c.data(shape), cos, sin, positions, **attrs)


def quantize(c):
    c.since(10)
    shape = [c.pick(1, 2, 3, 7) for _ in range(c.int(1, 3))]
    dtype = c.pick(np.int8, np.uint8, *([np.int16, np.uint16] if c.opset >= 21 else []))
    axis, block, sizes = c.maybe(c.int(-len(shape), len(shape) - 1), 13), None, []
    if axis is not None:
        block, sizes = c.maybe(c.int(2, 3), 21), [shape[axis]]
    if block:
        sizes = list(shape)
        sizes[axis] = -(-shape[axis] // block)
    scale = c.weights(np.asarray(2.0 ** c.rng.integers(-7, 0, sizes), F32))
    operands = scale, c.maybe(c.weights(c.values(sizes, dtype)))
    if c.chance():
        x = c.given((c.values(shape) * 64).round() / 64)  # with ties
        c.out("QuantizeLinear", x, *operands, axis=axis, block_size=block)
    else:
        x = c.pick(c.given, c.weights)(c.values(shape, dtype))
        c.out("DequantizeLinear", x, *operands, axis=axis, block_size=block)


def dynamic_quantize(c):
    c.since(11)
    x = c.values(c.shape(empty=0))
    c.out("DynamicQuantizeLinear", c.given(c.pick(x, x, abs(x), -abs(x), x * 0)), outputs=3)


def integer_product(c):
    c.since(10)
    m, k, n = (c.pick(1, 2, 5, 17, 33) for _ in range(3))
    a_type, b_type = c.pick((np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.int8))
    a = c.data(c.pick([m, k], [2, m, k], [3, 1, m, k], [k]), a_type)
    # Seven bits, since ONNX Runtime's sums of pairs saturate on some processors.
    b = c.weights(c.values(c.pick([k, n], [k, n], [2, k, n]), b_type) // 2)
    columns = c.pick([], [1], [n])
    a_zero, b_zero = c.weights(c.values([], a_type)), c.weights(c.values(columns, b_type) // 2)
    if c.chance():
        c.out("MatMulInteger", a, b, c.maybe(a_zero), c.maybe(b_zero))
        return
    b_scale = c.param(c.rng.uniform(0.01, 0.02, columns), F32)
    y = c.param(0.11, F32), c.weights(c.values([], a_type))
    c.tolerances = {"rtol": 0, "atol": 1}
    c.out("QLinearMatMul", a, c.param(0.023, F32), a_zero, b, b_scale, b_zero, *y)


FAMILIES = [recurrent, attention, rotary_embedding, quantize, dynamic_quantize, integer_product]


@pytest.mark.parametrize("family", FAMILIES)
def test_agrees_with_onnx_runtime(family):
    assert_family(family)
