"""Solvers and decompositions of dense matrices."""

import numpy as np
import tensorflow as tf
from recording import COMPLEXES, case, random

DTYPES = [np.float32, np.float64, *COMPLEXES]
SINGULAR = np.arange(1, 10, dtype=np.float32).reshape(3, 3)


def invertible(shape, dtype=np.float32):
    return (random(shape, dtype) + 9 * np.eye(*shape[-2:])).astype(dtype)


def positive(shape, dtype=np.float32):
    root = invertible(shape, dtype)
    return (root @ np.conj(root.swapaxes(-1, -2)) / 64).astype(dtype)


def determinants():
    for op in ("MatrixDeterminant", "LogMatrixDeterminant"):
        for dtype in DTYPES:
            case(op, random((2, 3, 3), dtype), ulps=64)
        case(op, SINGULAR, ulps=1)
        case(op, np.float32([[1, 0], [0, np.inf]]))
        case(op, random((0, 2, 2)))
        case(op, random((2, 0, 0)))
        case(op, random((2, 3)), fails=True)
    case("MatrixDeterminant", np.diag([2.0**600, 2.0**300, 2.0**-900]), ulps=4096)


def solvers():
    for dtype in DTYPES:
        for adjoint in (False, True):
            options = {"adjoint": adjoint, "ulps": 16}
            matrices, sides = invertible((2, 3, 3), dtype), random((2, 3, 1), dtype)
            case("MatrixInverse", matrices[0], **options)
            case("MatrixSolve", matrices, sides, **options)
            for lower in (False, True):
                case("MatrixTriangularSolve", matrices[0], sides, lower=lower, **options)
                bands = random((2, 4), dtype, 1, 4) + dtype(5)
                case("BandedTriangularSolve", bands, random((4, 1), dtype), lower=lower, **options)
    op = "MatrixTriangularSolve"
    case(op, invertible((2, 1, 2, 2)), random((3, 2, 1)), ulps=16)
    case(op, np.float32([[1, 0], [1, 0]]), np.float32([[1], [2]]))
    case(op, random((2, 2, 2)), random((3, 2, 1)), fails=True)
    case("MatrixInverse", SINGULAR, fails=True)
    case("MatrixInverse", np.float32([[1, 0], [0, 2**-100]]))
    case("MatrixInverse", random((3, 0, 0)))
    case("MatrixSolve", SINGULAR, random((3, 1)), fails=True)
    case("MatrixSolve", invertible((2, 2)), random((2, 0)))
    case("MatrixSolve", invertible((3, 2, 2)), random((2, 1)), fails=True)
    case("BandedTriangularSolve", np.float32([[1, 0], [1, 0]]), random((2, 1)), fails=True)


def least_squares():
    op = "MatrixSolveLs"
    for dtype in (np.float32, np.complex128):
        for rows, columns in ((4, 2), (2, 4)):
            problem = invertible((rows, columns), dtype), random((rows, 2), dtype)
            for regularizer, fast in ((0, True), (2, True), (2, False)):
                case(op, *problem, np.float64(regularizer), fast=fast, ulps=64)
    flat = np.float32([[1, 2], [2, 4]]), random((2, 1))
    case(op, *flat, np.float64(0), fast=False, ulps=16)
    case(op, np.zeros((2, 2)), np.ones((2, 1)), np.float64(0), fails=True)
    case(op, *flat, np.float64(-1), fails=True)
    case(op, random((3, 2)), random((2, 1)), np.float64(0), fails=True)


def tridiagonals():
    for dtype in (np.float32, np.complex128):
        for size in (1, 2, 5):
            diagonals, sides = random((2, 3, size), dtype), random((2, size, 2), dtype)
            case("TridiagonalSolve", diagonals, sides, ulps=256)
            diagonals[:, 1] += 9
            case("TridiagonalSolve", diagonals, sides, partial_pivoting=False, ulps=16)
            case("TridiagonalMatMul", *np.split(diagonals, 3, axis=1), sides, ulps=4)
    case("TridiagonalSolve", np.ones((3, 2)), np.ones((2, 1)), ulps=1)
    case("TridiagonalSolve", random((2, 2)), random((2, 1)), fails=True)
    case("TridiagonalMatMul", *random((3, 1, 2)), random((3, 1)), fails=True)


def decompositions():
    for dtype in DTYPES:
        case("Cholesky", np.tril(positive((2, 3, 3), dtype)), ulps=16)
        case("Lu", random((4, 4), dtype), ulps=64)
        case("SelfAdjointEigV2", np.tril(positive((3, 3), dtype)), ulps=256)
        case("MatrixSquareRoot", invertible((3, 3), dtype), ulps=64)
        for shape in ((3, 2), (2, 3)):
            case("Qr", random(shape, dtype), full_matrices=dtype in DTYPES[1:3], ulps=64)
    for shape in ((2, 3, 3), (4, 2), (2, 4), (3, 0), (0, 2, 2)):
        for full in (False, True):
            case("Svd", random(shape), full_matrices=full, ulps=256)
    case("Svd", random((3, 2), np.float64), ulps=256)
    case("Svd", random((2, 3), np.complex128), ulps=256)
    case("Svd", np.float32([[1, np.nan], [2, 3]]), ulps=1)
    case("Eig", random((3, 3), np.float64), Tout=tf.complex128, ulps=256)
    case("Eig", np.float32([[0, -2], [2, 0]]), Tout=tf.complex64, ulps=16)
    case("MatrixLogarithm", invertible((3, 3), np.complex128), ulps=256)
    case("MatrixSquareRoot", -positive((2, 2)), ulps=1)
    case("Lu", invertible((2, 2, 2)), output_idx_type=tf.int64, ulps=16)
    case("Lu", SINGULAR, fails=True)
    case("SelfAdjointEigV2", np.full((2, 2), np.nan), fails=True)
    for op in ("Cholesky", "Lu", "SelfAdjointEigV2", "MatrixSquareRoot"):
        case(op, random((2, 0, 0)))
        case(op, random((2, 3)), fails=True)
    for op in ("Qr", "Svd"):
        case(op, random(3), fails=True)


def record():
    determinants()
    solvers()
    least_squares()
    tridiagonals()
    decompositions()
    for dtype in (np.float32, np.float64, np.int32, np.uint8):
        case("Cross", random((2, 3), dtype), random((2, 3), dtype))
    case("Cross", random(3), random((2, 3)), fails=True)
