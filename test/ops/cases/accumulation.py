"""Cumsum, Cumprod, EuclideanNorm and DenseBincount."""

import itertools

import numpy as np
from recording import case, random


def record():
    x = random((2, 3, 2))
    for op in ("Cumsum", "Cumprod"):
        for axis, exclusive, reverse in itertools.product((1, -1), (False, True), (False, True)):
            case(op, x, axis, exclusive=exclusive, reverse=reverse)
        for dtype in (np.float16, np.float64, np.int8, np.int32, np.int64, np.complex64):
            case(op, random(4, dtype), np.int64(0), ulps=2)
        case(op, random((2, 0)), 1)
    for axis in (3, [0]):
        case("Cumsum", x, axis, fails=True)

    for axes in (1, [0, -1]):
        case("EuclideanNorm", x, axes, ulps=1)
    for dtype in (np.float16, np.float64, np.int32, np.complex64):
        case("EuclideanNorm", random((2, 3), dtype), 1, keep_dims=True, ulps=2)
    case("EuclideanNorm", random((2, 0)), 1)
    case("EuclideanNorm", x, 3, fails=True)

    op = "DenseBincount"
    for values in ([1, 3, 1, 7], [[1, 1, 9], [0, 2, 1]]):
        case(op, values, 4, np.int32([]))
        case(op, np.int64(values), np.int64(4), random(np.shape(values)))
        case(op, values, 4, np.float64([]), binary_output=True)
    case(op, np.int64([2**32 + 1, 0]), np.int64(2), np.int64([]))
    case(op, np.int32([]), 2, np.float32([]))
    case(op, [1], 0, np.float32([]))
    case(op, [-1], 2, np.float32([]), fails=True)
    case(op, [1], -2, np.float32([]), fails=True)
    case(op, [1], 2, random(2), fails=True)
    case(op, [[[1]]], 2, np.float32([]), fails=True)
    for attrs in ({}, {"exclusive": True}, {"reverse": True}):
        case("CumulativeLogsumexp", random((2, 4)) * 40, 1, ulps=4, **attrs)
