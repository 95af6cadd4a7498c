"""Whole gradient computations and training steps, against TensorFlow and exported back to it."""

import numpy as np
import pytest

import headrace as hr

tf = pytest.importorskip("tensorflow", reason="TensorFlow is not installed")
keras = pytest.importorskip("keras")
v1 = tf.compat.v1

VECTOR, SEQUENCES, IMAGES, VOLUMES = (5,), (4, 3, 5), (2, 6, 7, 3), (2, 4, 5, 4, 2)


def weights(*shape):
    return np.random.default_rng(sum(shape)).normal(0, 0.5, shape).astype(np.float32)


def slope(function):
    def differentiated(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.reduce_sum(tf.sin(function(x)))
        return tf.convert_to_tensor(tape.gradient(loss, x))

    return differentiated


def branch(x):
    return tf.cond(x[0] > 0, lambda: tf.tanh(x * x) * x, lambda: tf.exp(-tf.square(x + 1)))


def nested_branch(x):
    return tf.cond(x[1] * x[0] > 0, lambda: branch(tf.sin(x)), lambda: branch(x * 2) * x)


def switch(x):
    branches = [lambda: tf.sin(x * x), lambda: branch(x) * x, lambda: x]
    return tf.switch_case(tf.cast(tf.argmax(x) % 3, tf.int32), branches)


def loop(step, x):
    return tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, step(y)), (0, x))[1]


def lstm(op, x, **attrs):
    state = {"cs_prev": tf.tanh(x[0, :, :4]), "h_prev": x[1, :, :4]}
    gain = tf.reduce_mean(x) + 1  # so that the weights' gradients count too
    peepholes = {name: weights(4) * gain * i for i, name in enumerate(["wci", "wcf", "wco"], 1)}
    kernel = {"w": weights(9, 16) * gain, "b": weights(16) * gain}
    return op(seq_len_max=3, x=x, **state, **kernel, **peepholes, **attrs).h


def channels_first(function, x):
    return tf.transpose(function(tf.transpose(x, [0, 4, 1, 2, 3])), [0, 2, 3, 4, 1])


def ids():
    return tf.SparseTensor([[0, 0], [1, 0], [1, 1]], np.int64([3, 2, 3]), [3, 2])


def sparse_sum(x):
    entries = tf.SparseTensor(ids().indices, x[:3], [3, 2])
    filled = tf.sparse.fill_empty_rows(entries, x[4])[0]
    return tf.sparse.slice(tf.sparse.add(entries, filled), [1, 0], [2, 2]).values


def ragged_map(x):
    rows = tf.RaggedTensor.from_row_lengths(x, [2, 0, 3])
    return tf.map_fn(lambda row: row * tf.reduce_sum(row), rows).values


def resize(method, **options):
    def both_ways(x):
        return tf.image.resize(tf.image.resize(x, [13, 4], method, **options), [5, 9], method)

    return both_ways


def argmax_pool(x):
    return tf.nn.max_pool_with_argmax(x, 3, 2, "SAME")[0]


def quantized(x):
    low, high = tf.reduce_min(x, [0, 1, 2]) / 2, tf.reduce_max(x, [0, 1, 2]) / 2
    y = tf.quantization.fake_quant_with_min_max_vars_per_channel(x, low, high)
    y += tf.quantization.fake_quant_with_min_max_vars(x, low[0], high[0], 4)
    return y + tf.quantization.quantize_and_dequantize_v2(x, -1, 1, range_given=True)


LABELS = np.int32([[1, 2], [3, 0], [2, 2], [4, 1]])
FUNCTIONS = {
    "cond": (branch, VECTOR),
    "nested conds": (nested_branch, VECTOR),
    "switch_case": (switch, VECTOR),
    "cond in while": (lambda x: loop(lambda y: branch(y) - 0.3, x), VECTOR),
    "while in cond": (lambda x: tf.cond(x[0] > 0, lambda: loop(tf.sin, x), lambda: x * x), VECTOR),
    "cond in map_fn": (lambda x: tf.map_fn(branch, x), (4, 3)),
    "cond in a call": (lambda x: tf.function(branch, autograph=False)(x) * x, VECTOR),
    "compiled cond": (tf.function(slope(branch), autograph=False, jit_compile=True), VECTOR),
    "second of cond": (slope(nested_branch), VECTOR),
    "third of cond": (slope(slope(branch)), VECTOR),
    "second of switch_case": (slope(switch), VECTOR),
    "second of cond in while": (slope(lambda x: loop(branch, x)), VECTOR),
    **{name: (resize(name), IMAGES) for name in ("bilinear", "nearest", "bicubic", "lanczos3")},
    "antialiased": (resize("bilinear", antialias=True), IMAGES),
    "crops": (
        lambda x: tf.image.crop_and_resize(x, tf.sigmoid(x[0, :3, :4, 0]), [0, 1, 1], [3, 4]),
        IMAGES,
    ),
    "mirror": (lambda x: tf.pad(x, [[0, 0], [2, 3], [1, 4], [1, 0]], "REFLECT"), IMAGES),
    "lrn": (lambda x: tf.nn.local_response_normalization(x, 1), IMAGES),
    "argmax pool": (argmax_pool, IMAGES),
    "second of max_pool": (slope(lambda x: tf.nn.max_pool2d(x, 2, 2, "SAME")), IMAGES),
    "erosion": (
        lambda x: tf.nn.erosion2d(x, x[0, :2, :3] / 3, [1] * 4, "SAME", "NHWC", [1] * 4),
        IMAGES,
    ),
    "second of conv3d": (
        slope(lambda x: tf.nn.conv3d(x, x[:, :2, :2, :2] / 4, [1, 2, 1, 1, 1], "SAME")),
        VOLUMES,
    ),
    "conv3d": (lambda x: tf.nn.conv3d(x, x[:, :3, :2, :2] / 4, [1] * 5, "VALID"), VOLUMES),
    "second of max_pool3d": (slope(lambda x: tf.nn.max_pool3d(x, 2, 2, "VALID")), VOLUMES),
    "avg_pool3d": (lambda x: tf.nn.avg_pool3d(x, 3, 2, "SAME"), VOLUMES),
    "lstm": (lambda x: lstm(tf.raw_ops.BlockLSTM, x, use_peephole=True), SEQUENCES),
    "lstm v2": (lambda x: lstm(tf.raw_ops.BlockLSTMV2, x), SEQUENCES),
    "quantized": (quantized, IMAGES),
    "embeddings": (lambda x: tf.nn.safe_embedding_lookup_sparse(x, ids()), (4, 3)),
    "sparse": (sparse_sum, VECTOR),
    "ragged map_fn": (ragged_map, VECTOR),
    "dense ctc": (lambda x: keras.losses.CTC()(LABELS, x), SEQUENCES),
    "sparse ctc": (
        lambda x: tf.nn.ctc_loss(tf.sparse.from_dense(LABELS), x, None, [3] * 4, False, None, 0),
        SEQUENCES,
    ),
}


def run_in_tensorflow(graph, fetch, feeds):
    with tf.Graph().as_default() as imported:
        tf.import_graph_def(v1.GraphDef.FromString(graph.to_graph_def()), name="")
    return v1.Session(graph=imported).run(fetch, feeds)


def assert_close(got, wanted):
    np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=2e-5 * max(1, np.abs(wanted).max()))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_gradient_is_tensorflows(name):
    function, shape = FUNCTIONS[name]
    whole = function if name == "compiled cond" else slope(function)
    traced = tf.function(lambda x: whole(x), autograph=False).get_concrete_function(
        tf.TensorSpec(shape, name="x")
    )
    fetch = traced.outputs[0].name
    graph = hr.load(traced.graph.as_graph_def())
    sessions = [hr.Session(graph, passes) for passes in ("none", "default", "fast")]
    for x in (weights(*shape), -weights(*shape)):
        wanted = traced(x)
        plain, exact, fast = (session.run(fetch, {"x": x}) for session in sessions)
        assert_close(plain, wanted)
        np.testing.assert_array_equal(exact, plain)
        assert_close(fast, wanted)
    assert_close(run_in_tensorflow(hr.optimize(graph, fetches=fetch), fetch, {"x:0": x}), wanted)


@pytest.mark.parametrize("passes", ["none", "default", "fast"])
def test_training_steps_through_volumes_resizes_and_a_branch(passes):
    layers = keras.layers
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input(VOLUMES[1:]),
            layers.Conv3D(4, 3, padding="same", activation="tanh"),
            layers.MaxPooling3D(padding="same"),
            layers.Conv3DTranspose(3, 2, strides=2),
            layers.AveragePooling3D(2, 1),
            layers.Reshape((5, 9, 3)),
            layers.UpSampling2D(interpolation="bilinear"),
            layers.Resizing(4, 4, "bicubic"),
        ]
    )
    optimizer = keras.optimizers.Adam(0.01)
    optimizer.build(model.trainable_variables)

    @tf.function(input_signature=[tf.TensorSpec((None, *VOLUMES[1:]), name="x")])
    def step(x):
        with tf.GradientTape() as tape:
            y = model(x, training=True)
            loss = tf.cond(x[0, 0, 0, 0, 0] > 0, lambda: tf.norm(y - 1), lambda: tf.norm(y + 1))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return {"loss": loss}

    session = hr.Session(hr.load(step.get_concrete_function()), passes)
    for sign in (1, -1, -1, 1):
        x = sign * weights(*VOLUMES)
        assert_close(session.run_signature(x=x)["loss"], step(x)["loss"])


@pytest.mark.parametrize("op", ["conv3d", "max_pool3d", "avg_pool3d"])
def test_volumes_may_have_their_channels_first(op):
    def layer(x, data_format, strides):
        window = weights(2, 3, 2, 2, 3) * tf.reduce_max(x) if op == "conv3d" else [2, 3, 2]
        return getattr(tf.nn, op)(x, window, strides, "SAME", data_format)

    x = weights(*VOLUMES)
    turned = slope(lambda x: channels_first(lambda y: layer(y, "NCDHW", [1, 1, 2, 1, 3]), x))
    traced = tf.function(turned).get_concrete_function(tf.TensorSpec(VOLUMES, name="x"))
    got = hr.Session(hr.load(traced)).run_signature(x=x)["output_0"]
    assert_close(got, slope(lambda y: layer(y, "NDHWC", [1, 2, 1, 3, 1]))(tf.constant(x)))


def test_the_filter_gradient_of_a_grouped_dilated_conv3d():
    x, gradient = weights(2, 5, 4, 3, 4), weights(2, 5, 4, 3, 6)
    graph = hr.Graph()
    operands = graph.placeholder("x", "float32"), np.int32([2, 3, 2, 2, 6]), gradient
    attrs = {"strides": [1] * 5, "padding": "SAME", "dilations": [1, 2, 1, 1, 1]}
    result = hr.op("Conv3DBackpropFilterV2", *operands, **attrs)
    kernel = tf.zeros([2, 3, 2, 2, 6])
    with tf.GradientTape() as tape:
        tape.watch(kernel)
        groups = zip(tf.split(x, 2, -1), tf.split(kernel, 2, -1), strict=True)
        y = tf.concat([tf.nn.convolution(*pair, 1, "SAME", None, [2, 1, 1]) for pair in groups], -1)
    assert_close(
        hr.Session(graph).run(result, {"x": x}), tape.gradient(y, kernel, tf.constant(gradient))
    )


@pytest.mark.parametrize("size", [2, 40])
def test_quantized_weights_stay_small_in_files(size):
    levels = tf.quantization.quantize(weights(size, size), -2, 2, tf.quint8, "MIN_FIRST").output
    with tf.Graph().as_default() as source:
        kernel = tf.quantization.dequantize(
            tf.constant(levels.numpy(), tf.quint8), -2.0, 2.0, "MIN_FIRST"
        )
        y = tf.matmul(v1.placeholder(tf.float32, [1, size], name="x"), kernel, name="y")
        tf.quantization.quantize(y, -8, 8, tf.qint8, name="q")
    feeds = {"x:0": weights(1, size)}
    wanted = v1.Session(graph=source).run(["y:0", "q:0"], feeds)
    small = hr.optimize(hr.load(source.as_graph_def()), fetches=["y", "q"])
    assert small.op_counts["Dequantize"] == 1
    got = hr.Session(small).run(["y", "q"], feeds)
    assert_close(got[0], wanted[0])
    np.testing.assert_array_equal(got[1], wanted[1], strict=True)
    assert_close(run_in_tensorflow(small, "y:0", feeds), wanted[0])
