"""Convolutions and pools in three dimensions."""

import numpy as np
import tensorflow as tf
from recording import case, random


def record():
    volume = random((2, 4, 3, 3, 2))
    for strides in ([1, 1, 1, 1, 1], [1, 2, 1, 2, 1]):
        for padding in ("SAME", "VALID"):
            attrs = {"strides": strides, "padding": padding}
            weights = random((3, 2, 2, 2, 3))
            case("Conv3D", volume, weights, **attrs)
            shape = tf.raw_ops.Conv3D(input=volume, filter=weights, **attrs).shape
            case("Conv3DBackpropInputV2", list(volume.shape), weights, random(shape), **attrs)
            case("MaxPool3D", volume, ksize=[1, 3, 2, 2, 1], **attrs)
            case("AvgPool3D", volume, ksize=[1, 3, 2, 2, 1], ulps=4, **attrs)
    same = {"strides": [1, 1, 1, 1, 1], "padding": "SAME"}
    case("Conv3D", random((1, 2, 2, 2, 1), np.float64), random((2, 1, 2, 1, 2), np.float64), **same)
    case("Conv3D", random((0, 2, 2, 2, 1)), random((2, 1, 2, 1, 2)), **same)
    case("Conv3D", volume, random((1, 1, 1, 3, 1)), fails=True, **same)
