"""tf.linalg, tf.math and Keras as programs call them. `make test-tensorflow` runs these."""

import numpy as np
import pytest

import headrace as hr

tf = pytest.importorskip("tensorflow", reason="TensorFlow is not installed")
keras = pytest.importorskip("keras")
la, ops, tnp = tf.linalg, keras.ops, tf.experimental.numpy


def gram(x):
    return x @ la.matrix_transpose(x) + tf.eye(tf.shape(x)[-1], dtype=x.dtype)


def size(x):
    return tf.abs(x) + 0.5


# Each takes a batch of square matrices.
SMOOTH = {
    "eye": lambda x: x + tf.eye(4, batch_shape=[2], dtype=x.dtype),
    "diag": lambda x: la.diag(x[:, :3], k=(-1, 1), num_rows=4, num_cols=5),
    "diag_part": lambda x: la.diag_part(x, k=(-1, 2), align="LEFT_RIGHT"),
    "set_diag": lambda x: la.set_diag(x, x[:, 0, :3] * 2, k=1),
    "tensor_diag": lambda x: la.tensor_diag_part(la.tensor_diag(x[0])),
    "trace": la.trace,
    "roll": lambda x: tf.roll(x, [1, -6], [1, 2]),
    "inv": la.inv,
    "det": la.det,
    "slogdet": lambda x: la.slogdet(x)[1],
    "logdet": lambda x: la.logdet(gram(x)),
    "solve": lambda x: la.solve(x, x[..., :2] ** 2, adjoint=True),
    "cholesky_solve": lambda x: la.cholesky_solve(la.cholesky(gram(x)), x),
    "triangular_solve": lambda x: la.triangular_solve(gram(x)[0], x, lower=False),
    "banded_solve": lambda x: la.banded_triangular_solve(size(x)[:, :2], x),
    "tridiagonal_solve": lambda x: la.tridiagonal_solve(x[:, :3], x),
    "tridiagonal_matmul": lambda x: la.tridiagonal_matmul(x[:, :3], x),
    "lstsq": lambda x: la.lstsq(x[..., :3], x**2, l2_regularizer=0.5),
    "qr": lambda x: tuple(la.qr(x[..., :3])),
    "svd": lambda x: la.svd(x[..., :3]),
    "eigh": lambda x: la.eigh(gram(x)),
    "eigvalsh": lambda x: la.eigvalsh(gram(x)),
    "eigvals": lambda x: tf.abs(la.eigvals(x)),
    "pinv": lambda x: la.pinv(x[:, :2]),
    "norm": lambda x: tf.norm(x, ord=2, axis=[-2, -1]),
    "sqrtm": lambda x: la.sqrtm(gram(x)),
    "cross": lambda x: la.cross(x[0, :, :3], x[1, :, :3]),
    "operator": lambda x: la.LinearOperatorLowRankUpdate(
        la.LinearOperatorDiag(size(x)[:, 0]), x
    ).log_abs_determinant(),
    "gamma": lambda x: [tf.math.lgamma(size(x)), tf.math.digamma(x), tf.math.lbeta(size(x))],
    "igamma": lambda x: [f(size(x), size(x[0])) for f in (tf.math.igamma, tf.math.igammac)],
    "zeta": lambda x: tf.math.zeta(tf.constant(2.5, x.dtype), size(x)),
    "betainc": lambda x: tf.math.betainc(np.float64(2), np.float64(3), tf.sigmoid(x)),
    "erfinv": lambda x: [tf.math.erfinv(tf.tanh(x)), tf.math.ndtri(tf.sigmoid(x))],
    "bessel": lambda x: [tf.math.bessel_i0(x), tf.math.bessel_i1e(x)],
    "scatter_sub": lambda x: tf.tensor_scatter_nd_sub(x, [[1, 2]], x[0, :1]),
    "slice update": lambda x: tf.raw_ops.TensorStridedSliceUpdate(
        input=x, begin=[0, 1], end=[1, 4], strides=[1, 2], value=x[1:, :2]
    ),
}
OTHERS = {
    "expm": la.expm,
    "logm": lambda x: la.logm(tf.cast(gram(x), tf.complex128)),
    "lu": lambda x: [la.lu_solve(*la.lu(x), x**2), la.lu_reconstruct(*la.lu(x[0]))],
    "lu_inverse": lambda x: la.lu_matrix_inverse(*la.lu(x)),
    "matrix_rank": lambda x: la.matrix_rank(x[..., :2] @ x[:, :2]),
    "slow lstsq": lambda x: la.lstsq(x[:, :3], x[:, 1:], fast=False),
    "eigh_tridiagonal": lambda x: la.eigh_tridiagonal(x[0, 0], x[0, 1, :3]),
    "searchsorted": lambda x: tf.searchsorted(tf.sort(x), x, side="right", out_type=tf.int64),
    "unravel_index": lambda x: tf.unravel_index(tf.argmax(tf.reshape(x, [-1])), [2, 4, 4]),
    "nextafter": lambda x: tf.math.nextafter(x, x[0]),
    "unique": lambda x: ops.unique(tf.sign(x[0, :, :2]), sorted=False, axis=0, return_counts=True),
    "keras": lambda x: [ops.diag(x[0], 1), ops.diagonal(x, 1, 1, 2), ops.tri(3), ops.identity(2)],
    "keras linalg": lambda x: [ops.lstsq(x[0], x[1]), *ops.lu_factor(x[0]), ops.norm(x[0], "nuc")],
    "numpy": lambda x: [
        tnp.eye(3, 4, 1),
        tnp.diagflat(x[0, 0]),
        tnp.trace(x[0], 1),
        tnp.roll(x, 3),
    ],
}


def assert_as_in_tensorflow(function, x, shape):
    concrete = tf.function(function, autograph=False).get_concrete_function(
        tf.TensorSpec(shape, x.dtype, name="x")
    )
    graph = hr.load(concrete)
    found, unoptimized = (
        list(hr.Session(graph, passes).run_signature(x=x).values())
        for passes in ("default", "none")
    )
    np.testing.assert_equal(found, unoptimized)
    for ours, theirs in zip(found, tf.nest.flatten(concrete(x)), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-9, strict=True)


@pytest.mark.parametrize("name", [*SMOOTH, *OTHERS])
def test_a_function_and_its_gradient(name):
    def function(x):
        if name in OTHERS:
            return OTHERS[name](x)
        with tf.GradientTape() as tape:
            tape.watch(x)
            results = tf.nest.flatten(SMOOTH[name](x))
            loss = sum(tf.reduce_sum(tf.sin(result)) for result in results)
        return [*results, tape.gradient(loss, x)]

    x = np.random.default_rng(0).normal(size=(2, 4, 4))
    assert_as_in_tensorflow(function, x, [None, 4, 4])


def test_a_keras_cache_is_filled_in_a_loop():
    def decode(x):
        def step(i, cache, token):
            cache = ops.slice_update(cache, [0, i, 0], token)
            weights = ops.softmax(ops.einsum("bqd,bkd->bqk", token, cache))
            return i + 1, cache, ops.tanh(weights @ cache) + ops.slice(x, [0, i, 0], [2, 1, 8])

        return ops.while_loop(lambda i, *_: i < 6, step, (0, tf.zeros_like(x), x[:, :1]))[1:]

    assert_as_in_tensorflow(decode, np.random.default_rng(0).normal(size=(2, 6, 8)), [2, 6, 8])


@pytest.mark.parametrize("passes", ["none", "default"])
def test_parts_of_a_variable_are_assigned_and_read(passes):
    table = tf.Variable(np.arange(12, dtype=np.float32).reshape(3, 4))

    @tf.function(input_signature=[tf.TensorSpec([], tf.int32, name="i")])
    def step(i):
        before = table.read_value()
        table[i, ::2].assign(table[0, 1::2] + 1)
        table.scatter_nd_add([[i, 1]], [2.0])
        table.scatter_max(tf.IndexedSlices(6.0, [0]))
        return before, tf.gather_nd(table, [[i, 0], [0, 1]]), table.read_value()

    session = hr.Session(hr.load(step.get_concrete_function()), passes)
    for i in (1, 2, 0):
        found = list(session.run_signature(i=i).values())
        np.testing.assert_equal(found, [value.numpy() for value in step(i)])
