"""Decompositions and solvers of matrices large enough for blocks, judged by what defines them."""

import numpy as np
import pytest

import headrace as hr

each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
each_shape = pytest.mark.parametrize("shape", [(2, 70, 50), (20, 90), (1, 1)])


def run(op, *arrays, threads=1, **attrs):
    graph = hr.Graph()
    inputs = [graph.placeholder(f"x{i}", x.dtype.name, x.shape) for i, x in enumerate(arrays)]
    outputs = hr.op(op, *inputs, **attrs)
    session = hr.Session(graph, intra_op_threads=threads)
    return session.run(outputs, dict(zip(inputs, arrays, strict=True)))


def normal(shape, dtype):
    real, imaginary = np.random.default_rng(sum(shape)).normal(size=(2, *shape))
    return (real + 1j * imaginary if "complex" in dtype else real).astype(dtype)


def adjoint(x):
    return np.conj(x.swapaxes(-1, -2))


def assert_near(found, wanted):
    tolerance = 2000 * np.finfo(found.dtype).eps * max(1, np.abs(wanted).max())
    np.testing.assert_allclose(found, np.broadcast_to(wanted, found.shape), rtol=0, atol=tolerance)


def assert_orthonormal(x):
    assert_near(adjoint(x) @ x, np.eye(x.shape[-1]))


@each_dtype
@each_shape
@pytest.mark.parametrize("full", [False, True])
def test_qr_and_svd_multiply_back(dtype, shape, full):
    a = normal(shape, dtype)
    q, r = run("Qr", a, full_matrices=full)
    assert_orthonormal(q)
    assert_near(q @ np.triu(r), a)
    s, u, v = run("Svd", a, full_matrices=full)
    count = s.shape[-1]
    assert_orthonormal(u)
    assert_orthonormal(v)
    assert_near(u[..., :count] * s[..., None, :] @ adjoint(v[..., :count]), a)
    assert_near(run("Svd", a, compute_uv=False)[0], np.linalg.svd(a, compute_uv=False))


@pytest.mark.parametrize("size", [16, 17, 40, 100])
def test_svd_takes_repeated_and_vanishing_values(size):
    rng = np.random.default_rng(size)
    low_rank = rng.normal(size=(size, 2)) @ rng.normal(size=(2, size))
    blocks = np.kron(np.eye(size // 4), np.ones((4, 4)))
    for a in (np.ones((size, size)), np.zeros((size, size)), np.eye(size), low_rank, blocks):
        s, u, v = run("Svd", a)
        assert_orthonormal(u)
        assert_orthonormal(v)
        assert_near(u * s @ v.T, a)


@each_dtype
def test_square_decompositions_multiply_back(dtype):
    a = normal((2, 40, 40), dtype)
    lu, order = run("Lu", a)
    product = (np.tril(lu, -1) + np.eye(40, dtype=dtype)) @ np.triu(lu)
    assert_near(product, np.take_along_axis(a, order[..., None], axis=1))
    values, vectors = run("Eig", a, Tout=np.result_type(dtype, np.complex64))
    assert_near(vectors * values[:, None], a @ vectors)
    positive = a @ adjoint(a) + np.eye(40, dtype=dtype)
    factor = run("Cholesky", np.tril(positive))
    assert_near(factor @ adjoint(np.tril(factor)), positive)
    values, vectors = run("SelfAdjointEigV2", np.tril(positive))
    assert_orthonormal(vectors)
    assert_near(vectors * values[:, None], positive @ vectors)
    assert_near(run("SelfAdjointEigV2", positive, compute_v=False)[0], np.linalg.eigvalsh(positive))
    root = run("MatrixSquareRoot", positive)
    assert_near(root @ root, positive)


@each_dtype
@each_shape
@pytest.mark.parametrize("fast", [False, True])
def test_least_squares_have_the_least_norm(dtype, shape, fast):
    a, b = normal(shape, dtype), normal((*shape[:-1], 3), dtype)
    assert_near(run("MatrixSolveLs", a, b, np.float64(0), fast=fast), np.linalg.pinv(a) @ b)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_eigenvectors_of_graded_and_flat_matrices(scale):
    grades = 10.0 ** -np.arange(0, 24, 2)
    graded = normal((12, 12), "float64") * np.outer(grades, grades)
    for a in (graded + graded.T, np.ones((30, 30)), np.zeros((3, 3)), np.ones((1, 1))):
        values, vectors = run("SelfAdjointEigV2", np.float32(a * scale))
        assert_orthonormal(vectors)
        assert_near(vectors * (values / scale) @ vectors.T, a)


def test_a_cholesky_factor_that_does_not_exist_is_nan():
    factors = run("Cholesky", np.float32([[[1, 2], [2, 1]], [[4, 0], [0, 9]]]))
    np.testing.assert_equal(factors, [[[np.nan, 0], [np.nan, np.nan]], [[2, 0], [0, 3]]])


def test_a_determinant_survives_a_partial_product_that_overflows():
    assert run("MatrixDeterminant", np.diag([2.0**900, 2.0**900, 2.0**-900])) == 2.0**900


@pytest.mark.parametrize("op", ["MatrixInverse", "Qr", "Svd", "SelfAdjointEigV2"])
def test_bits_depend_on_neither_threads_nor_place_in_the_batch(op):
    a = normal((9, 19, 19), "float64")
    alone = [run(op, matrix) for matrix in a]
    together = run(op, a, threads=4)
    if op != "MatrixInverse":
        together = list(zip(*together, strict=True))
    np.testing.assert_equal(list(together), alone)


def test_a_slice_update_leaves_what_is_still_read_alone():
    graph = hr.Graph()
    x = graph.placeholder("x", "float32", [64])
    doubled = x * 2
    ends = [np.int32([0]), np.int32([0]), np.int32([-1])]
    outputs = [
        hr.op("XlaDynamicUpdateSlice", doubled, x[:8], np.int32([99])),
        doubled,
        hr.op("TensorStridedSliceUpdate", x, *ends, x + 1, begin_mask=1, end_mask=1),
    ]
    given = np.arange(64, dtype=np.float32)
    wanted = [np.concatenate([given[:56] * 2, given[:8]]), given * 2, given[::-1] + 1]
    np.testing.assert_equal(hr.Session(graph, "none").run(outputs, {x: given}), wanted)
    np.testing.assert_equal(given, np.arange(64))
