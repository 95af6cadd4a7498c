"""The stateless samplers that take more than a shape."""

import numpy as np
import tensorflow as tf
from recording import case, random

KEY = np.uint64([77]), np.uint64([5, 2**40]), 1


def record():
    for dtype in (np.float16, np.float32, np.float64):
        case("StatelessMultinomial", random((3, 5), dtype), 7, [1, 2])
        alphas = np.array([[0.2, 1], [2.5, 40]], dtype)
        case("StatelessRandomGammaV2", [3, 2, 2], np.int64([3, 4]), alphas, ulps=2)
        case("StatelessRandomGammaV3", [5], *KEY, dtype(0.7), ulps=2)
    odd = np.float32([[-np.inf, 0, np.nan, 1], [-np.inf] * 4, [1e30, 0, -1e30, 1e30]])
    case("StatelessMultinomial", odd, 5, [0, 0], output_dtype=tf.int32)
    case("StatelessMultinomial", random((0, 2)), 3, [1, 2])
    case("StatelessMultinomial", random((2, 2)), 0, [1, 2])
    case("StatelessMultinomial", random((2, 2)), -1, [1, 2], fails=True)
    case("StatelessMultinomial", random((2, 0)), 1, [1, 2], fails=True)
    case("StatelessMultinomial", random(2), 1, [1, 2], fails=True)
    case("StatelessRandomGammaV2", [0, 2], [3, 4], random(2, low=1))
    case("StatelessRandomGammaV2", [3], [3, 4], random(2, low=1), fails=True)
    for value in (np.arange(11), random((6, 2)), [b"a", b"b", b"c"], 1.5, random((0, 3))):
        case("StatelessShuffle", value, *KEY)
