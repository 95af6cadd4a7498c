"""Graphs that TensorFlow writes or must read. `make test-tensorflow` runs these."""

import numpy as np
import pytest

import headrace as hr

tf = pytest.importorskip("tensorflow", reason="TensorFlow is not installed")
v1 = tf.compat.v1


def imported(graph):
    with tf.Graph().as_default() as result:
        tf.import_graph_def(v1.GraphDef.FromString(graph.to_graph_def()), name="")
    return result


@pytest.mark.parametrize("passes", ["none", "default", "fast"])
def test_a_loop_over_an_op_that_we_lack_fails_by_its_name(passes):
    def step(state, x):
        operands = {"input": x[None], "input_h": state[None], "input_c": state[None]}
        return tf.raw_ops.CudnnRNN(**operands, params=tf.ones([48])).output_h[0]

    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            tf.identity(tf.scan(step, tf.ones([3, 1, 2]), tf.zeros([1, 2])), name="y")
    finally:
        v1.enable_control_flow_v2()
    with pytest.raises(hr.UnimplementedError, match="CudnnRNN"):
        hr.Session(hr.load(graph.as_graph_def()), passes).run("y")


def test_variables_that_are_not_lifted_are_new_in_each_call():
    @tf.function
    def total():
        a, b = (tf.Variable(x, experimental_enable_variable_lifting=False) for x in (1.0, 10.0))
        return a + b

    assert hr.Session(hr.load(total.get_concrete_function())).run_signature() == {"output_0": 11}


@pytest.mark.parametrize("passes", ["default", "fast"])
def test_tensorflow_imports_what_we_optimized_from_a_graph_with_shape_hints(passes):
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [2, 3, 4], name="x")
        product = tf.tensordot(x, tf.ones([4, 5]), 1)
        tf.nn.relu(tf.nn.bias_add(product, tf.ones([5])), name="y")
    small = hr.optimize(hr.load(graph.as_graph_def(add_shapes=True)), passes, fetches="y")
    found = v1.Session(graph=imported(small)).run("y:0", {"x:0": np.ones([2, 3, 4])})
    np.testing.assert_array_equal(found, np.full([2, 3, 5], 5))


@pytest.mark.parametrize("passes", ["none", "default"])
def test_a_functions_gradient_survives_export(passes):
    from tensorflow.python.framework import function

    @function.Defun(tf.float32, tf.float32)
    def sevenfold(x, gradient):
        return gradient * 7

    @function.Defun(tf.float32, grad_func=sevenfold, noinline=True)
    def double(x):
        return x * 2

    with tf.Graph().as_default() as graph:
        tf.identity(double(v1.placeholder(tf.float32, [], name="x")), name="y")
    text = str(hr.optimize(hr.load(graph.as_graph_def()), passes, fetches="y"))
    again = imported(hr.Graph.from_text(text))
    with again.as_default():
        [slope] = tf.gradients(*map(again.get_tensor_by_name, ["y:0", "x:0"]))
    assert v1.Session(graph=again).run(slope, {"x:0": 1}) == 7


def test_a_bfloat16_feed_comes_through_dlpack():
    class Foreign:
        def __dlpack__(self, **_):
            return tf.experimental.dlpack.to_dlpack(tf.constant([[1.5, -2]], tf.bfloat16))

        def __dlpack_device__(self):
            return 1, 0

    graph = hr.Graph()
    x = graph.placeholder("x", "bfloat16")
    assert hr.Session(graph).run(x.astype("float32"), {x: Foreign()}).tolist() == [[1.5, -2]]


def test_a_session_inside_numpy_function_keeps_subnormals():
    graph = hr.Graph()
    x = graph.placeholder("x", "float32")
    step = hr.Session(graph).make_callable(hr.op("Exp", x) * 0.3, x)
    values = np.full(1 << 20, -90, np.float32)
    inside = tf.function(lambda: tf.numpy_function(lambda: step(values)[0], [], tf.float32))()
    for result in (inside.numpy(), step(values)[0]):
        assert np.all(result.view(np.int32) > 0)
