"""The passes for attention, convolutions and weights, on models as exporters write them."""

import numpy as np
import pytest

import headrace as hr

TINY = np.finfo(np.float32).tiny


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def result(graph, passes, feeds, threads=2):
    return hr.Session(graph, passes, intra_op_threads=threads).run("y", feeds)


class Model:
    """A graph whose inputs have open sizes, with a value for each."""

    def __init__(self):
        self.graph, self.feeds = hr.Graph(), {}

    def fed(self, array):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = array
        return self.graph.placeholder(name, array.dtype, [None] * array.ndim)


def transposed(x, axes):
    return hr.op("Transpose", x, np.array(axes, np.int32))


def random_attention(rng):
    model = Model()
    batch, heads = rng.integers(1, 4, 2)
    queries, keys, depth, width = rng.choice([1, 3, 16, 19, 64, 130, 350], 4)

    def factor(*shape):
        shape = [1 if axis < 2 and rng.random() < 0.15 else n for axis, n in enumerate(shape)]
        axes = rng.permutation(4)
        return transposed(model.fed(normal(rng, *np.array(shape)[np.argsort(axes)])), axes)

    def operand():
        sizes = [n if rng.random() < 0.6 else 1 for n in (batch, heads, queries, keys)]
        return normal(rng, *sizes[rng.integers(5) :])

    def step(x):
        kind = rng.choice(["Mul", "RealDiv", "AddV2", "Sub", "keep", "replace", "nan"])
        if kind == "nan":
            return hr.op("SelectV2", hr.op("IsNan", x), np.float32(0), x)
        if kind not in ("keep", "replace"):
            return hr.op(kind, x, model.fed(operand()))
        other = model.fed(operand()) if rng.random() < 0.5 else np.float32(-np.inf)
        sides = (x, other) if kind == "keep" else (other, x)
        return hr.op("SelectV2", model.fed(np.asarray(operand() > 0)), *sides)

    left = factor(batch, heads, queries, depth)
    if rng.random() < 0.5:
        x = hr.op("BatchMatMulV2", left, factor(batch, heads, keys, depth), adj_y=True)
    else:
        x = hr.op("BatchMatMulV2", left, factor(batch, heads, depth, keys))
    for _ in range(rng.integers(3)):
        x = step(x)
    x = hr.op("Softmax", x)
    x = step(x) if rng.random() < 0.4 else x
    x = hr.op("BatchMatMulV2", x, factor(batch, heads, keys, width))
    hr.op("Identity", transposed(x, rng.permutation(4)), name="y")
    return model


@pytest.mark.parametrize("seed", range(120))
def test_fused_attention_has_the_bits_of_its_parts(seed):
    model = random_attention(np.random.default_rng(seed))
    fused = hr.optimize(model.graph, "attention_fusion")
    assert fused.op_counts["_Attention"] == 1
    wanted = result(model.graph, "none", model.feeds)
    for threads in (1, 2):
        np.testing.assert_array_equal(
            result(fused, "none", model.feeds, threads), wanted, strict=True
        )


@pytest.mark.parametrize(
    ("shapes", "mask"),
    [
        ([(2, 0, 4), (2, 4, 5), (2, 5, 3)], (1, 5)),
        ([(2, 3, 0), (2, 0, 5), (2, 5, 3)], (1, 5)),
        ([(2, 3, 4), (2, 4, 0), (2, 0, 3)], (1, 1)),
        ([(2, 1, 4), (2, 4, 1), (2, 5, 3)], (4, 1, 3, 5)),
        ([(2, 3, 4), (2, 5, 5), (2, 5, 3)], (1, 5)),
        ([(2, 3, 4), (2, 4, 5), (2, 5, 3)], (1, 6)),
    ],
)
@pytest.mark.parametrize("is_masked_first", [True, False])
def test_fused_attention_on_empty_widened_and_unfit_scores(shapes, mask, is_masked_first):
    model, rng = Model(), np.random.default_rng(0)
    q, k, v, bias = (model.fed(normal(rng, *shape)) for shape in [*shapes, mask])
    scores = hr.op("BatchMatMulV2", q, k)
    weights = (
        hr.op("Softmax", scores + bias) if is_masked_first else hr.op("Softmax", scores) + bias
    )
    hr.op("BatchMatMulV2", weights, v, name="y")
    assert hr.optimize(model.graph).op_counts["_Attention"] == 1
    try:
        wanted = result(model.graph, "none", model.feeds)
    except hr.InvalidArgumentError:
        with pytest.raises(hr.InvalidArgumentError):
            result(model.graph, "default", model.feeds)
    else:
        np.testing.assert_array_equal(
            result(model.graph, "default", model.feeds), wanted, strict=True
        )


def convolution(rng, image, outputs, padding="SAME", finish=lambda x: x):
    model = Model()
    weights = normal(rng, 3, 3, image.shape[3], outputs)
    x = hr.op("Conv2D", model.fed(image), weights, strides=[1, 1, 1, 1], padding=padding)
    hr.op("Identity", finish(hr.op("BiasAdd", x, normal(rng, outputs))), name="y")
    return model


@pytest.mark.parametrize("seed", range(30))
def test_winograd_differs_only_by_rounding(seed):
    rng = np.random.default_rng(seed)
    channels, outputs = rng.choice([32, 40, 64, 100, 330], 2)
    image = normal(rng, rng.integers(1, 4), *rng.integers(9, 24, 2), channels)
    finishes = [lambda x: x, lambda x: hr.op("Relu", x), lambda x: x * hr.op("Sigmoid", x)]
    model = convolution(rng, image, outputs, rng.choice(["SAME", "VALID"]), finishes[seed % 3])
    wanted = result(model.graph, "none", model.feeds)
    got = result(model.graph, "default,winograd", model.feeds)
    assert not np.array_equal(got, wanted)
    np.testing.assert_allclose(got, wanted, 0, 3e-6 * np.abs(wanted).max())
    np.testing.assert_array_equal(result(model.graph, "default,winograd", model.feeds, 1), got)


def test_winograd_keeps_an_infinity_from_becoming_a_nan():
    rng = np.random.default_rng(0)
    image = normal(rng, 1, 10, 10, 32)
    image[0, 4, 5, 7] = np.inf
    model = convolution(rng, image, 32)
    wanted = result(model.graph, "none", model.feeds)
    np.testing.assert_array_equal(result(model.graph, "fast", model.feeds), wanted)


@pytest.mark.parametrize("op", ["Conv2D", "DepthwiseConv2dNative", "MatMul"])
def test_only_fast_flushes_what_tiny_weights_give(op):
    model, rng = Model(), np.random.default_rng(0)
    shapes = [(64, 8), (8, 4)] if op == "MatMul" else [(1, 8, 8, 8), (1, 1, 8, 4)]
    attrs = {} if op == "MatMul" else {"strides": [1, 1, 1, 1], "padding": "VALID"}
    weights = normal(rng, *shapes[1]) * np.float32([1, 1e-30, 1, 1])
    hr.op(op, model.fed(normal(rng, *shapes[0]) * np.float32(1e-10)), weights, name="y", **attrs)
    exact, fast = (result(model.graph, passes, model.feeds) for passes in ("default", "fast"))
    assert ((exact != 0) & (abs(exact) < TINY)).any()
    np.testing.assert_array_equal(fast, np.where(abs(exact) < TINY, 0, exact))
    assert TINY / np.float32(2) > 0  # this thread has its own mode back


@pytest.mark.parametrize("is_transposed", [False, True])
def test_quantized_weights_are_bytes_and_close(is_transposed):
    model, rng = Model(), np.random.default_rng(0)
    weights = normal(rng, 200, 96) * np.geomspace(1e-3, 1e3, 96, dtype=np.float32)
    weights[:, 5] = 0
    stored = weights.T.copy() if is_transposed else weights
    hr.op("MatMul", model.fed(normal(rng, 37, 200)), stored, transpose_b=is_transposed, name="y")
    passes = "default,quantize_weights"
    assert len(hr.optimize(model.graph, passes).to_onnx()) < weights.nbytes / 3
    wanted = result(model.graph, "none", model.feeds)
    error = abs(result(model.graph, passes, model.feeds) - wanted)
    assert (error.max(0) <= 0.03 * abs(wanted).max(0)).all()
    report = hr.compare(model.graph, passes, feeds=model.feeds)
    assert report["ok"]
    assert 1e-4 < report["worst_error"] < 0.03


@pytest.mark.parametrize("seed", range(12))
def test_integer_products_are_exact(seed):
    model, rng = Model(), np.random.default_rng(seed)
    rows, depth, cols = rng.choice([15, 16, 35, 64, 130, 200], 3)
    dtypes = [np.dtype(name) for name in rng.choice(["int8", "uint8"], 2)]
    a, b, a_zero, b_zero = (
        rng.integers(0, 256, shape).astype(dtype)
        for shape, dtype in zip(
            [(rows, depth), (depth, cols), (), (cols,)], dtypes * 2, strict=True
        )
    )
    b_zero *= seed % 2 == 0
    hr.op("_IntegerMatMul", model.fed(a), b, np.asarray(a_zero), b_zero, name="y")
    wanted = (a.astype(np.int32) - a_zero) @ (b.astype(np.int32) - b_zero)
    np.testing.assert_array_equal(result(model.graph, "none", model.feeds), wanted)


@pytest.mark.parametrize("weight", [-128, -65, -64, 64, 65, 127])
def test_integer_products_do_not_saturate(weight):
    model = Model()
    a, b = np.full((5, 16), 255, np.uint8), np.full((16, 20), weight, np.int8)
    zeros = np.asarray(0, np.uint8), np.asarray(0, np.int8)
    hr.op("_IntegerMatMul", model.fed(a), b, *zeros, name="y")
    wanted = np.full((5, 20), 16 * 255 * weight)
    np.testing.assert_array_equal(result(model.graph, "none", model.feeds), wanted)
