"""Sparse tensors."""

import numpy as np
import tensorflow as tf
from recording import BFLOAT16, case, nonzero, random
from variadic_recording import variadic_case

INDICES = np.int64([[0, 1], [0, 3], [2, 0], [2, 1], [3, 3]])
SHUFFLED = INDICES[[3, 0, 4, 2, 1]]
SHAPE = np.int64([5, 4])
WORDS = np.array([b"b", b"", b"a", b"a", b"cd"], object)
EMPTY = np.zeros((0, 2), np.int64), random(0), SHAPE
CUBE = np.int64([[0, 0, 1], [0, 2, 0], [1, 0, 0], [1, 0, 1]]), random(4), np.int64([2, 3, 2])


def matrix(dtype=np.float32, indices=INDICES):
    return indices, WORDS if dtype is bytes else random(len(indices), dtype), SHAPE


def other(dtype=np.float32):
    return matrix(dtype, np.int64([[0, 0], [0, 3], [2, 1], [4, 1], [4, 2]]))


def record_densifying():
    op = "SparseToDense"
    case(op, INDICES, SHAPE, WORDS, b"-")
    case(op, INDICES.astype(np.int32), [4, 4], 1.5, 0.0)
    case(op, [2, 0, 2], [3], [1, 2, 3], 0, validate_indices=False)
    case(op, 1, [3], True, False)
    case(op, EMPTY[0], np.int64([2, 0]), random(0), 0.0)
    for indices in ([2, 0], [1, 1], [0, 3], [-1, 0], [[0, 0], [0, 1]], [0]):
        case(op, indices, [3], [1, 2], 0, fails=True)

    bins = [1, 1, 9, 0, 2]
    for weights in (random(0), random(5, np.int32)):
        for binary in (False, True):
            case("SparseBincount", INDICES, bins, SHAPE, 3, weights, binary_output=binary)
            counted = {
                "Dense": [[bins]] if weights.size == 0 else [bins],
                "Sparse": [INDICES, bins, SHAPE],
                "Ragged": [np.int64([0, 3, 3, 5]), bins],
            }
            for kind, inputs in counted.items():
                limits = {"maxlength": 4} if binary else {"minlength": 12}
                op = kind + "CountSparseOutput"
                variadic_case(op, *inputs, weights, binary_output=binary, **limits)
    case("SparseBincount", np.int64([[0], [4]]), [1, 1], np.int64([5]), 2, random(0, np.float64))
    variadic_case("DenseCountSparseOutput", np.int32([]), random(0), binary_output=False)
    case("DenseCountSparseOutput", [-1], random(0), binary_output=False, fails=True)


def record_layouts():
    for sparse in (matrix(bytes, SHUFFLED), matrix(), EMPTY):
        case("SparseReorder", *sparse)
        variadic_case("SparseFillEmptyRows", *sparse, b"-" if sparse[1] is WORDS else 7.0)
    case("SparseReorder", INDICES, random(4), SHAPE, fails=True)
    case("SparseFillEmptyRows", INDICES, random(5), np.int64([3, 4]), 0.0, fails=True)
    for shape in ([20], [2, -1, 5], [5, 4]):
        case("SparseReshape", SHUFFLED, SHAPE, np.int64(shape))
    case("SparseReshape", EMPTY[0], np.int64([0, 4]), np.int64([-1, 2]))
    for shape in ([19], [3, -1], [-1, -1], [-2, -10]):
        case("SparseReshape", INDICES, SHAPE, np.int64(shape), fails=True)
    for axis in (0, 1, -1):
        parts = zip(matrix(), EMPTY, matrix(indices=SHUFFLED), strict=True)
        variadic_case("SparseConcat", *parts, concat_dim=axis)
        variadic_case("SparseSplit", np.int64(axis), *matrix(bytes), num_split=3)
    for second, axis in ((CUBE, 0), (EMPTY, 2), ((*EMPTY[:2], np.int64([4, 4])), 1)):
        variadic_case("SparseConcat", *zip(EMPTY, second, strict=True), concat_dim=axis, fails=True)
    case("SparseSplit", np.int64(1), *matrix(), num_split=5, fails=True)
    for start, size in (([0, 1], [3, 2]), ([2, 0], [9, 9]), ([7, 0], [1, 1])):
        variadic_case("SparseSlice", *matrix(np.int8, SHUFFLED), np.int64(start), np.int64(size))
    case("SparseSlice", *matrix(), np.int64([0]), np.int64([1]), fails=True)


def record_arithmetic():
    for dtype, threshold in ((np.float32, 0), (np.float64, 3), (np.int32, 50), (np.complex64, 4)):
        real = np.zeros(1, dtype).real.dtype.type
        variadic_case("SparseAdd", *matrix(dtype), *other(dtype), real(threshold))
        case("SparseTensorDenseAdd", *matrix(dtype), random((5, 4), dtype))
        for adjoint_a, adjoint_b in ((False, False), (True, True)):
            b = random((2, 5) if adjoint_a else (4, 2), dtype)
            op = "SparseTensorDenseMatMul"
            case(op, *matrix(dtype), b, adjoint_a=adjoint_a, adjoint_b=adjoint_b, ulps=1)
    variadic_case("SparseAdd", *EMPTY, *other(), 0.0)
    case("SparseAdd", *EMPTY, *CUBE, 0.0, fails=True)
    case("SparseTensorDenseAdd", *matrix(), random((4, 4)), fails=True)
    case("SparseTensorDenseMatMul", *matrix(np.float16), random((4, 1), np.float16), ulps=2)
    case("SparseTensorDenseMatMul", *matrix(), random((5, 2)), fails=True)
    for dtype in (np.float32, np.float16, np.int32):
        for op in ("SparseSparseMaximum", "SparseSparseMinimum"):
            variadic_case(op, *matrix(dtype), *other(dtype))
        for op, shape in (("Add", (5, 4)), ("Mul", (5, 1)), ("Div", 4), ("Mul", ())):
            case("SparseDenseCwise" + op, *matrix(dtype), nonzero(random(shape, dtype)), ulps=1)
    case("SparseDenseCwiseMul", *matrix(), random((2, 5, 4)), fails=True)
    case("SparseDenseCwiseDiv", *matrix(np.int32), 0, fails=True)


def record_reductions():
    for op in ("SparseReduceSum", "SparseReduceMax"):
        for axes, keep_dims in (([0], False), ([-1, 0], True), ([0, 1, 2], False), ([], False)):
            case(op, *CUBE, np.int32(axes), keep_dims=keep_dims)
            variadic_case(op + "Sparse", *CUBE, np.int32(axes), keep_dims=keep_dims)
        case(op, *matrix(np.int16, SHUFFLED), 1)
        case(op, *EMPTY, [1])
        case(op, *CUBE, [3], fails=True)
    for sparse in (CUBE, matrix(np.float64, SHUFFLED), EMPTY):
        case("SparseSoftmax", *sparse, ulps=2)
    for op in ("SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"):
        for dtype in (np.float32, np.float64, BFLOAT16):
            variadic_case(op, random((4, 2), dtype), [3, 0, 0, 1], [1, 1, 1, 3], ulps=2)
        variadic_case(op, random((4, 2)), np.int64([]), np.int64([]))
        case(op + "WithNumSegments", random(4), np.int64([3, 0]), [1, 1], 4, ulps=2)
        case(op + "WithNumSegments", random(4), [3, 0], [1, 1], 1, fails=True)
    variadic_case("SparseSegmentSum", random((3, 2), np.int32), [2, 1], [0, 0])
    for indices, ids in (([4], [0]), ([0, 0], [1, 0]), ([0], [-1]), ([0], [0, 0])):
        case("SparseSegmentSum", random(4), indices, ids, fails=True)


def record_comparisons():
    for dtype in (bytes, np.int8):
        variadic_case("SetSize", *matrix(dtype))
        for normalize in (False, True):
            variadic_case("EditDistance", *matrix(dtype), *other(dtype), normalize=normalize)
    case("SetSize", *matrix(np.int32, SHUFFLED), fails=True)
    for operation in ("a-b", "b-a", "intersection", "union"):
        a, b = matrix(bytes), other(bytes)
        variadic_case("SparseToSparseSetOperation", *a, *b, set_operation=operation)
        dense = random((5, 2), np.int32) % 3
        b = INDICES, np.int32([2, 1, 0, 0, 1]), SHAPE
        variadic_case("DenseToSparseSetOperation", dense, *b, set_operation=operation)


def record_crosses():
    sparse = tuple(zip(matrix(bytes), other(np.int64), strict=True))
    words, numbers = WORDS.reshape(5, 1), random((5, 2), np.int64)
    for columns in ((*sparse, (words,)), ((), (), (), (numbers, words))):
        for hashed, buckets in ((False, 0), (True, 0), (True, 7)):
            dtype = tf.int64 if hashed else tf.string
            attrs = {"num_buckets": buckets, "hash_key": 956888297470, "internal_type": tf.int64}
            variadic_case("SparseCross", *columns, hashed_output=hashed, out_type=dtype, **attrs)
        variadic_case("SparseCrossV2", *columns, b"+")
        variadic_case("SparseCrossHashed", *columns, np.int64(0), False, np.int64([1, 2]))
    variadic_case("SparseCrossHashed", *sparse, (words,), np.int64(999), True, np.int64([1, 2]))
    variadic_case("SparseCrossV2", *sparse, (words[:2],), b"+", fails=True)


def record_serializing():
    for sparse in (matrix(bytes), CUBE, EMPTY):
        dtype = tf.constant(sparse[1]).dtype
        case("SerializeSparse", *sparse)
        variadic_case("SerializeManySparse", *sparse)
        rows = tf.raw_ops.SerializeManySparse(
            sparse_indices=sparse[0], sparse_values=sparse[1], sparse_shape=sparse[2]
        ).numpy()
        variadic_case("DeserializeManySparse", rows[:2], dtype=dtype)
        for serialized in (rows[0], rows[[0, 1, 1, 0]].reshape(2, 2, 3)):
            variadic_case("DeserializeSparse", serialized, dtype=dtype)
    for serialized in (rows[:0], rows[:1, :2], [b"a", b"b", b"c"]):
        case("DeserializeSparse", serialized, dtype=tf.float32, fails=True)
    case("DeserializeSparse", rows[0], dtype=tf.int32, fails=True)
    case("SerializeManySparse", *matrix(indices=SHUFFLED), fails=True)


def record():
    record_densifying()
    record_layouts()
    record_arithmetic()
    record_reductions()
    record_comparisons()
    record_crosses()
    record_serializing()
    case("SparseMatMul", random((2, 3)), random((2, 3), BFLOAT16), transpose_b=True)
