"""Pools that find their maxima, dilations, and the gradients of windows in three dimensions."""

import numpy as np
import tensorflow as tf
from recording import case, random, rng


def distinct(shape, dtype=np.float32):
    return rng.permutation(np.prod(shape)).reshape(shape).astype(dtype)


def record_images(padding):
    images = random((2, 4, 5, 2), low=-1, high=0)  # with ties
    attrs = {"ksize": [1, 3, 2, 1], "strides": [1, 1, 2, 1], "padding": padding}
    for counts_batch in (False, True):
        own = attrs | {"include_batch_in_index": counts_batch}
        pooled, argmax = tf.raw_ops.MaxPoolWithArgmax(input=images, **own)
        case("MaxPoolWithArgmax", images, **own)
        case("MaxPoolGradWithArgmax", images, random(pooled.shape), argmax, **own)
    case("MaxPoolWithArgmax", random((1, 3, 3, 1), np.int32), **attrs)
    case("MaxPoolWithArgmax", random((1, 3, 3, 1), np.float16), **attrs)
    case("MaxPoolWithArgmax", random((3, 3, 1)), fails=True, **attrs)
    case("MaxPoolGradWithArgmax", images, random((2, 1, 1, 2)), argmax, fails=True, **attrs)
    operands = images, pooled, random(images.shape)
    case("MaxPoolGradGrad", *operands, **attrs)
    case("MaxPoolGradGradV2", *operands, attrs["ksize"], attrs["strides"], padding=padding)

    heights = random((2, 2, 2))
    attrs = {"strides": [1, 1, 2, 1], "rates": [1, 2, 1, 1], "padding": padding}
    gradient = random(tf.raw_ops.Dilation2D(input=images, filter=heights, **attrs).shape)
    case("Dilation2D", images, heights, **attrs)
    case("Dilation2D", random((1, 3, 3, 1), np.int32), random((2, 2, 1), np.int32), **attrs)
    case("Dilation2D", images, random((2, 2, 3)), fails=True, **attrs)
    case("Dilation2DBackpropInput", images, heights, gradient, **attrs)
    case("Dilation2DBackpropFilter", images, heights, gradient, **attrs)


def record_volumes(strides, padding):
    volumes = distinct((2, 4, 3, 3, 2))
    attrs = {"strides": strides, "padding": padding}
    weights = random((3, 2, 2, 2, 3))
    gradient = random(tf.raw_ops.Conv3D(input=volumes, filter=weights, **attrs).shape)
    case("Conv3DBackpropFilterV2", volumes, list(weights.shape), gradient, **attrs)
    attrs["ksize"] = [1, 3, 2, 2, 1]
    pooled = tf.raw_ops.MaxPool3D(input=volumes, **attrs)
    case("MaxPool3DGrad", volumes, pooled, random(pooled.shape), **attrs)
    case("MaxPool3DGradGrad", volumes, pooled, random(volumes.shape), **attrs)
    case("AvgPool3DGrad", list(volumes.shape), random(pooled.shape), ulps=8, **attrs)


def record():
    for padding in ("SAME", "VALID"):
        record_images(padding)
        record_volumes([1, 1, 1, 1, 1], padding)
        record_volumes([1, 2, 1, 2, 1], padding)
