"""The gradients of sparse ops, and the CTC loss, whose labels are sparse."""

import numpy as np
import tensorflow as tf
from recording import case, random


def record_ctc():
    logits = random((5, 3, 4))
    places = np.int64([[0, 0], [0, 1], [0, 2], [1, 0], [2, 0], [2, 1]])
    labels = [1, 1, 2, 0, 2, 1]
    for attrs in ({}, {"preprocess_collapse_repeated": True}, {"ctc_merge_repeated": False}):
        case("CTCLoss", logits, places, labels, [5, 3, 4], ulps=64, **attrs)
    case(
        "CTCLoss", logits.astype(np.float64), places, labels, [5, 1, 2], ulps=2**30
    )  # sums are floats
    case("CTCLoss", logits, places, labels, [3, 3, 4], ulps=64)  # the repeat needs a fourth step
    case("CTCLoss", logits, places, [1, 3, 3, 0, 2, 3], [5, 3, 4], ulps=64)
    lenient = {"ignore_longer_outputs_than_inputs": True}
    case("CTCLoss", logits, places, labels, [2, 0, 4], ulps=64, **lenient)
    case("CTCLoss", logits, places, labels, [2, 3, 4], fails=True)
    case("CTCLoss", logits, places, labels, [5, 0, 4], fails=True)
    case("CTCLoss", logits, places, [1, 3, 2, 0, 2, 1], [5, 3, 4], fails=True)


def record():
    record_ctc()
    case("Empty", [2, 3], dtype=tf.float32, init=True)
    case("Empty", [-1], dtype=tf.int32, init=True, fails=True)
    for name in ("SparseSegmentSumGrad", "SparseSegmentMeanGrad", "SparseSegmentSqrtNGrad"):
        for op in (name, name + "V2"):
            attrs = {"ulps": 4, "open_shape": op.endswith("V2")}
            case(op, random((4, 2)), [4, 1, 4, 0], [0, 0, 1, 3], 6, **attrs)
            case(op, random(2, np.float64), np.int64([2, 2]), np.int64([1, 1]), 3, **attrs)
            case(op, random((2, 2)), [0, 3], [0, 1], 3, fails=True)
    for op in ("SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad"):
        case(op, np.int64([3, 0, 1]), random(5))
        case(op, np.int64([]), random(2, np.float64))
        case(op, np.int64([5]), random(5), fails=True)
    a, b = np.int64([[0, 0], [0, 2], [1, 1]]), np.int64([[0, 1], [1, 1], [2, 0]])
    case("SparseAddGrad", random(5), a, b, np.unique([*a, *b], axis=0))
    case("SparseAddGrad", random(2), a, b, np.int64([[0, 2], [2, 0]]))
    case("SparseAddGrad", random(3), a, b, np.int64([[0, 2], [2, 0]]), fails=True)
    case("SparseSliceGrad", random(2), a, np.int64([0, 1]), np.int64([[0, 1], [1, 0]]))
    case("SparseSliceGrad", random(2), a, np.int64([0]), np.int64([[0, 1], [1, 0]]), fails=True)
