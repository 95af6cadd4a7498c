"""Ragged tensors."""

import numpy as np
import tensorflow as tf
from recording import case, random
from variadic_recording import variadic_case

SPLITS, INNER = np.int64([0, 2, 2, 3]), np.int64([0, 1, 4, 5])
WORDS = np.array([b"a", b"", b"bc", b"d", b"e"], object)


def to_tensor(shape, values, default, *partitions, kinds=None, fails=False):
    kinds = kinds or ["ROW_SPLITS"] * len(partitions)
    inputs = shape, values, default, partitions
    variadic_case("RaggedTensorToTensor", *inputs, row_partition_types=kinds, fails=fails)


def record_conversions():
    for shape in (-1, [-1, -1], [2, 1], np.int64([4, 3]), [0, -1]):
        to_tensor(shape, random(3), 9.0, SPLITS)
    for shape in (-1, [2, 3, 2], [-1, 1, 4]):
        to_tensor(shape, WORDS, b"-", SPLITS.astype(np.int32), INNER.astype(np.int32))
    for default in (7.0, [1.0, 2.0], [[1.0], [2.0]], random((2, 2))):
        to_tensor(-1, random((3, 2, 2)), default, SPLITS)
    by_ids = ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]
    to_tensor(-1, random(3, np.bool_), True, 4, [0, 0, 2], kinds=by_ids)
    to_tensor(-1, WORDS, b"", 2, [0, 1, 1], [0, 0, 0, 2, 2], kinds=[*by_ids, "VALUE_ROWIDS"])
    to_tensor(-1, WORDS, b"", 2, [0, 1, 1], [0, 1, 4, 5], kinds=[*by_ids, "ROW_SPLITS"])
    to_tensor(-1, random(0), 0.0, np.int64([0]))
    to_tensor(-1, random(0), 0.0, np.int64([0, 0, 0]))
    to_tensor([3], random(3), 0.0, SPLITS, fails=True)
    to_tensor([3, 2, 3], random((3, 2)), 0.0, SPLITS, fails=True)
    to_tensor(-1, random((3, 2)), random(3), SPLITS, fails=True)

    for splits, values in (((SPLITS,), random(3)), ((SPLITS, INNER), WORDS)):
        case("RaggedTensorToSparse", splits, values)
    case("RaggedTensorToSparse", (np.int32([0, 1, 2]),), random((2, 2, 3), np.int8))
    case("RaggedTensorToSparse", (np.int64([0, 0]),), random((0, 2)))
    for splits in ([1, 3], [0, 2], []):
        case("RaggedTensorToSparse", (np.int64(splits),), random(3), fails=True)


def record():
    record_conversions()
    for bounds in (
        ([0, 5, 8], [3, 3, 12], 1),
        (9, [0, 9, 10], -4),
        (np.int64(2), np.int64(7), np.int64(2)),
        ([0.0, 1.0], [1.0, -1.0], [0.1, -0.3]),
        (np.float64([]), np.float64(1), np.float64(1)),
    ):
        case("RaggedRange", *bounds, open_shape=True)
    case("RaggedRange", 0, [2, 1], 1, Tsplits=tf.int32, open_shape=True)
    for bounds in ((0, 1, 0), ([0, 1], [1, 2, 3], 1), ([[0]], 1, 1)):
        case("RaggedRange", *bounds, fails=True)

    def gather(splits, values, indices, fails=False):
        rank = len(splits) + np.ndim(indices) - 1
        variadic_case("RaggedGather", splits, values, indices, OUTPUT_RAGGED_RANK=rank, fails=fails)

    for indices in ([2, 0, 1, 0], np.int64([[0, 2], [1, 1], [2, 0]]), np.int32([])):
        gather((SPLITS,), random((3, 2)), indices)
        gather((SPLITS.astype(np.int32), INNER.astype(np.int32)), WORDS, indices)
    for indices in ([3], [-1]):
        gather((SPLITS,), random(3), indices, fails=True)

    for weights in (random(0), random(5), random(5, np.int64)):
        for binary in (False, True):
            case("RaggedBincount", INNER, [1, 2, 7, 2, 0], 3, weights, binary_output=binary)
    case("RaggedBincount", SPLITS, [1, -1, 0], 3, random(0), fails=True)
    case("RaggedBincount", SPLITS, [1, 1], 3, random(0), fails=True)

    for ids, rows in (([0, 0, 2], 4), ([2, 0, 2], 3), ([], 2)):
        inputs = np.int64(ids), WORDS[: len(ids)], np.int64(rows), b"-"
        variadic_case("RaggedFillEmptyRows", *inputs)
    case("RaggedFillEmptyRows", np.int64([2]), [1], np.int64(2), 0, fails=True)

    columns = (
        (np.int64([4, -5, 6]), WORDS),
        (SPLITS, INNER),
        (np.int64([[0, 0], [0, 1], [2, 0]]),),
        (WORDS[:3],),
        (np.int64([3, 2]),),
        (np.int64([[1], [2], [3]]),),
    )
    for hashed, buckets in ((False, 0), (True, 0), (True, 100)):
        variadic_case(
            "RaggedCross",
            *columns,
            input_order="RDSR",
            hashed_output=hashed,
            num_buckets=buckets,
            hash_key=-12345,
            out_values_type=tf.int64 if hashed else tf.string,
            out_row_splits_type=tf.int64,
        )
