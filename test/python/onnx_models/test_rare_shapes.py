"""The smallest models for faults that the random tests reach only with many seeds."""

import numpy as np
import pytest

from onnx_helpers import assert_as_oracle, model_of, normal


@pytest.mark.parametrize(("opset", "axis"), [(9, 1), (13, 0)])
def test_hardmax_of_an_empty_axis(opset, axis):
    text = f"g (float[A, B] x) => (float[A, B] y) {{ y = Hardmax <axis = {axis}> (x) }}"
    assert_as_oracle(model_of(text, opset), {"x": normal(*np.roll([0, 3], axis))})


@pytest.mark.parametrize(("operands", "shape"), [("v, w", (2, 3, 4)), ("w, v", (2, 4, 3))])
def test_product_with_a_vector_of_unknown_rank(operands, shape):
    text = f"""g (float[3] x, int64[R] sizes) => (float[2, 4] y) {{
        v = Reshape(x, sizes)
        y = MatMul({operands})
    }}"""
    assert_as_oracle(model_of(text, w=normal(*shape)), {"x": normal(3), "sizes": np.array([3])})


def test_export_keeps_the_axis_of_a_single_block():
    text = """g (float[1, 1, 2] x) => (uint8[1, 1, 2] y) {
        y = QuantizeLinear <axis = 2, block_size = 3> (x, scale)
    }"""
    model = model_of(text, 21, scale=np.full((1, 1, 1), 0.25, np.float32))
    assert_as_oracle(model, {"x": abs(normal(1, 1, 2))})


@pytest.mark.parametrize(("kind", "rest"), [("AveragePool", ""), ("MaxPool", ", where")])
def test_export_of_a_same_pool_whose_stride_exceeds_its_window(kind, rest):
    text = f"""g (float[1, 1, W] x) => (float[1, 1, V] y) {{
        y{rest} = {kind} <auto_pad = "SAME_UPPER", kernel_shape = [1], strides = [2]> (x)
    }}"""
    assert_as_oracle(model_of(text, 19), {"x": normal(1, 1, 2)})


def test_export_of_one_hot_of_unknown_rank():
    text = """g (int64[2] x, int64[R] sizes) => (int64[2, 3] y) {
        indices = Reshape(x, sizes)
        y = OneHot <axis = 1> (indices, depth, values)
    }"""
    model = model_of(text, depth=3, values=[0, 1])
    assert_as_oracle(model, {"x": np.array([2, 0]), "sizes": np.array([2])})
